"""Carries a cluster's properties to its master and workers as Java options, whatever their characters."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from spark_kueue.controller.spark.conf import conf_error

FOLDER = "/opt/spark/cluster-conf"
FILE = "java-options"
# Leaves room, in one environment variable, for options of the template's own.
_LONGEST_INLINE = 32 << 10
# Spark's launcher refuses `Xmx` anywhere in the variable, and garbles carriage returns and emoji.
_NOT_INLINE = re.compile(r"[^ -~]|Xmx")
_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n", "\r": "\\r", "\t": "\\t", "\f": "\\f"})
_PLAIN_KEY = re.compile(r"[-\w./]+", re.ASCII)


@dataclass(frozen=True, slots=True)
class DaemonOptions:
    variable: str  # For SPARK_MASTER_OPTS and SPARK_WORKER_OPTS, as a pod's spec must spell it.
    file: str | None  # A Java argument file that `variable` refers to.


def daemon_options(properties: Mapping[str, str]) -> DaemonOptions:
    for key, value in properties.items():
        if not key or "=" in key or "\0" in key + value:
            raise conf_error(key, "cannot be a Java option, which has no '=' in its key and no NUL character")
    entries = sorted(properties.items())
    words = [
        f"-D{key if _PLAIN_KEY.fullmatch(key) else _quoted(key)}={_quoted(value)}" for key, value in entries
    ]
    inline = " ".join(words)
    if len(inline) <= _LONGEST_INLINE and not any(_NOT_INLINE.search(key + value) for key, value in entries):
        # The kubelet would expand $(VAR), and turns $$ into $.
        return DaemonOptions(inline.replace("$", "$$"), None)
    return DaemonOptions(
        f"@{FOLDER}/{FILE}", "".join(_quoted(f"-D{key}={value}") + "\n" for key, value in entries)
    )


def _quoted(text: str) -> str:
    return f'"{text.translate(_ESCAPES)}"'
