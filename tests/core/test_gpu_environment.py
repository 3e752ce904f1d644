"""These need only `core` and a GPU: `python -m pytest --noconftest tests/core/test_gpu_environment.py`."""

import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
import torch

from core.environment import describe, pick_device
from core.precision import autocast

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")


def in_a_new_process(code):
    imports = "import torch\nfrom core.environment import *\nfrom core.monitor import Monitor\n"
    done = subprocess.run([sys.executable, "-c", imports + code], cwd=Path(__file__).parents[2], capture_output=True)
    assert not done.returncode, done.stderr.decode()
    return done.stdout.decode()


@contextmanager
def full_gpu():
    held = torch.empty(torch.cuda.mem_get_info()[0] - 2**26, dtype=torch.uint8, device="cuda")
    try:
        yield
    finally:
        del held
        torch.cuda.empty_cache()


def test_a_gpu_that_works_is_taken():
    assert [str(pick_device(name)) for name in ("auto", "cuda", "cuda:0")] == ["cuda", "cuda", "cuda:0"]
    assert {"fewlabel", "gpu", "cuda"} <= describe(pick_device()).versions.keys()


def test_training_on_the_cpu_opens_no_cuda_context():
    code = """
pick_device("cpu")
from tests import samples
samples.run(samples.digits(), method="m2", epochs=1)
print(torch.cuda.is_initialized(), torch.cuda.is_available())
"""
    assert in_a_new_process(code).split() == ["False", "False"]


def test_a_full_gpu_is_passed_over_and_is_the_machines_fault():
    code = """
print(pick_device("auto", monitor := Monitor()), monitor.notes)
try:
    torch.ones(9, 9, device="cuda").mm(torch.ones(9, 9, device="cuda")).sum().item()
except Exception as error:
    print(machine_fault(error), out_of_memory(error))
"""
    with full_gpu():
        choice, blame = in_a_new_process(code).splitlines()
    assert choice.startswith("cpu") and "memory" in choice
    assert blame == "True True"


def test_float32_convolutions_and_their_gradients_keep_all_their_bits():
    def results(device, dtype):
        generator = torch.Generator().manual_seed(0)
        shapes = (64, 64, 32, 32), (64, 64, 3, 3)
        x, kernel = (torch.randn(each, generator=generator).to(device, dtype).requires_grad_() for each in shapes)
        with autocast("float32", x.device):
            y = torch.conv2d(x, kernel)
        y.square().sum().backward()
        return [each.detach().cpu().double() for each in (y, x.grad)]

    for found, exact in zip(results("cuda", torch.float32), results("cpu", torch.float64), strict=True):
        # TF32 gives about 3e-4.
        assert (found - exact).norm() / exact.norm() < 3e-5
