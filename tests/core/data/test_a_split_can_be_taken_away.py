import csv
from collections import Counter

import numpy as np

from core.arrays import digest
from core.data.prediction_table import split_csv
from core.data.predictions import Predictions
from tests.samples import blobs, relabelled, run


def table(dataset, file):
    return list(csv.DictReader(b"".join(split_csv(dataset, Predictions.load(file))).decode().splitlines()))


def test_the_csv_rebuilds_the_very_split_and_clusters_of_a_bootstrap(tmp_path):
    dataset = relabelled(blobs(), np.where(np.arange(120) < 10, -1, blobs().labels.y))
    outcome = run(dataset, method="supervised", split={"policy": "bootstrap"})
    outcome.predictions.save(tmp_path / "run.npz")
    rows = table(dataset, tmp_path / "run.npz")

    pool = [int(row["id"]) for row in rows for _ in range(int(row["repeats"]))]
    test = [row for row in rows if row["side"] == "test"]
    assert digest(pool, [-1], [int(row["id"]) for row in test]) == outcome.report.split_hash
    tested = {(each.label, str(each.cluster)): each.test_size for each in outcome.report.evaluation.clusters}
    assert Counter((row["label"], row["cluster"]) for row in test) == Counter(tested)
    assert rows[0] == {"id": "0", "label": "", "cluster": "", "side": "train", "role": "unlabelled", "repeats": "1"}


def test_predictions_of_an_earlier_version_give_sides_and_blank_clusters(tmp_path):
    np.savez(tmp_path / "old.npz", classes=["ant", "bee"], scores=np.eye(2), roles=np.array([0, 2], np.int8))
    rows = table(blobs((1, 1)), tmp_path / "old.npz")
    assert [(row["side"], row["cluster"], row["repeats"]) for row in rows] == [("train", "", ""), ("test", "", "")]
