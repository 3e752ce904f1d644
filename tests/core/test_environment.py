import tomllib
from pathlib import Path

import pytest
import torch

from core import environment
from core.environment import machine_fault, out_of_memory, pick_device
from core.errors import Unavailable
from core.monitor import Monitor
from tests import samples


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine where CUDA fails")
def test_a_gpu_that_is_counted_and_runs_nothing_is_passed_over_with_the_reason(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    assert pick_device("auto", monitor := Monitor()).type == "cpu"
    assert "the GPU cannot be used: " in monitor.notes[0]
    for name in ("cuda", "cuda:0"):
        with pytest.raises(Unavailable, match=f"'{name}' cannot be used: .*(driver|CUDA|cuda)"):
            pick_device(name)


@pytest.mark.parametrize(
    ("message", "memory", "machine"),
    [
        ("CUDA error: out of memory", True, True),
        ("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`", True, True),
        ("cuDNN error: CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED", True, True),
        ("CUDA error: no kernel image is available for execution on the device", False, True),
        ("cuDNN error: CUDNN_STATUS_NOT_INITIALIZED", False, True),
        ("CUDA error: device-side assert triggered", False, False),
        ("mat1 and mat2 shapes cannot be multiplied", False, False),
    ],
)
def test_a_full_or_old_gpu_is_told_from_a_fault_of_ours(message, memory, machine):
    assert (out_of_memory(RuntimeError(message)), machine_fault(RuntimeError(message))) == (memory, machine)


def test_a_run_records_the_version_of_fewlabel_and_its_threads():
    released = tomllib.loads((Path(environment.__file__).parents[1] / "pyproject.toml").read_text())["project"]
    recorded = samples.run(samples.blobs(), method="supervised", split={"policy": "holdout"}).report.environment
    assert (recorded.versions["fewlabel"], recorded.threads) == (released["version"], torch.get_num_threads())
