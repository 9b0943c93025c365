"""A SparkApplication from `spark-submit`'s flags, by that program's rules of precedence."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path, PurePosixPath

from spark_kueue.cli.client_properties import for_the_job
from spark_kueue.cli.errors import CommandError
from spark_kueue.cli.submit_options import IMAGE, SERVICE_ACCOUNT
from spark_kueue.cli.terminal import note
from spark_kueue.client.manifests import read_template
from spark_kueue.controller.config.configuration import ConfigurationError, read_properties
from spark_kueue.controller.config.template_parsing import parse_location
from spark_kueue.controller.spark.names import app_name_label
from spark_kueue.controller.spark.pod import TRIMMED
from spark_kueue.controller.spark.submission import NO_RESOURCE
from spark_kueue.models.application import APPLICATION
from spark_kueue.models.base import Object
from spark_kueue.models.names import LABEL_LIMIT, is_subdomain

DEFAULT_SPARK_VERSION = "4.2.0"
NAMESPACE = "spark.kubernetes.namespace"


@dataclass(frozen=True, slots=True)
class Program:
    resource: str
    arguments: tuple[str, ...]
    main_class: str | None
    proxy_user: str | None
    spark_version: str | None


def properties(files: Sequence[str], load_defaults: bool, from_flags: Mapping[str, str]) -> dict[str, str]:
    """The flags win over the files, a later file over an earlier one, and all over Spark's defaults."""
    conf: dict[str, str] = {}
    for name in (*(_defaults_file() if load_defaults else ()), *files):
        conf |= _read_properties(name)
    return _spark_only(conf | dict(from_flags))


def job_properties(given: Mapping[str, str]) -> dict[str, str]:
    """The properties without those that only tell `spark-submit` where and how to submit."""
    conf = for_the_job(given)
    _choose_master(conf)
    return conf


def application(program: Program, name: str | None, given: Mapping[str, str]) -> Object:
    conf = dict(given) | ({"spark.app.name": name} if name else {})
    namespace, templates = conf.pop(NAMESPACE, None), _inline_templates(conf)
    driver_pod = templates.get("driverSpec", {}).get("podTemplateSpec", {}).get("spec")
    if not (IMAGE in conf or "spark.kubernetes.driver.container.image" in conf):
        raise CommandError(f"no image is named: give --image, or the property {IMAGE}")
    if not (isinstance(driver_pod, dict) and "serviceAccountName" in driver_pod):
        conf.setdefault(SERVICE_ACCOUNT, "spark")  # The chart's.
    spec = {
        "runtimeVersions": {"sparkVersion": program.spark_version or _version_in_tag(conf.get(IMAGE, ""))},
        "mainClass": program.main_class,
        **_main_resource(program, conf),
        "driverArgs": list(program.arguments) or None,
        "proxyUser": program.proxy_user,
        "sparkConf": conf,
        **templates,
    }
    metadata = _name(conf.get("spark.app.name"), program) | {"namespace": namespace}
    return {
        "apiVersion": APPLICATION.api_version,
        "kind": APPLICATION.name,
        "metadata": metadata,
        "spec": spec,
    }


def _defaults_file() -> list[str]:
    home = os.environ.get("SPARK_HOME")
    folder = os.environ.get("SPARK_CONF_DIR") or (home and f"{home}/conf")
    if folder and (file := Path(folder, "spark-defaults.conf")).is_file():
        return [str(file)]
    note("--load-spark-defaults finds no spark-defaults.conf in SPARK_CONF_DIR or SPARK_HOME/conf", "warn")
    return []


def _read_properties(name: str) -> dict[str, str]:
    try:
        properties = read_properties(Path(name))
    except ConfigurationError as error:
        raise CommandError(str(error)) from None
    if quoted := [key for key, value in properties.items() if re.fullmatch(r'"[^"]*"\s*', value)]:
        note(f"{name}: the quotes around {quoted[0]} are part of its value, as they are for Spark", "warn")
    return {key: value.strip(TRIMMED) for key, value in properties.items()}


