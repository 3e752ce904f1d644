"""What a method shows of itself. A module here that is named after it provides `exhibit(fitted) -> Exhibits`."""

from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec

import torch

from core.methods import Problem
from core.model import Model
from core.specs.exhibits import Exhibits
from core.validation.trial import Controls


@dataclass(frozen=True)
class Fitted:
    model: Model
    problem: Problem
    controls: Controls
    device: torch.device


def of_method(fitted: Fitted) -> Exhibits:
    name = f"{__name__}.{fitted.model.spec.method}"
    return import_module(name).exhibit(fitted) if find_spec(name) else Exhibits()
