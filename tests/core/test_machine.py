import os
import subprocess
import sys

import pytest

from core import machine


@pytest.fixture
def container(tmp_path, monkeypatch):
    """Eight visible cores, in control groups that hold the given files."""

    def enter(own, files):
        for name, text in (files | {"own": own}).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")

    monkeypatch.setattr(machine, "_GROUPS", tmp_path)
    monkeypatch.setattr(machine, "_OWN_GROUPS", tmp_path / "own")
    monkeypatch.setattr(machine, "_visible_cores", lambda: 8)
    monkeypatch.setattr(os, "environ", {})
    return enter


@pytest.mark.parametrize(
    ("own", "files", "threads"),
    [
        ("0::/", {"cpu.max": "250000 100000"}, "2"),
        ("0::/", {"cpu.max": "50000 100000"}, "1"),
        ("0::/", {"cpu.max": "max 100000"}, None),
        ("0::/a/b", {"a/cpu.max": "300000 100000", "a/b/cpu.max": "max 100000"}, "3"),
        ("2:cpu,cpuacct:/docker/1\n0::/", {"cpu/cpu.cfs_quota_us": 400000, "cpu/cpu.cfs_period_us": 100000}, "4"),
        ("2:cpu,cpuacct:/", {"cpu/cpu.cfs_quota_us": -1, "cpu/cpu.cfs_period_us": 100000}, None),
    ],
)
def test_there_are_no_more_threads_than_a_container_may_keep_busy(container, own, files, threads):
    container(own, files)
    assert machine.library_settings().get("OMP_NUM_THREADS") == threads


@pytest.mark.parametrize(("own", "file"), [("0::/a", "a/memory.max"), ("4:memory:/a", "memory/memory.limit_in_bytes")])
def test_a_containers_memory_is_its_limit(container, own, file):
    container(own, {file: 2**28})
    assert machine.memory_bytes() == 2**28


def test_the_users_own_library_settings_stand(container):
    container("0::/", {"cpu.max": "200000 100000"})
    os.environ.update(OMP_NUM_THREADS="5", OMP_WAIT_POLICY="ACTIVE")
    assert not machine.library_settings().keys() & {"OMP_NUM_THREADS", "GOMP_SPINCOUNT"}


WAITING_THREADS = """
import contextlib, sys, time
from cli.main import main
sys.argv = ["fewlabel", "--version"]
with contextlib.suppress(SystemExit):
    main()
import numpy, torch
x, spent = torch.ones(300, 300), 0
for work in [x.exp, lambda: x.numpy() @ x.numpy()] * 20:
    work()
    before = time.process_time()
    time.sleep(0.01)
    spent += time.process_time() - before
print(torch._native.common_utils.check_native_jit_disabled(), spent)
"""


@pytest.mark.skipif(machine.cores() < 2, reason="needs two cores")
def test_a_command_compiles_no_kernels_and_its_idle_threads_leave_their_cores():
    variables = os.environ | {"OMP_NUM_THREADS": "2", "OPENBLAS_NUM_THREADS": "2"}
    printed = subprocess.check_output([sys.executable, "-c", WAITING_THREADS], env=variables, text=True)
    assert printed.split()[-2] == "True"
    assert float(printed.split()[-1]) < 0.04  # of 0.4 s asleep
