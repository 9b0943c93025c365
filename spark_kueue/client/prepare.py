"""Turns a `Submission` into checked manifests, and previews their objects. Nothing here needs a cluster."""

from collections.abc import Callable, Iterator, Mapping, Sequence

from spark_kueue.client import spark_submit
from spark_kueue.client.defaults import (
    DEFAULT_SPARK_VERSION,
    Applied,
    applied_defaults,
    defaults_for,
    with_fallbacks,
    with_stand_ins,
)
from spark_kueue.client.errors import InvalidJobError, Warn
from spark_kueue.client.manifests import Manifest, read_manifests, read_template
from spark_kueue.client.overrides import with_arguments, with_ttl
from spark_kueue.client.properties import WAIT, job_properties, without_client_properties
from spark_kueue.client.scheduling import as_schedule, is_schedule
from spark_kueue.client.schema import faults, without_nulls
from spark_kueue.client.submission import NAMESPACE, SERVICE_ACCOUNT, Submission
from spark_kueue.controller import kinds
from spark_kueue.controller.config.template_parsing import NOT_A_LOCATION, parse_location
from spark_kueue.models import keys
from spark_kueue.models.base import Object, SpecError
from spark_kueue.models.defaults import DEFAULTED_KIND
from spark_kueue.models.settings import Settings

_RETAIN_MILLIS = 600_000
# The rest of an exported manifest's metadata, such as its UID, belongs to the job that it was exported from.
_KEPT_METADATA = ("name", "generateName", "namespace", "annotations", "ownerReferences", "finalizers")


def prepare(submission: Submission, warn: Warn, local_files: Sequence[Object] = ()) -> Iterator[Object]:
    """Yields each job's manifest, checked and ready to create.

    Call `properties.resolve` first, and then `packing.pack`, which gives the `local_files`.
    """
    conf, namespace, chooser = job_properties(submission.conf, warn), submission.namespace, "-n"
    in_conf, name = conf.pop(NAMESPACE, None), submission.name
    if submission.manifests:
        if in_conf and not namespace:
            namespace, chooser = in_conf, NAMESPACE
        contents = read_manifests(submission.manifests, name and spark_submit.valid_name(name))
        manifests = contents.manifests
        if others := ", ".join(dict.fromkeys(contents.other_kinds)):
            warn(f"passing over {others}: apply those with kubectl")
    else:
        manifests = [Manifest(without_nulls(spark_submit.application(submission, conf, in_conf)))]
    if len(manifests) > 1 and (submission.wait or name):
        found = f"there are {len(manifests)} in {', '.join(map(str, submission.manifests))}"
        raise InvalidJobError(f"--wait (or {WAIT}) and --name take one job, and {found}")
    for manifest in manifests:
        body = _with_options(manifest.placed(namespace, chooser), submission, conf, warn)
        if submission.manifests:
            body = with_arguments(body, submission.arguments)
        body = with_ttl(body, submission.ttl)
        try:
            body = _with_local_files(body, local_files)
            _check(body, warn)
        except SpecError as error:
            raise InvalidJobError(manifest.explain(error)) from None
        yield _scheduled(with_fallbacks(body, _fallbacks(body, submission)), submission)


def _scheduled(body: Object, submission: Submission) -> Object:
    """Returns the checked schedule that runs the job, if the submission asks for one, and else the job."""
    if submission.wait and (submission.timing or is_schedule(body)):
        raise InvalidJobError(f"a schedule never ends, so it takes no --wait (or {WAIT})")
    if not submission.timing:
        return body
    try:
        _objects_of(schedule := as_schedule(body, submission.timing), Settings(), {})
    except SpecError as error:
        flags = {"spec.schedule": "--schedule", "spec.timeZone": "--time-zone"}
        raise InvalidJobError(f"{flags.get(error.field, error.field)}: {error.problem}") from None
    return schedule


def _run_of(body: Object) -> Object:
    """Returns the application that a schedule creates, or any other manifest as it is."""
    return _objects_of(body, Settings(), {})[0] if is_schedule(body) else body


def preview(
    files: tuple[str, ...],
    namespace: str | None,
    settings: Settings,
    templates: Mapping[str, str],
    on_defaults: Callable[[str, list[Applied]], None] = lambda *_: None,
) -> list[Object]:
    """Returns the objects that the operator would create for the manifests in `files`.

    `templates` maps each podTemplateFile's location to a local copy. No other file is read, because in CI a
    manifest may come from a stranger. `on_defaults` gets each job's name and what its defaults add to it.
    """
    objects, problems, contents = list[Object](), [], read_manifests(files, or_defaults=True)
    if not contents.manifests:  # Defaults can be checked by themselves.
        defaults_for({"metadata": {}}, contents.defaults)
    for manifest in contents.manifests:
        body, copies = manifest.placed(namespace), {}
        defaults = defaults_for(body, contents.defaults)
        try:
            if is_schedule(body):
                objects.append(body := _run_of(body))
            for key, location in _template_locations(body, settings, defaults).items():
                if location not in templates:
                    cure = f"give a local copy with --template {location}=FILE"
                    raise SpecError(f"spec.sparkConf[{key}]", cure)
                copies[location] = read_template(templates[location])
            objects += _objects_of(body, settings, copies, defaults)
            applied = applied_defaults(
                kinds.engine_spec(body), kinds.preview_defaults(body, settings, defaults)
            )
            on_defaults(body["metadata"].get("name") or body["metadata"]["generateName"], applied)
        except SpecError as error:
            problems.append(manifest.explain(error))
    if problems:
        raise InvalidJobError(*problems)
    return objects


