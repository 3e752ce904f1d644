"""The device that work runs on, and the record of what ran it."""

import platform

import numpy
import sklearn
import torch

from core.errors import Unavailable
from core.specs.results import Environment


def pick_device(name: str = "auto") -> torch.device:
    """`auto` is CUDA where there is a GPU, else the CPU."""
    gpus = torch.cuda.device_count()
    known = ["cpu", *(["cuda"] if gpus else []), *(f"cuda:{index}" for index in range(gpus))]
    if name != "auto" and name not in known:
        raise Unavailable(f"There is no device '{name}' here. Use one of: auto, {', '.join(known)}.")
    device = torch.device(("cuda" if gpus else "cpu") if name == "auto" else name)
    if device.index is not None:
        torch.cuda.set_device(device)
    return device


def describe(device: torch.device) -> Environment:
    versions = {module.__name__: str(module.__version__) for module in (torch, numpy, sklearn)}
    if device.type == "cuda":
        versions |= {"cuda": str(torch.version.cuda), "gpu": torch.cuda.get_device_name(device)}
    return Environment(device=str(device), versions={"python": platform.python_version()} | versions)
