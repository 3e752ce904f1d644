"""The device that work runs on, and the record of what ran it."""

import os
import platform
import re

import numpy
import sklearn
import torch

from core import VERSION
from core.errors import Unavailable
from core.monitor import Monitor
from core.specs.results import Environment

# torch has an exception of its own only for its own GPU allocator.
_NO_MEMORY = re.compile(r"can't allocate memory|out of memory|_STATUS_\w*ALLOC\w*_FAILED")
_BAD_GPU = re.compile(
    r"no kernel image|busy or unavailable|ECC error|CUDA error: unknown error|driver"
    r"|CU[A-Z]+_STATUS_(NOT_INITIALIZED|INTERNAL_ERROR|EXECUTION_FAILED|\w*ARCH_MISMATCH)|unable to find an engine"
)


def pick_device(name: str = "auto", monitor: Monitor | None = None) -> torch.device:
    """`auto` is CUDA where a GPU works, else the CPU; `monitor` is told why a GPU was passed over.

    `cpu` also hides the GPUs from this process. Else torch's optimisers would open a CUDA context on one.
    """
    if name == "cpu":
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
        return torch.device("cpu")
    gpus = torch.cuda.device_count()
    known = ["auto", "cpu", *(["cuda"] if gpus else []), *(f"cuda:{index}" for index in range(gpus))]
    if name not in known:
        raise Unavailable(f"There is no device '{name}' here. Use one of: {', '.join(known)}.")
    if not gpus:
        return torch.device("cpu")
    device = torch.device("cuda" if name == "auto" else name)
    try:
        _try_out(device)
    except Exception as error:
        cause = str(error).strip().partition("\n")[0]
        if name != "auto":
            raise Unavailable(f"Device '{name}' cannot be used: {cause}") from error
        if monitor:
            monitor.note(f"The CPU does the work, because the GPU cannot be used: {cause}")
        return torch.device("cpu")
    return device


def _try_out(device: torch.device) -> None:
    """A GPU is counted even if it is full, or it or its driver is too old. Only running kernels shows that."""
    if device.index is not None:
        torch.cuda.set_device(device)
    x = torch.ones(2, 2, 4, 4, device=device)
    torch.conv2d(x @ x, x).sum().item()


def out_of_memory(error: Exception) -> bool:
    """Of the machine or of the GPU."""
    refused = isinstance(error, RuntimeError) and _NO_MEMORY.search(str(error))
    return bool(refused) or isinstance(error, MemoryError | torch.OutOfMemoryError)


def machine_fault(error: Exception) -> bool:
    """Whether the same work may succeed later, or on another machine."""
    bad_gpu = isinstance(error, RuntimeError) and _BAD_GPU.search(str(error))
    return bool(bad_gpu) or isinstance(error, OSError) or out_of_memory(error)


def describe(device: torch.device) -> Environment:
    versions = {"fewlabel": VERSION, "python": platform.python_version()}
    versions |= {module.__name__: str(module.__version__) for module in (torch, numpy, sklearn)}
    if device.type == "cuda":
        versions |= {"cuda": str(torch.version.cuda), "gpu": torch.cuda.get_device_name(device)}
    return Environment(device=str(device), versions=versions, threads=torch.get_num_threads())
