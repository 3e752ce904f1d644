"""How long the report and the tables of a large job take to make.

    python benchmarks/report.py [--seeds 3] [--classes 10]

The job is the M2 paper's grid of 308 cells. Nothing is trained: each run gets made-up tallies of the real size.
"""

import argparse
import tempfile
import time
from pathlib import Path
from statistics import median

import numpy as np
from fastapi.testclient import TestClient
from sqlalchemy import select, update

from api.app import create_app
from core.specs.results import ClusterTally, Evaluation, RunReport
from core.validation.tally import tally_classes
from store import runs
from store.settings import Settings
from store.tables import Task

PAGES = ("report", "report?cell=0", "results", "results?format=latex&rows=divergence&columns=prior")
_TEST_ROWS, _CLUSTERS, _REPEATS = 10_000, 7, 5


def made_up(random: np.random.Generator, classes: int) -> RunReport:
    truth, guess = random.integers(classes, size=(2, _TEST_ROWS))
    predicted = np.where(random.random(_TEST_ROWS) < random.uniform(0.6, 0.95), truth, guess)
    tallies = tally_classes([str(label) for label in range(classes)], truth, truth, predicted, guess)
    clusters = [
        ClusterTally(**dict(tallies[index // _CLUSTERS]), cluster=index, examples=list(map(str, range(8))))
        for index in range(classes * _CLUSTERS)
    ]
    return RunReport(
        split_hash="",
        labels_hash="",
        counts={"labelled": 100, "unlabelled": 59_900, "test": _TEST_ROWS},
        seconds={"prepare": 0, "train": 0, "evaluate": 0},
        environment={"device": "none", "versions": {}},
        evaluation=Evaluation(classes=tallies, clusters=clusters, train_coverage=1, test_coverage=1),
    )


def finished_job(client: TestClient, seeds: int, classes: int) -> str:
    catalog = client.get("/v1/catalog").json()
    grid = {"dataset": ["mnist", "fashion-mnist"], "binarize": [True, False]}
    grid |= {"divergence": catalog["divergences"], "prior": catalog["priors"]}
    spec = {"dataset": "mnist", "method": "m2", "seeds": list(range(seeds)), "grid": grid}
    job = client.post("/v1/jobs", json=spec).raise_for_status().json()["id"]
    random = np.random.default_rng(0)
    with client.app.state.backend.database.write() as session:
        for run in session.scalars(select(Task.id).filter_by(job_id=job)).all():
            runs.record(session, run, made_up(random, classes))
        session.execute(update(Task).filter_by(job_id=job).values(state="succeeded", progress=1))
    return job


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--classes", type=int, default=10)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as home:
        settings = Settings(home=Path(home), token="secret", database_url=f"sqlite:///{home}/db", storage_url=home)
        client = TestClient(create_app(settings), headers={"Authorization": "Bearer secret"})
        job = finished_job(client, options.seeds, options.classes)
        print(f"{client.get(f'/v1/jobs/{job}').json()['runs']['succeeded']:,} runs, {options.classes} classes")
        for page in PAGES:
            wall, cpu = [], time.process_time()
            for _ in range(_REPEATS):
                started = time.perf_counter()
                size = len(client.get(f"/v1/jobs/{job}/{page}").raise_for_status().content)
                wall.append(time.perf_counter() - started)
            cpu = (time.process_time() - cpu) / _REPEATS
            print(f"{page}: first {wall[0]:.2f} s, median {median(wall):.2f} s, CPU {cpu:.2f} s, {size / 1000:,.0f} kB")


if __name__ == "__main__":
    main()
