import io
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from core import fold
from core.data.builtin import load_builtin
from core.data.dataset import Dataset
from core.data.folder import Folder
from core.data.predictions import ROLES
from core.errors import BadData, Failure
from core.features import encoder
from core.features.cache import CachedDataset
from core.model import Model
from core.monitor import Monitor
from core.specs.base import plugins
from core.specs.builtin import BUILTINS
from core.validation import clusters
from tests.samples import blobs, digits, run


@pytest.mark.parametrize("name", ["digits", "iris", "wine"])
def test_the_api_describes_a_bundled_dataset_as_it_loads(name):
    assert load_builtin(name, Path()).summary() == BUILTINS[name].summary


def test_a_second_run_computes_no_features_and_no_clusters(tmp_path, monkeypatch):
    fields = {"method": "supervised", "split": {"policy": "coverage"}}
    fresh = run(digits(), seed=1, **fields)
    run(digits(), seed=0, cache=Folder(tmp_path), **fields)
    monkeypatch.delattr(encoder, "resolve_name")
    monkeypatch.delattr(clusters, "fit_kmeans")
    assert run(digits(), seed=1, cache=Folder(tmp_path), **fields).report.evaluation == fresh.report.evaluation


def test_what_a_run_leaves_in_the_cache_does_not_show_how_many_threads_it_had(tmp_path):
    # Wide enough for products to be shared out among threads.
    x = np.random.default_rng(0).normal(size=(600, 300))
    dataset, caches = Dataset.from_arrays(x, np.arange(600) % 2), []
    for threads in (1, 2):
        folder = tmp_path / str(threads)
        with threadpool_limits(threads, "blas"):
            run(dataset, cache=Folder(folder), method="supervised", split={"policy": "coverage"}, labels={"budget": 9})
        caches.append({file.name: file.read_bytes() for file in folder.iterdir()})
    assert caches[0] and caches[0] == caches[1]


def test_stratified_labels_are_equal_per_class_as_far_as_the_classes_allow():
    dataset = blobs((50, 50, 4))
    outcome = run(dataset, method="supervised", split={"policy": "none"}, labels={"policy": "stratified", "budget": 30})
    assert np.bincount(dataset.labels.y[outcome.predictions.roles == ROLES.index("labelled")]).tolist() == [13, 13, 4]


def test_the_baseline_is_logistic_regression_on_the_same_labels():
    fields = {"split": {"policy": "holdout"}, "labels": {"policy": "random", "budget": 30}, "features": "hog"}
    logistic = run(digits(), method="supervised", **fields).report.evaluation.classes
    other = run(digits(), method="m2", epochs=1, **fields).report.evaluation.classes
    assert [each.baseline_correct for each in other] == [each.correct for each in logistic]
    assert [each.correct for each in other] != [each.correct for each in logistic]


def test_labels_of_one_class_are_refused_with_a_cure():
    dataset = blobs()
    with pytest.raises(BadData, match="fewer than two classes"):
        run(replace(dataset, in_test=dataset.labels.y > 0))


def test_a_given_split_that_divides_a_group_gets_a_note():
    monitor = Monitor()
    run(blobs(groups=np.arange(120) // 2, in_test=np.arange(120) > 100), monitor=monitor, method="supervised")
    assert any("1 test rows share a group" in note for note in monitor.notes)


def test_a_model_is_json_and_safetensors_and_a_damaged_one_is_refused():
    file = run(blobs(), method="supervised", split={"policy": "none"}).model_file
    assert zipfile.ZipFile(io.BytesIO(file)).namelist() == ["model.json", "weights.safetensors"]
    for damaged in (b"", file[:-40], file.replace(b"classes", b"clashes")):
        with pytest.raises(BadData, match="not a whole fewlabel model"):
            Model.from_bytes(damaged)


@pytest.mark.parametrize("row", [[1.0], [3.0, -2.0, 0.0], [0.5, 0.5, 0.5]], ids=str)
def test_scores_that_are_no_probabilities_fail_the_run(row, monkeypatch):
    monkeypatch.setattr("core.methods.sssvad.model.predict", lambda weights, spec, x, _: np.tile(row, (len(x), 1)))
    with pytest.raises(Failure, match="'sssvad' must give each row a score per class"):
        run(blobs(), method="sssvad", split={"policy": "holdout"})


def test_a_model_of_another_version_of_its_method_says_so():
    model = Model.from_bytes(run(blobs(), method="sssvad", split={"policy": "holdout"}).model_file)
    with pytest.raises(Failure, match=r"another version of the method 'sssvad'.*iterations"):
        Model.from_bytes(replace(model, spec=model.spec.replace(iterations=0)).to_bytes())


def test_a_plug_in_that_fails_to_import_is_left_out(tmp_path, monkeypatch, caplog):
    (tmp_path / "broken-1.dist-info").mkdir()
    (tmp_path / "broken-1.dist-info/entry_points.txt").write_text("[fewlabel.methods]\nbroken = nowhere:METHOD\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert plugins("fewlabel.methods") == []
    assert "nowhere:METHOD is left out" in caplog.text


def test_what_another_version_cached_is_computed_again(tmp_path):
    def cached(value, **version):
        return CachedDataset.over(blobs(), Folder(tmp_path)).cached("baseline", lambda: np.array([value]), **version)[0]

    assert [cached(1, version="0.0.1"), cached(2), cached(3)] == [1, 2, 2]


def test_logistic_regression_is_its_own_baseline_and_is_fitted_once(monkeypatch):
    monkeypatch.delattr(fold, "fit_logistic")
    classes = run(digits(), method="supervised", split={"policy": "holdout"}).report.evaluation.classes
    assert [each.baseline_correct for each in classes] == [each.correct for each in classes]


@pytest.mark.parametrize(("excluded", "named"), [([], []), ([1, 9], ["1 ('ant'), 9 ('cat')"])])
def test_clusters_that_are_tested_but_never_trained_on_are_named(excluded, named):
    monitor = Monitor()
    run(blobs((48, 48, 48), seed=1), monitor=monitor, method="supervised", split={"exclude_train": excluded})
    assert [note.partition(": ")[2].partition(".")[0] for note in monitor.notes] == named
