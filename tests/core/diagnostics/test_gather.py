import base64
import io

import numpy as np
import pytest
from PIL import Image

from core.data.dataset import Dataset
from core.data.folder import Folder
from core.diagnostics import gather
from core.monitor import Monitor
from core.specs.diagnostics import Diagnostics
from tests.samples import adapt, blobs, digits, relabelled, run

FIELDS = {"method": "supervised", "split": {"policy": "holdout"}}


def test_a_tables_diagnostics_are_computed_once_and_survive_json(tmp_path, monkeypatch):
    first = run(blobs(), cache=Folder(tmp_path), **FIELDS).diagnostics
    assert (first.pca.chosen, first.kmeans.chosen, len(first.contrasts)) == (6, 4, 12)
    assert Diagnostics.model_validate_json(first.model_dump_json()) == first
    monkeypatch.delattr(gather, "contrasts")
    assert run(blobs(), seed=1, cache=Folder(tmp_path), **FIELDS).diagnostics == first


def test_a_part_that_fails_costs_neither_the_run_nor_the_other_part(monkeypatch):
    whole, monitor = run(blobs(), **FIELDS), Monitor()
    monkeypatch.setattr("core.methods.Method.diagnose", lambda *_: 1 / 0)
    partial = run(blobs(), monitor=monitor, **FIELDS)
    assert (partial.report.evaluation, partial.diagnostics) == (whole.report.evaluation, whole.diagnostics)
    assert monitor.notes == ["The report lacks its pictures of the model. No figure is affected."]


def test_m2_draws_each_class_as_its_rows_look():
    y = np.arange(200) % 2
    images = np.zeros((200, 6, 4, 3), np.uint8)
    images[y == 0, :3, :, 0] = images[y == 1, 3:, :, 2] = 255
    dataset = Dataset.from_arrays(images, y, ["red top", "blue base"])
    samples = run(dataset, method="m2", epochs=60, split={"policy": "none"}, clusters={"features": "pixels"})
    for drawn in samples.diagnostics.samples:
        strip = np.array(Image.open(io.BytesIO(base64.b64decode(drawn.png))))
        real = images[int(drawn.label == "blue base")]
        assert np.abs(strip - np.tile(real, (1, 8, 1)).astype(float)).mean() < 30
    assert [each.label for each in samples.diagnostics.samples] == ["blue base", "red top"]


def test_m2_draws_nothing_of_a_table():
    monitor = Monitor()
    assert run(blobs(), monitor=monitor, method="m2", epochs=1, split={"policy": "none"}).diagnostics.samples == []
    assert not any("pictures" in note for note in monitor.notes)


def test_dann_shows_the_same_rows_of_both_domains_before_and_after():
    source, target = digits(400), digits(150)
    diagnostics = adapt(source, relabelled(target, np.full(150, -1)), epochs=2, on_collapse="note").diagnostics
    before, after = diagnostics.domains.before, diagnostics.domains.after
    assert [(len(each.source), len(each.target)) for each in (before, after)] == [(300, 150)] * 2
    assert np.abs(after.source + after.target).max() == pytest.approx(1)
    assert before != after
    assert diagnostics.pca is None
