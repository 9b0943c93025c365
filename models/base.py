"""The base class of all models, and the error that names a field which a user wrote."""

from typing import Any, Self, TypeAlias

from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic.alias_generators import to_camel

# A Kubernetes object, or a part of one, as parsed JSON. Objects in the caches must never be changed.
Object: TypeAlias = dict[str, Any]


class SpecError(Exception):
    """A field that a user wrote cannot be used.

    The message appears in statuses and events, so it must never quote a secret.
    """

    def __init__(self, field: str, problem: str) -> None:
        super().__init__(f"{field}: {problem}")
        self.field = field
        self.problem = problem


class Model(BaseModel):
    """An immutable model whose fields are snake_case in Python and camelCase in Kubernetes."""

    model_config = ConfigDict(
        alias_generator=to_camel,
        validate_by_name=True,
        frozen=True,
        use_attribute_docstrings=True,
        defer_build=True,
    )

    @classmethod
    def parse(cls, data: object, field: str) -> Self:
        """Validates `data`, and raises `SpecError` for its first mistake. `field` is the path to `data`."""
        try:
            return cls.model_validate(data)
        except ValidationError as error:
            first = error.errors()[0]
            raise SpecError(".".join([field, *map(str, first["loc"])]), first["msg"]) from None

    def wire(self) -> Object:
        """Returns the model as Kubernetes stores it: in camelCase, and without null fields."""
        return self.model_dump(mode="json", by_alias=True, exclude_none=True)

    def replace(self, **changes: object) -> Self:
        """Returns a copy with some fields changed. Raises `TypeError` for an unknown field."""
        if unknown := changes.keys() - vars(self).keys():
            raise TypeError(f"{type(self).__name__} has no field {min(unknown)}")
        return self if changes.items() <= vars(self).items() else self.model_copy(update=changes)
