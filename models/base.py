"""What all models share: Kubernetes' camelCase on the wire, and errors that name the field."""

from typing import Any, Self, TypeAlias

from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic.alias_generators import to_camel

# Kubernetes data that passes through untouched. Never mutated once it is cached.
Object: TypeAlias = dict[str, Any]


class SpecError(Exception):
    """What a user wrote cannot be run. The text reaches statuses and events, so it quotes no secret."""

    def __init__(self, field: str, problem: str) -> None:
        super().__init__(f"{field}: {problem}")
        self.field = field
        self.problem = problem


class Model(BaseModel):
    model_config = ConfigDict(
        alias_generator=to_camel,
        validate_by_name=True,
        frozen=True,
        use_attribute_docstrings=True,
        defer_build=True,
    )

    @classmethod
    def parse(cls, data: object, field: str) -> Self:
        """Validates `data`, which the user wrote at `field`."""
        try:
            return cls.model_validate(data)
        except ValidationError as error:
            first = error.errors()[0]
            raise SpecError(".".join([field, *map(str, first["loc"])]), first["msg"]) from None

    def wire(self) -> Object:
        return self.model_dump(mode="json", by_alias=True, exclude_none=True)

    def replace(self, **changes: object) -> Self:
        """Returns a copy with other values. A name that is no field is an error."""
        if unknown := changes.keys() - vars(self).keys():
            raise TypeError(f"{type(self).__name__} has no field {min(unknown)}")
        return self if changes.items() <= vars(self).items() else self.model_copy(update=changes)