def _spark_only(conf: Mapping[str, str]) -> dict[str, str]:
    if foreign := [key[:60] for key in conf if not key.startswith("spark.")]:
        note(f"ignoring what is no Spark property: {', '.join(foreign[:5])}", "warn")
    return {key: value for key, value in conf.items() if key.startswith("spark.")}


def _choose_master(conf: dict[str, str]) -> None:
    if conf.pop("spark.submit.deployMode", "cluster") != "cluster":
        raise CommandError("the driver runs in the cluster: give --deploy-mode cluster")
    master = conf.pop("spark.master", "")
    if master.startswith("k8s://"):
        note("the master's address is not used: the kubeconfig's context chooses the cluster", "warn")
    elif master.startswith("local"):
        conf["spark.kubernetes.driver.master"] = master
    elif master.startswith("spark://"):
        conf["spark.master"] = master
    elif master:
        raise CommandError(
            f"the master {master} cannot be used: give --master k8s://, spark://... or local[N]"
        )


def valid_name(text: str) -> str:
    """Spark and orchestrators take any text for a name, and Kubernetes does not."""
    if is_subdomain(text):
        return text
    name = app_name_label(text)
    if name and text.isascii() and len(text) <= LABEL_LIMIT:
        return name
    # What is lost must not make two names one.
    digest = sha256(text.encode(errors="replace")).hexdigest()[:8]
    return f"{name[: LABEL_LIMIT - 9].rstrip('-') or 'spark'}-{digest}"


def _name(wanted: str | None, program: Program) -> Object:
    if wanted:
        return {"name": valid_name(wanted)}
    text = (program.main_class or "").rpartition(".")[2] or PurePosixPath(program.resource).stem
    return {"generateName": f"{app_name_label(text[:40]) or 'spark'}-"}


def _main_resource(program: Program, conf: dict[str, str]) -> Object:
    """The spec's lists start with the main resource, so the matching property moves in behind it."""
    resource = program.resource
    if "," in resource:
        raise CommandError(f"{resource}: the application's own file cannot have a comma in its name")
    if resource.lower().endswith(".r"):
        return {"sparkRFiles": resource}
    if resource == NO_RESOURCE:
        return {}
    if not (resource.endswith(".py") or program.main_class):
        raise CommandError(f"{resource}: give the jar's main class with --class, or a manifest with -f")
    field, key = ("pyFiles", "spark.submit.pyFiles") if resource.endswith(".py") else ("jars", "spark.jars")
    return {field: ",".join(filter(None, [resource, conf.pop(key, "")]))}


def _inline_templates(conf: dict[str, str]) -> Object:
    """Reads templates from this disk, as `spark-submit` does. Other locations are left to the operator."""
    specs = {}
    for role in ("driver", "executor"):
        key = f"spark.kubernetes.{role}.podTemplateFile"
        if key in conf and (path := _path_on_this_disk(key, conf[key])):
            template = read_template(path)
            specs[f"{role}Spec"] = {
                "podTemplateSpec": {part: template.get(part) for part in ("metadata", "spec")}
            }
            del conf[key]
    return specs


def _path_on_this_disk(key: str, location: str) -> str | None:
    url = parse_location(location)
    if url and url.scheme:
        return None
    path = url.path if url else location.removeprefix("file://")
    if os.path.exists(path):  # noqa: PTH110 (Path's method raises for a name that is too long.)
        return path
    if url is None:
        raise CommandError(
            f"{key}: {location} is not a file on this machine, and the operator reads only absolute paths "
            "and http: or https: URLs"
        )
    return None


def _version_in_tag(image: str) -> str:
    found = re.search(r":v?([34]\.\d+\.\d+)[^/]*$", image)
    return found[1] if found else DEFAULT_SPARK_VERSION
