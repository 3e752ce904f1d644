"""How much one busy process slows training down, and what it costs on an idle machine that threads do not spin.

    python -m benchmarks.neighbour [--spins 300 3000]

It starts services of its own, and keeps them and the busy process on two cores. Run it on a quiet Linux machine.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

from tests.deployment import Api, Deployment

_SHARED = {"dataset": "digits", "split": {"policy": "holdout"}, "labels": {"policy": "stratified", "budget": 50}}
_JOBS = {"m2": {"epochs": 60}, "fixmatch": {"epochs": 3}, "propagation": {}}
# The defaults of GNU OpenMP and of OpenBLAS.
_SPINNING = {"GOMP_SPINCOUNT": "300000", "OPENBLAS_THREAD_TIMEOUT": "28"}


def _seconds(api: Api, repeats: int) -> list[float]:
    """For each job, the median time that its run took."""

    def once(method: str) -> float:
        run = api.train(method=method, **_SHARED, **_JOBS[method])[1]["model"]
        return sum(api.read(f"/v1/runs/{run}")["seconds"].values())

    return [median(once(method) for _ in range(repeats)) for method in _JOBS]


def _measure(name: str, variables: dict[str, str], repeats: int) -> str:
    with tempfile.TemporaryDirectory() as directory, Deployment(Path(directory)) as deployment:
        deployment.environment |= variables
        api = deployment.listen("serve")
        _seconds(api, 1)  # Fills the caches.
        idle = _seconds(api, repeats)
        cells = [f"{seconds:.2f} s" for seconds in idle]
        if variables != _SPINNING:  # That would take many minutes.
            busy = subprocess.Popen([sys.executable, "-c", "while True: pass"])
            try:
                beside = _seconds(api, repeats)
            finally:
                busy.kill()
            cells = [f"{one:.2f} s, {other / one:.1f}x beside it" for one, other in zip(idle, beside, strict=True)]
    return f"| {' | '.join([name, *cells])} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--spins", nargs="*", default=[], help="other values of GOMP_SPINCOUNT to try")
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    for name in [name for name in os.environ if name.startswith(("OMP_", "GOMP_", "OPENBLAS_", "MKL_", "FEWLABEL_"))]:
        del os.environ[name]
    others = {f"{spins} spins": {"GOMP_SPINCOUNT": spins} for spins in arguments.spins}
    variants = {"As shipped": {}, "Spinning": _SPINNING} | others
    rows = [_measure(name, variables, arguments.repeats) for name, variables in variants.items()]
    print(f"| Threads | {' | '.join(_JOBS)} |", "|---" * (len(_JOBS) + 1) + "|", *rows, sep="\n")


if __name__ == "__main__":
    main()
