"""Sets the command and the Java options with which a cluster's master or worker starts."""

import re
from collections.abc import Mapping
from hashlib import sha256

from spark_kueue.controller.spark.conf import conf_error
from spark_kueue.controller.spark.objects import add_missing, extend, named_entry, overlay
from spark_kueue.models.base import Object, SpecError

OPTIONS_FILE = "java-options"
_OPTIONS_FOLDER = "/opt/spark/cluster-conf"
_OPTIONS_HASH = "spark.operator/conf-hash"
# Longer options go into a file. The limit leaves room in the variable for the pod template's own options.
_LONGEST_INLINE = 32 << 10
# Spark's launcher refuses `Xmx` anywhere in the variable, and garbles carriage returns and emoji.
_NOT_INLINE = re.compile(r"[^ -~]|Xmx")
_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n", "\r": "\\r", "\t": "\\t", "\f": "\\f"})
_PLAIN_KEY = re.compile(r"[-\w./]+", re.ASCII)

# With SPARK_NO_DAEMONIZE, Spark's scripts write no log file, but they still create its folder.
_ENVIRONMENT = {"SPARK_NO_DAEMONIZE": "true", "SPARK_LOG_DIR": "/tmp"}
# Hadoop's login fails for a UID without a name. The image's entrypoint supplies one through nss_wrapper,
# but only to drivers and to executor pods.
_ADD_USER_NAME = """\
if ! id -un >/dev/null 2>&1; then
  export NSS_WRAPPER_PASSWD=/tmp/spark-passwd NSS_WRAPPER_GROUP=/etc/group
  echo "spark:x:$UID:$GROUPS::/tmp:/bin/false" >$NSS_WRAPPER_PASSWD
  export LD_PRELOAD="libnss_wrapper.so $LD_PRELOAD"
fi
"""
# Only the image's own user can create Spark's default folder, unless the template mounts a volume there.
_CHOOSE_WORK_FOLDER = """\
mkdir -p /opt/spark/work 2>/dev/null
[ -w /opt/spark/work ] || export SPARK_WORKER_DIR="${SPARK_WORKER_DIR:-/tmp/spark-work}"
"""


def add_command(container: Object, role: str, master_url: str) -> None:
    """Makes the container run its daemon in the foreground, under any UID."""
    master = "exec /opt/spark/sbin/start-master.sh"
    worker = f"{_CHOOSE_WORK_FOLDER}exec /opt/spark/sbin/start-worker.sh {master_url}"
    add_missing(container, "env", [{"name": name, "value": value} for name, value in _ENVIRONMENT.items()])
    extend(container, "command", ["bash"])
    extend(container, "args", ["-c", f"{_ADD_USER_NAME}{worker if role == 'worker' else master} 2>&1"])


class JavaOptions:
    """A cluster's Spark properties as `-D` options, quoted so that they may hold any character."""

    def __init__(self, properties: Mapping[str, str], config_map: str) -> None:
        for key, value in properties.items():
            if not key or "=" in key or "\0" in key + value:
                raise conf_error(
                    key, "cannot be a Java option, which has no '=' in its key and no NUL character"
                )
        entries = sorted(properties.items())
        inline = " ".join(
            f"-D{k if _PLAIN_KEY.fullmatch(k) else _quoted(k)}={_quoted(v)}" for k, v in entries
        )
        self.config_map = config_map  # The name of the ConfigMap that holds `file`.
        self.file = ""  # A Java argument file, for options that an environment variable cannot carry.
        self._value = inline.replace("$", "$$")  # The kubelet would expand $(VAR), and turns $$ into $.
        if len(inline) > _LONGEST_INLINE or any(_NOT_INLINE.search(key + value) for key, value in entries):
            self.file = "".join(_quoted(f"-D{key}={value}") + "\n" for key, value in entries)
            self._value = f"@{_OPTIONS_FOLDER}/{OPTIONS_FILE}"

    def add_to(self, template: Object, container: Object, variable: str, field: str) -> None:
        """Appends the options to an environment variable of the container, and mounts their file if any."""
        entry = named_entry(container, "env", variable)
        if "valueFrom" in entry:
            raise SpecError(
                f"{field}.env[{variable}]", "cannot have valueFrom; use SPARK_DAEMON_JAVA_OPTS for that"
            )
        entry["value"] = f"{entry.get('value', '')} {self._value}".lstrip()
        if not self.file:
            return
        volume = "spark-cluster-conf"
        extend(template["spec"], "volumes", [{"name": volume, "configMap": {"name": self.config_map}}])
        extend(container, "volumeMounts", [{"name": volume, "mountPath": _OPTIONS_FOLDER}])
        # The daemons read the file only when they start, so a new hash must restart their pods.
        overlay(template["metadata"], "annotations", {_OPTIONS_HASH: sha256(self.file.encode()).hexdigest()})
        if not self.file.isascii():  # Java decodes its options by the locale.
            add_missing(container, "env", [{"name": "LC_ALL", "value": "C.UTF-8"}])


def _quoted(text: str) -> str:
    return f'"{text.translate(_ESCAPES)}"'
