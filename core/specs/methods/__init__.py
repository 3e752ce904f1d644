"""One spec model per method, and their union. `core.methods.<method>` is the code behind each."""

from typing import Annotated, Any, get_args

from pydantic import BeforeValidator, Field, TypeAdapter

from core.specs.methods.dann import DannSpec
from core.specs.methods.fixmatch import FixMatchSpec
from core.specs.methods.m2 import M2Spec
from core.specs.methods.propagation import PropagationSpec
from core.specs.methods.sssvad import SssvadSpec
from core.specs.methods.supervised import SupervisedSpec
from core.specs.methods.tsvm import TsvmSpec

# The first is the default.
MethodSpec = PropagationSpec | TsvmSpec | SssvadSpec | SupervisedSpec | M2Spec | DannSpec | FixMatchSpec

METHODS: dict[str, type[MethodSpec]] = {model.model_fields["method"].default: model for model in get_args(MethodSpec)}


def _with_method(value: Any) -> Any:
    return {"method": next(iter(METHODS))} | value if isinstance(value, dict) else value


AnySpec = Annotated[MethodSpec, Field(discriminator="method"), BeforeValidator(_with_method)]
parse_spec = TypeAdapter[MethodSpec](AnySpec).validate_python
