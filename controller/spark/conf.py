"""Reads Spark properties in the way that Spark does."""

import math
import re
from dataclasses import dataclass

from spark_kueue.controller.spark import objects, units, versions
from spark_kueue.controller.spark.limits import MOST_LISTED
from spark_kueue.models.base import SpecError
from spark_kueue.models.spec import SparkSpec

K8S = "spark.kubernetes."
LARGEST_INT = (1 << 31) - 1

BLANKS = "".join(map(chr, range(33)))  # What Java's trim() removes.
_REFERENCE = re.compile(r"\$\{([^\s${}]+)\}")
_DEEPEST_REFERENCE = 20
_COST_OF_A_REFERENCE = 1000  # Charged to the expansion budget, so that empty values use it up too.
_INTEGER = re.compile(r"[-+]?[0-9]{1,18}")
_DOUBLE = re.compile(r"(\+?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)[dDfF]?")


def conf_error(key: str, problem: str) -> SpecError:
    """Returns an error that names a property of `spec.sparkConf`."""
    return SpecError(f"spec.sparkConf[{key}]", problem)


def split_list(text: str | None) -> list[str]:
    """Splits a comma-separated list, trims its items, and drops the empty ones."""
    return [word for item in text.split(",") if (word := item.strip(BLANKS))] if text else []


def with_images_resolved(spec: SparkSpec) -> dict[str, str]:
    """Returns a copy of the spec's properties, with `{{SPARK_VERSION}}` filled into image names."""
    version = objects.version_label(spec)
    conf = spec.spark_conf
    images = (key for key in conf if key.endswith("container.image") and key.startswith(K8S))
    return conf | {key: conf[key].replace("{{SPARK_VERSION}}", version) for key in images}


@dataclass(slots=True, eq=False, repr=False)  # A repr would show the secrets among the values.
class Conf:
    """Spark properties, with a reader for each type of value. An invalid value raises `SpecError`."""

    values: dict[str, str]
    version: versions.Version = versions.NEWEST  # The version of Spark that will read the properties.
    expansion_budget: int = 4 << 20  # How many more characters `${...}` references may expand to.

    def __contains__(self, key: str) -> bool:
        return key in self.values

    def under(self, prefix: str) -> dict[str, str]:
        """Returns the properties that start with `prefix`, by the rest of their keys."""
        return {key[len(prefix) :]: value for key, value in self.values.items() if key.startswith(prefix)}

    def text(self, key: str, default: str = "") -> str:
        """Returns a trimmed value, with references such as `${other.key}` replaced.

        `${env:X}` is left alone, because the operator's environment is not the driver's.
        """
        value = self.values.get(key)
        if value is None:
            return default
        return (self._expanded(key, value, 0) if "${" in value else value).strip(BLANKS)

    def listed(self, key: str) -> list[str]:
        """Returns the items of a comma-separated value."""
        text = self.text(key)
        if text.count(",") >= MOST_LISTED:
            raise conf_error(key, f"lists more than {MOST_LISTED:,} items")
        return split_list(text)

    def choice(self, key: str, *choices: str) -> str:
        """Returns a value that must be one of `choices`. The first choice is the default."""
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
        """Returns a size such as `2g`, counted in units of `unit` bytes."""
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
        """Returns a Kubernetes quantity such as `500m`, or None if the property is not set."""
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
            self.expansion_budget -= _COST_OF_A_REFERENCE + len(value)
            if depth == _DEEPEST_REFERENCE or self.expansion_budget < 0:
                raise conf_error(key, "has ${...} references that are circular or expand too far")
            return self._expanded(key, value, depth + 1)

        return _REFERENCE.sub(replace, text)
