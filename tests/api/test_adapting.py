"""From noticing a new domain to adapting to it, on `fewlabel serve`."""

import io

import numpy as np
import pytest

from tests.samples import blobs


def upload(service, dataset, shift=0.0, labelled=True):
    file = io.BytesIO()
    np.savez(file, x=dataset.inputs.values + shift, y=dataset.labels.y if labelled else np.full(len(dataset), -1))
    return service.upload("blobs.npz", file.getvalue())["id"]


@pytest.fixture(scope="module")
def source(service):
    return upload(service, blobs((100, 100, 100)))


def test_a_prediction_says_how_far_its_data_is_from_the_training_data(service, source):
    run = service.train(dataset=source, method="supervised", split={"policy": "holdout"})[1]["model"]
    near, far = (
        service.create("predictions", json={"run": run, "dataset": upload(service, blobs(seed=1), shift, False)})
        for shift in (0, 3)
    )
    assert (near["proxy_a_distance"] < 0.3, near["notes"]) == (True, [])
    assert far["proxy_a_distance"] > 1.8
    assert "'dann'" in far["notes"][0]


def test_a_job_adapts_to_an_unlabelled_target_and_keeps_its_version(service, source):
    truth = blobs(seed=1)
    target = upload(service, truth, shift=1, labelled=False)
    spec = {"dataset": source, "method": "dann", "target": target, "epochs": 8, "reverse_validation": True}
    job, results = service.train(**spec)
    service.ok("POST", f"/v1/datasets/{target}/labels", json={"labels": {"0": "1"}})

    (cell,), run = results["cells"], service.read(f"/v1/runs/{results['model']}")
    assert (run["metrics"]["accuracy"], cell["accuracy"]["mean"], run["spec"]["target_label_version"]) == (
        None,
        None,
        1,
    )
    for name in ("source_accuracy", "proxy_a_distance_before", "proxy_a_distance_after", "reverse_validation_accuracy"):
        assert cell[name]["mean"] == run["metrics"][name] > 0
    assert "source_accuracy" in run["notes"][0]
    assert run["metrics"]["predicted_class_shares"] == pytest.approx(dict.fromkeys("012", 1 / 3))
    assert service.read(f"/v1/jobs/{job}/clusters")["items"] == []
    rows = service.rows(f"/v1/runs/{run['id']}/predictions")
    assert [(row["label"], row["role"], int(row["predicted"])) for row in rows] == [
        ("", "unlabelled", label) for label in truth.labels.y
    ]
    assert service.create("predictions", json={"run": run["id"], "dataset": target})["proxy_a_distance"] < 0.2

    refused = service.delete(f"/v1/datasets/{target}")
    assert (refused.status_code, job in refused.text) == (409, True)
    service.ok("DELETE", f"/v1/jobs/{job}")
    service.ok("DELETE", f"/v1/datasets/{target}")


def test_a_refit_reports_the_figures_that_need_no_labels(service, source):
    target = upload(service, blobs(seed=1), shift=1)
    _, results = service.train(dataset=source, method="dann", target=target, epochs=4, split={"folds": 2})
    refit = service.read(f"/v1/runs/{results['model']}")
    assert (refit["kind"], refit["metrics"]["accuracy"]) == ("refit", None)
    assert refit["metrics"]["source_accuracy"] > 0.9


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"target": "digits"}, "target: it holds images, and the source is a table"),
        ({"target": "wine"}, "target: the columns differ"),
        ({"target": "nowhere"}, "target: there is no dataset 'nowhere'"),
        ({"target": "wine", "target_label_version": 2}, "target_label_version: must be"),
        ({}, "target: Field required"),
    ],
)
def test_a_target_that_cannot_work_is_refused_before_it_is_queued(service, fields, words):
    response = service.post("/v1/jobs", json={"dataset": "iris", "method": "dann"} | fields)
    assert (response.status_code, words in response.json()["detail"]) == (422, True), response.text
