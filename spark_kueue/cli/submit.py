"""`submit`: checks jobs, creates them, and follows one to its end if asked to."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass, replace

from spark_kueue.cli import spark_submit
from spark_kueue.cli.client_properties import WAIT, client_settings, for_the_job
from spark_kueue.cli.documents import as_list, print_object
from spark_kueue.cli.errors import CommandError, Exit
from spark_kueue.cli.logs import DriverLogs
from spark_kueue.cli.pod_log import LogOptions
from spark_kueue.cli.render import named_templates, objects_of
from spark_kueue.cli.resubmission import SUBMITTED, create_or_attach
from spark_kueue.cli.session import Session, in_session
from spark_kueue.cli.submit_options import IfExists
from spark_kueue.cli.terminal import note, say
from spark_kueue.cli.waiting import wait_for_end
from spark_kueue.client.manifests import Manifest, read_manifests
from spark_kueue.client.schema import faults, without_nulls
from spark_kueue.models import keys
from spark_kueue.models.application import APPLICATION
from spark_kueue.models.base import Object, SpecError
from spark_kueue.models.settings import REDACTED, Settings

_RETAIN_MILLIS = 600_000


@dataclass(frozen=True, slots=True)
class Request:
    manifests: tuple[str, ...]
    resource: str | None
    arguments: tuple[str, ...]
    name: str | None
    queue: str | None
    priority: str | None
    labels: Mapping[str, str]
    conf: Mapping[str, str]
    properties_files: tuple[str, ...]
    load_spark_defaults: bool
    main_class: str | None
    proxy_user: str | None
    spark_version: str | None
    wait: bool
    timeout: float | None
    if_exists: IfExists | None
    output: str | None
    verbose: bool


def _resolve(request: Request) -> tuple[Request, str | None]:
    """Applies the client's properties. Returns a request with only the job's, and the context they name."""
    conf = spark_submit.properties(request.properties_files, request.load_spark_defaults, request.conf)
    client = client_settings(conf)
    wait = request.wait or client.wait
    if request.timeout is not None and not wait and request.if_exists in (None, IfExists.ATTACH):
        raise CommandError("--timeout needs --wait, --rerun-failed, --rerun or --replace", code=Exit.USAGE)
    return replace(request, conf=spark_submit.job_properties(conf), wait=wait), client.context


def _prepare(request: Request, namespace: str | None) -> list[Object]:
    """Every job is checked before the first is created."""
    conf, chooser = dict(request.conf), "-n"
    if request.manifests:
        if (in_conf := conf.pop(spark_submit.NAMESPACE, None)) and not namespace:
            namespace, chooser = in_conf, spark_submit.NAMESPACE
        contents = read_manifests(request.manifests, request.name and spark_submit.valid_name(request.name))
        manifests = contents.manifests
        if others := ", ".join(dict.fromkeys(contents.other_kinds)):
            note(f"passing over {others}: apply those with kubectl", "warn")
    else:
        program = spark_submit.Program(
            str(request.resource),
            request.arguments,
            request.main_class,
            request.proxy_user,
            request.spark_version,
        )
        manifests = [Manifest(without_nulls(spark_submit.application(program, request.name, conf)))]
    if len(manifests) > 1 and (request.wait or request.name):
        files = ", ".join(request.manifests)
        raise CommandError(
            f"--wait (or {WAIT}) and --name take one job, and there are {len(manifests)} in {files}"
        )
    bodies = []
    for manifest in manifests:
        body = _with_flags(manifest.placed(namespace, chooser), request, conf)
        try:
            _check(body)
        except SpecError as error:
            raise CommandError(manifest.explain(error)) from None
        if request.verbose:
            _show_properties(body)
        bodies.append(_with_log_kept(body) if request.wait or request.resource else body)
    return bodies


def dry_run(request: Request, namespace: str | None) -> None:
    request, _ = _resolve(request)
    bodies, output = _prepare(request, namespace), request.output
    print_object(bodies[0] if len(bodies) == 1 else as_list(bodies), "json" if output == "json" else "yaml")


def submit(request: Request, kubeconfig: str | None, context: str | None, namespace: str | None) -> None:
    request, named_context = _resolve(request)
    bodies = _prepare(request, namespace)
    in_session(
        kubeconfig, context or named_context, namespace, lambda session: _submit(session, request, bodies)
    )


async def _submit(session: Session, request: Request, bodies: list[Object]) -> None:
    clock = asyncio.get_running_loop().time
    deadline = None if request.timeout is None else clock() + request.timeout
    for body in bodies:
        body["metadata"].setdefault("namespace", session.namespace)
        job, done = await create_or_attach(session, body, request.if_exists, deadline)
        if request.output in ("json", "yaml"):
            print_object(job.raw, request.output)
        elif request.output:
            say(f"spark{job.title}")
        if done != SUBMITTED or not request.output:  # A skipped or repeated run is never silent.
            (note if request.wait or request.output else say)(f"{job.title} {done}")
        if request.wait:
            left = None if deadline is None else deadline - clock()
            await wait_for_end(session, job, left, DriverLogs(session, LogOptions()))


def _with_flags(body: Object, request: Request, conf: Mapping[str, str]) -> Object:
    chosen = {keys.QUEUE_NAME: request.queue, keys.PRIORITY_CLASS: request.priority}
    labels = body["metadata"].get("labels", {}) | dict(request.labels) | without_nulls(chosen)
    # What an exported manifest holds of its earlier life would be refused, or would tie it to that life.
    kept = ("name", "generateName", "namespace", "annotations", "ownerReferences", "finalizers")
    metadata = {key: value for key, value in body["metadata"].items() if key in kept}
    metadata |= {"labels": labels} if labels else {}
    spec = body["spec"]
    if request.manifests:
        if request.name:  # Two texts can make one valid name, and the second run must not pass for the first.
            metadata["annotations"] = metadata.get("annotations", {}) | {keys.GIVEN_NAME: request.name}
        written = spec.get("sparkConf", {})
        own = for_the_job(written)
        if left_out := ", ".join(key for key in written if key not in own):
            note(f"leaving out {left_out}: a manifest does not configure the submitting client", "warn")
        spec = spec | {"sparkConf": own | dict(conf)} if written or conf else spec
    return {"apiVersion": body["apiVersion"], "kind": body["kind"], "metadata": metadata, "spec": spec}


def _check(body: Object) -> None:
    for fault in faults(body):
        raise SpecError(fault.field, fault.problem)
    locations = named_templates(body)
    for key in locations:
        note(f"{key} is left for the operator to read, and is not checked", "warn")
    objects_of(body, Settings(), {location: {} for location in locations.values()})


def _show_properties(body: Object) -> None:
    secret = Settings().redaction_regex
    for key, value in body["spec"].get("sparkConf", {}).items():
        note(f"{key}={REDACTED if secret.search(f'{key}={value}') else value}")


def _with_log_kept(body: Object) -> Object:
    """A driver that fails within a moment would otherwise be deleted before its log can be read."""
    tolerations = body["spec"].get("applicationTolerations", {})
    restarts = tolerations.get("restartConfig", {}).get("restartPolicy", "Never") != "Never"
    if body["kind"] != APPLICATION.name or restarts or "resourceRetainPolicy" in tolerations:
        return body
    kept = tolerations | {"resourceRetainPolicy": "Always", "resourceRetainDurationMillis": _RETAIN_MILLIS}
    return body | {"spec": body["spec"] | {"applicationTolerations": kept}}