def _with_options(body: Object, submission: Submission, conf: Mapping[str, str], warn: Warn) -> Object:
    """Returns the manifest with the submission's labels and Spark properties merged in."""
    chosen = {keys.QUEUE_NAME: submission.queue, keys.PRIORITY_CLASS: submission.priority}
    labels = body["metadata"].get("labels", {}) | dict(submission.labels) | without_nulls(chosen)
    metadata = {key: value for key, value in body["metadata"].items() if key in _KEPT_METADATA}
    metadata |= {"labels": labels} if labels else {}
    spec = body["spec"]
    if submission.manifests:
        if submission.name:  # Two names can turn into the same valid name. This tells their jobs apart.
            metadata["annotations"] = metadata.get("annotations", {}) | {keys.GIVEN_NAME: submission.name}
        written = spec.get("sparkConf", {})
        own = without_client_properties(written)
        if left_out := ", ".join(key for key in written if key not in own):
            warn(f"leaving out {left_out}: a manifest does not configure the submitting client")
        if conf and is_schedule(body):
            raise InvalidJobError(
                "a schedule takes no Spark properties from flags; write them in its template"
            )
        spec = spec | {"sparkConf": own | dict(conf)} if written or conf else spec
    return {"apiVersion": body["apiVersion"], "kind": body["kind"], "metadata": metadata, "spec": spec}


def _with_local_files(body: Object, local_files: Sequence[Object]) -> Object:
    """Returns the manifest with the files added. They replace those of its own that have their names."""
    if not local_files:
        return body
    if "local_files" not in kinds.type_of(body).spec.model_fields:
        raise SpecError("kind", "only an application of spark.apache.org can take local files")
    names, own = [file["name"] for file in local_files], body["spec"].get("localFiles", [])
    if not isinstance(own, list):
        raise SpecError("spec.localFiles", "must be a list")
    kept = [file for file in own if not (isinstance(file, dict) and file.get("name") in names)]
    return body | {"spec": body["spec"] | {"localFiles": [*kept, *local_files]}}


def _check(body: Object, warn: Warn) -> None:
    """Raises the first `SpecError` that the API server or the operator would report."""
    for fault in faults(body):
        raise SpecError(fault.field, fault.problem)
    settings, body = with_stand_ins(), _run_of(body)
    locations = _template_locations(body, settings)
    for key in locations:
        warn(f"{key} is left for the operator to read, and is not checked")
    _objects_of(body, settings, {location: {} for location in locations.values()})


def _objects_of(
    body: Object, settings: Settings, templates: Mapping[str, Object], defaults: str | None = None
) -> list[Object]:
    metadata = body["metadata"]
    # The API server makes a name from at most 58 characters of generateName and five random ones.
    name = metadata.get("name") or f"{metadata['generateName'][:58]}xxxxx"
    return kinds.preview(body | {"metadata": metadata | {"name": name}}, settings, templates, defaults)


def _template_locations(body: Object, settings: Settings, defaults: str | None = None) -> Mapping[str, str]:
    """Returns each pod template file's location by its property. Refuses one that no operator can read."""
    locations = kinds.template_locations(body, settings, defaults)
    for key, location in locations.items():
        if parse_location(location) is None:
            raise SpecError(f"spec.sparkConf[{key}]", f"{NOT_A_LOCATION}, for the operator to read it")
    return locations


def _fallbacks(body: Object, submission: Submission) -> Object:
    """Returns what `submit` assumes for a job, unless the job or its defaults say otherwise."""
    fallbacks: Object = {}
    keeps_driver = (
        submission.wait or submission.resource or (submission.keep_driver and not submission.timing)
    )
    if kinds.type_of(body).kind == DEFAULTED_KIND and keeps_driver:
        # The driver pod is kept, so that the log of one that fails at once can still be read.
        kept = {"resourceRetainPolicy": "Always", "resourceRetainDurationMillis": _RETAIN_MILLIS}
        fallbacks["applicationTolerations"] = kept
    if not submission.manifests:
        fallbacks["runtimeVersions"] = {"sparkVersion": DEFAULT_SPARK_VERSION}
        fallbacks["sparkConf"] = {SERVICE_ACCOUNT: "spark"}  # The chart creates this account.
    return fallbacks
