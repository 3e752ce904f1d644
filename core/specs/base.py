"""What all specs and results have in common."""

import logging
from importlib.metadata import entry_points
from typing import TYPE_CHECKING, Annotated, Any, Self, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator
from pydantic_core import PydanticCustomError


def _storable(text: str) -> str:
    if "\0" in text:
        raise ValueError("must not contain the NUL character")
    return text


# The length bound also makes pydantic refuse lone surrogates, which no database takes.
Text = Annotated[str, Field(max_length=1000), AfterValidator(_storable)]
ID_PATTERN = r"^[A-Za-z0-9_-]{1,64}$"
Id = Annotated[str, Field(pattern=ID_PATTERN)]
Seed = Annotated[int, Field(ge=0, lt=2**31)]

_Value = TypeVar("_Value")
# Users may leave such a field null, and resolving a spec fills it in. Code that runs a spec sees it resolved.
if TYPE_CHECKING:
    Auto = Annotated[_Value, "resolved"]
else:
    Auto = _Value | None
UNSET: Any = None


class Spec(BaseModel):
    """Something a user writes. Unknown fields, wrong types and non-finite numbers are refused."""

    model_config = ConfigDict(
        extra="forbid", allow_inf_nan=False, strict=True, frozen=True, use_attribute_docstrings=True
    )

    @model_validator(mode="before")
    @classmethod
    def _name_the_allowed_fields(cls, data: Any) -> Any:
        for key in data if isinstance(data, dict) else ():
            if key not in cls.model_fields:
                context = {"field": repr(key)[1:-1][:100], "allowed": ", ".join(cls.model_fields)}
                raise PydanticCustomError("unknown_field", "unknown field; allowed: {allowed}", context)
        return data

    def replace(self, **fields: Any) -> Self:
        return self.model_copy(update=fields)

    def with_defaults(self, **defaults: Any) -> Self:
        """Fill in those of `defaults` that are still None."""
        return self.replace(**{name: value for name, value in defaults.items() if getattr(self, name) is None})


class Record(BaseModel):
    """Something fewlabel writes."""

    model_config = ConfigDict(
        allow_inf_nan=False,
        frozen=True,
        from_attributes=True,
        use_attribute_docstrings=True,
        json_schema_serialization_defaults_required=True,
    )


def plugins(group: str) -> list[Any]:
    """What installed packages offer under this group of entry points. A broken one counts as not installed."""
    found = []
    for point in sorted(entry_points(group=group), key=lambda point: point.name):
        try:
            found.append(point.load())
        except Exception as error:
            logging.getLogger(__name__).warning("The plug-in %s is left out, as it fails with %r", point.value, error)
    return found


def by_name(records: list[Any]) -> dict[str, Any]:
    found = {record.name: record for record in records}
    if clash := next((record.name for record in records if found[record.name] is not record), None):
        raise ImportError(f"Two installed packages define '{clash}'. Uninstall one, or rename it there.")
    return found
