"""Spark's feature steps that give the driver its volumes."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from hashlib import sha256
from uuid import UUID

from spark_kueue.controller.spark import objects, versions
from spark_kueue.controller.spark.conf import K8S, Conf, conf_error
from spark_kueue.controller.spark.submission import Build
from spark_kueue.models import kinds
from spark_kueue.models.base import Object
from spark_kueue.models.names import is_dns_label

_CLAIM = "persistentVolumeClaim"
_LOCAL_DIR = "spark-local-dir-"
# Matches the options that Spark ignores before 4.0.
_NEWER_OPTION = re.compile(r"mount\.subPathExpr$|options\.type$|label\.|annotation\.")


@dataclass(frozen=True, slots=True)
class _Volume:
    name: str
    type: str
    source: Object
    path: str
    mount_options: Object
    claim: Object | None  # The metadata and spec of a claim that is to be created.


def check_executor_volumes(conf: Conf) -> None:
    """Raises for mistakes in the executors' volumes, which the driver would find only once it runs."""
    list(_volumes(conf, "executor"))


def mount_volumes(build: Build) -> None:
    """Mounts the volumes of `spark.kubernetes.driver.volumes.*`, and adds the claims to be created."""
    job = build.job
    for index, volume in enumerate(_volumes(job.conf, "driver")):
        if volume.type == _CLAIM:
            name = volume.source["claimName"].replace("OnDemand", job.name(f"-driver-pvc-{index}"))
            volume.source["claimName"] = name
            if volume.claim:
                key = f"{K8S}driver.volumes.{_CLAIM}.{volume.name}.options.claimName"
                objects.check_name(name, f"spec.sparkConf[{key}]")
                is_old_spark = job.conf.version < versions.SINGLE_POD_CLAIMS
                legacy = job.conf.flag(f"{K8S}legacy.useReadWriteOnceAccessMode", is_old_spark)
                volume.claim["spec"]["accessModes"] = ["ReadWriteOnce" if legacy else "ReadWriteOncePod"]
                build.dependents.append(
                    objects.manifest(kinds.CLAIM, name, volume.claim, spec=volume.claim["spec"])
                )
        build.pod.mount(volume.name, {volume.type: volume.source}, volume.path, **volume.mount_options)


def local_dirs(build: Build) -> None:
    """Sets Spark's scratch folders, and mounts emptyDir volumes there unless the pod has its own."""
    job, pod = build.job, build.pod
    empty_dir = {"medium": "Memory"} if job.conf.flag(f"{K8S}local.dirs.tmpfs") else {}
    mounts = pod.container.get("volumeMounts", ())
    paths = [each.get("mountPath", "") for each in mounts if each.get("name", "").startswith(_LOCAL_DIR)]
    if not paths:
        seed = sha256(f"{job.namespace}/{job.name_prefix}".encode()).digest()[:16]
        paths = job.conf.listed("spark.local.dir") or [f"/var/data/spark-{UUID(bytes=seed, version=4)}"]
        for number, path in enumerate(paths, 1):
            pod.mount(f"{_LOCAL_DIR}{number}", {"emptyDir": empty_dir}, path)
    pod.set_env("SPARK_LOCAL_DIRS", ",".join(paths))


def _volumes(conf: Conf, role: str) -> Iterator[_Volume]:
    """Yields a role's volumes in sorted order, because an on-demand claim's name includes its position."""
    root = f"{K8S}{role}.volumes."
    grouped: dict[tuple[str, str], dict[str, str]] = {}
    for key, value in conf.under(root).items():
        volume_type, _, rest = key.partition(".")
        name, _, option = rest.partition(".")
        if name:
            options = grouped.setdefault((volume_type, name), {})
            if conf.version >= versions.MORE_VOLUME_OPTIONS or not _NEWER_OPTION.match(option):
                options[root + key] = value
    paths = set()
    for (volume_type, name), values in sorted(grouped.items()):
        prefix = f"{root}{volume_type}.{name}."
        # Spark does not expand ${...} references in a volume's options.
        volume = _volume(Conf(values, expansion_budget=0), prefix, volume_type, name)
        if volume.path in paths:
            raise conf_error(f"{prefix}mount.path", "is the path of another volume too")
        paths.add(volume.path)
        yield volume


def _volume(conf: Conf, prefix: str, volume_type: str, name: str) -> _Volume:
    def required(key: str) -> str:
        if not conf.values.get(prefix + key):
            raise conf_error(prefix + key, "is required")
        return conf.values[prefix + key]

    def optional(section: str, *options: str) -> Object:
        return {each: value for each in options if (value := conf.values.get(f"{prefix}{section}.{each}"))}

    def size_limit() -> str | None:
        size = conf.quantity(f"{prefix}options.sizeLimit")
        if size and size.isdigit() and int(size) < 1024:
            raise conf_error(f"{prefix}options.sizeLimit", "is under 1 KiB; add a unit such as Gi")
        return size

    if not is_dns_label(name):
        raise conf_error(f"{prefix}*", "needs a volume name of at most 63 lower-case letters, digits and '-'")
    if f"{prefix}mount.subPath" in conf and f"{prefix}mount.subPathExpr" in conf:
        raise conf_error(f"{prefix}mount.subPathExpr", "cannot be combined with subPath")
    read_only = {"readOnly": True} if conf.flag(f"{prefix}mount.readOnly") else {}
    claim = None
    source: Object
    match volume_type:
        case "hostPath":
            source = {"path": required("options.path")} | optional("options", "type")
        case "nfs":
            source = {"path": required("options.path"), "server": required("options.server")}
        case "emptyDir":
            source = optional("options", "medium") | ({"sizeLimit": size} if (size := size_limit()) else {})
        case "persistentVolumeClaim":
            source = {"claimName": required("options.claimName"), **read_only}
            storage_class, size = conf.values.get(f"{prefix}options.storageClass"), size_limit()
            if storage_class is not None and size:
                claim = {
                    "labels": conf.under(f"{prefix}label."),
                    "annotations": conf.under(f"{prefix}annotation."),
                    "spec": {"storageClassName": storage_class, "resources": {"requests": {"storage": size}}},
                }
        case _:
            raise conf_error(f"{prefix}*", f"must have the type hostPath, emptyDir, nfs or {_CLAIM}")
    options = optional("mount", "subPath", "subPathExpr") | read_only
    return _Volume(name, volume_type, source, required("mount.path"), options, claim)
