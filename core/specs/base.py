"""What all specs and results have in common."""

from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field


def _storable(text: str) -> str:
    if "\0" in text:
        raise ValueError("must not contain the NUL character")
    return text


# The length bound also makes pydantic refuse lone surrogates, which no database takes.
Text = Annotated[str, Field(max_length=1000), AfterValidator(_storable)]
Id = Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{1,64}$")]
Seed = Annotated[int, Field(ge=0, lt=2**31)]


class Spec(BaseModel):
    """Something a user writes. Unknown fields, wrong types and non-finite numbers are refused."""

    model_config = ConfigDict(
        extra="forbid", allow_inf_nan=False, strict=True, frozen=True, use_attribute_docstrings=True
    )

    def replace(self, **fields: Any) -> Self:
        return self.model_copy(update=fields)

    def with_defaults(self, **defaults: Any) -> Self:
        """Fill in those of `defaults` that are still None."""
        return self.replace(
            **{name: value for name, value in defaults.items() if getattr(self, name) is None}
        )


class Record(BaseModel):
    """Something fewlabel writes."""

    model_config = ConfigDict(
        allow_inf_nan=False,
        frozen=True,
        from_attributes=True,
        use_attribute_docstrings=True,
        json_schema_serialization_defaults_required=True,
    )
