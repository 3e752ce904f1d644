"""This process's share of the machine. It imports no numerical library, since those read their settings on import."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_OWN_GROUPS, _GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")

# By default a thread spins for milliseconds while it waits for the others. Beside a busy process it then takes the
# core from the very thread that it waits for. A few dozen microseconds still bridge the gap between two kernels.
_SHORT_SPINS = {"GOMP_SPINCOUNT": "1000", "KMP_BLOCKTIME": "0", "OPENBLAS_THREAD_TIMEOUT": "18"}
# torch would compile some GPU kernels at their first use, with a C compiler that the machine may lack.
_NO_COMPILER = {"TORCH_DISABLE_NATIVE_JIT": "1"}


def library_settings() -> dict[str, str]:
    """The environment variables for torch, OpenMP and OpenBLAS, bar those that the user has set."""
    settings = _NO_COMPILER | ({} if "OMP_WAIT_POLICY" in os.environ else _SHORT_SPINS)
    if cores() < _visible_cores():
        settings["OMP_NUM_THREADS"] = str(cores())
    return {name: value for name, value in settings.items() if not os.environ.get(name)}


def cores() -> int:
    """How many cores this process can keep busy, within a container's CPU limit."""
    quotas = [*_limits("", "cpu.max"), *_limits("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us")]
    return max(1, min([_visible_cores(), *(quota // period for quota, period in quotas)]))


def memory_bytes() -> int:
    """The machine's memory, or a container's limit."""
    limits = [*_limits("", "memory.max"), *_limits("memory", "memory.limit_in_bytes")]
    return min([os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"), *(limit for (limit,) in limits)])


def _visible_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _limits(controller: str, *files: str) -> Iterator[list[int]]:
    """The numbers in `files`, for our control group and each one above it. Version 2 has one controller, named ""."""
    for line in _OWN_GROUPS.read_text().splitlines() if _OWN_GROUPS.exists() else ():
        _, controllers, path = line.split(":", 2)
        group = Path(path.lstrip("/"))
        for folder in (group, *group.parents) if controller in controllers.split(",") else ():
            # A group without a limit lacks the file, or has "max" or -1 in it.
            with suppress(OSError, ValueError):
                texts = [(_GROUPS / controller / folder / name).read_text() for name in files]
                if min(numbers := [int(word) for text in texts for word in text.split()]) > 0:
                    yield numbers
