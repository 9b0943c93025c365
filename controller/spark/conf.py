"""Spark properties, read the way Spark reads them."""

import math
import re

from spark_kueue.controller.spark import objects, units, versions
from spark_kueue.controller.spark.limits import MOST_LISTED
from spark_kueue.models.base import SpecError
from spark_kueue.models.spec import SparkSpec

K8S = "spark.kubernetes."
LARGEST_INT = (1 << 31) - 1

BLANKS = "".join(map(chr, range(33)))  # What Java's trim() removes.
_REFERENCE = re.compile(r"\$\{([^\s${}]+)\}")
_DEEPEST_REFERENCE = 20
_EXPANSION_BUDGET = 4 << 20  # Characters, over all reads of one conf.
_COST_OF_A_REFERENCE = 1000
_INTEGER = re.compile(r"[-+]?[0-9]{1,18}")
_DOUBLE = re.compile(r"(\+?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)[dDfF]?")


def conf_error(key: str, problem: str) -> SpecError:
    return SpecError(f"spec.sparkConf[{key}]", problem)


def split_list(text: str | None) -> list[str]:
    return [word for part in text.split(",") if (word := part.strip(BLANKS))] if text else []


def with_images_resolved(spec: SparkSpec) -> dict[str, str]:
    """A copy of the spec's properties, with the version filled into the names of images."""
    version = objects.version_label(spec)
    return {
        key: value.replace("{{SPARK_VERSION}}", version)
        if key.endswith("container.image") and key.startswith(K8S)
        else value
        for key, value in spec.spark_conf.items()
    }


class Conf:
    __slots__ = ("_budget", "values", "version")

    def __init__(
        self,
        values: dict[str, str],
        version: versions.Version = versions.NEWEST,
        expansion_budget: int = _EXPANSION_BUDGET,
    ) -> None:
        self.values = values
        self.version = version  # Of the Spark that reads them.
        self._budget = expansion_budget

    def __contains__(self, key: str) -> bool:
        return key in self.values

    def under(self, prefix: str) -> dict[str, str]:
        return {key[len(prefix) :]: value for key, value in self.values.items() if key.startswith(prefix)}

    def text(self, key: str, default: str = "") -> str:
        """Trimmed, with `${other.key}` replaced. `${env:X}` stays: the operator's is not the driver's."""
        value = self.values.get(key)
        if value is None:
            return default
        return (self._expanded(key, value, 0) if "${" in value else value).strip(BLANKS)

    def listed(self, key: str) -> list[str]:
        text = self.text(key)
        if text.count(",") >= MOST_LISTED:
            raise conf_error(key, f"lists more than {MOST_LISTED:,} items")
        return split_list(text)

    def choice(self, key: str, *choices: str) -> str:
        """The first choice is the default."""
        value = self.text(key, choices[0])
        if value not in choices:
            raise conf_error(key, f"must be one of {', '.join(choices)}")
        return value

    def flag(self, key: str, default: bool = False) -> bool:
        if key not in self.values:
            return default
        value = self.text(key).lower()
        if value not in ("true", "false"):
            raise conf_error(key, "must be true or false")
        return value == "true"

    def integer(self, key: str, default: int, least: int = 0, most: int = LARGEST_INT) -> int:
        if key not in self.values:
            return default
        value = self.text(key)
        if not _INTEGER.fullmatch(value) or not least <= int(value) <= most:
            raise conf_error(key, f"must be a whole number from {least} to {most}")
        return int(value)

    def port(self, key: str, default: int) -> int:
        return self.integer(key, default, 1, 65535)

    def factor(self, key: str, default: float) -> float:
        if key not in self.values:
            return default
        match = _DOUBLE.fullmatch(self.text(key))
        if not match or math.isinf(value := float(match[1])):
            raise conf_error(key, "must be a number such as 0.1, and not negative")
        return value

    def size(self, key: str, default: int, unit: int = units.MIB) -> int:
        if key not in self.values:
            return default
        text = self.text(key)
        size = units.spark_size(text, unit)
        if size is None:
            raise conf_error(key, "must be a whole number with a unit, such as 512m or 2g")
        if "i" in text.lower() and self.version < versions.BINARY_SIZE_UNITS:
            raise conf_error(
                key, "has a unit that Spark reads only from 4.2 on. Write 2g for 2Gi, or 512m for 512Mi"
            )
        return size

    def quantity(self, key: str) -> str | None:
        if key not in self.values:
            return None
        value = self.text(key)
        if not units.is_amount(value):
            raise conf_error(key, "must be a Kubernetes quantity, such as 2, 500m or 1Gi")
        return value

    def _expanded(self, key: str, text: str, depth: int) -> str:
        def replace(match: re.Match[str]) -> str:
            value = self.values.get(match[1])
            if value is None:
                return match[0]
            self._budget -= _COST_OF_A_REFERENCE + len(value)
            if depth == _DEEPEST_REFERENCE or self._budget < 0:
                raise conf_error(key, "has ${...} references that are circular or expand too far")
            return self._expanded(key, value, depth + 1)

        return _REFERENCE.sub(replace, text)
