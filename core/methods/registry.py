"""Every method that is installed, and the parsing of their specs."""

from functools import reduce
from operator import or_
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import BeforeValidator, Field, TypeAdapter

from core.methods import Method, dann, fixmatch, m2, propagation, sssvad, supervised, tsvm
from core.specs.base import by_name, plugins
from core.specs.experiment import ExperimentSpec

_OWN = [each.METHOD for each in (propagation, tsvm, sssvad, supervised, m2, dann, fixmatch)]
METHODS: dict[str, Method] = by_name([*_OWN, *plugins("fewlabel.methods")])
"""The first is the default."""


def _with_method(value: Any) -> Any:
    return {"method": next(iter(METHODS))} | value if isinstance(value, dict) else value


if TYPE_CHECKING:
    AnySpec = ExperimentSpec
else:
    _UNION = reduce(or_, (method.spec for method in METHODS.values()))
    AnySpec = Annotated[_UNION, Field(discriminator="method"), BeforeValidator(_with_method)]
parse_spec = TypeAdapter[ExperimentSpec](AnySpec).validate_python
