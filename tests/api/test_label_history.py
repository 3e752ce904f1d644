"""How a row came to be labelled decides whether it may test, so that has to survive and be nobody else's to change."""

import gzip
import io
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest

from store import datasets, files, selections
from store.selections import Selected
from store.tables import Task
from tests.api.team import colleague, do, set_tasks
from tests.samples import blobs, relabelled

UNLABELLED = ("id,size\n" + "".join(f"r{row},{row**0.5:.2f}\n" for row in range(30))).encode()


def history(service, dataset):
    return {row["id"]: row["chosen"] for row in service.rows(f"/v1/datasets/{dataset}/labels", format="csv")}


def test_chosen_rows_stay_chosen_in_a_new_upload_by_export_sheet_or_json(service):
    first, *others = (service.upload("sizes.csv", UNLABELLED)["id"] for _ in range(4))
    selection = service.create("selections", json={"dataset": first, "budget": 10, "audit_share": 0.4})
    expected = {item["id"]: str(not item["audit"]).lower() for item in selection["items"]}
    assert sorted(expected.values()) == ["false"] * 4 + ["true"] * 6
    service.ok("POST", f"/v1/datasets/{first}/labels", json={"labels": dict.fromkeys(expected, "a")})
    sheet = service.read(f"/v1/selections/{selection['id']}", format="csv").content.replace(b",,", b",a,")
    posts = [
        {"content": service.read(f"/v1/datasets/{first}/labels", format="csv").content},
        {"files": {"file": ("sheet.csv", sheet)}},
        {
            "json": {
                "labels": dict.fromkeys(expected, "a"),
                "chosen": {id: flag == "true" for id, flag in expected.items()},
            }
        },
    ]
    for dataset, post in zip(others, posts, strict=True):
        service.ok("POST", f"/v1/datasets/{dataset}/labels", **post)
    assert [history(service, dataset) for dataset in (first, *others)] == [expected] * 4


@pytest.fixture
def stored(client):
    """The id of Ann's dataset of 120 rows, whose first 20 have no label."""
    id = client.post("/v1/datasets", files={"file": ("a.csv", b"a\n1")}, headers=colleague(client, "ann")).json()["id"]
    dataset = relabelled(blobs(), np.where(np.arange(120) < 20, -1, blobs().labels.y))
    dataset.save(client.app.state.backend.storage / files.of_dataset(id) / "files")
    do(client, datasets.publish, id, f"{files.of_dataset(id)}/files", dataset.summary())
    set_tasks(client, Task.id == id, state="succeeded")
    return id


def test_only_selections_made_with_the_right_to_label_count_and_a_wrong_flag_can_be_cleared(client, stored):
    def selection(who):
        id = client.post("/v1/selections", json={"dataset": stored, "budget": 1}, headers=who).json()["id"]
        do(client, selections.record, id, [Selected(row=row, id=str(row), audit=False) for row in range(20)])
        return id

    def post(row, who=None, chosen=None, **params):
        body = {"labels": {row: "ant"}, "chosen": {} if chosen is None else {row: chosen}}
        client.post(f"/v1/datasets/{stored}/labels", json=body, params=params, headers=who).raise_for_status()
        return client.get(f"/v1/datasets/{stored}/labels").json()["items"][int(row)]["chosen"]

    rita, member = colleague(client, "rita"), f"/v1/datasets/{stored}/members/rita"
    client.put(member, json={"role": "reader"})
    as_reader = selection(rita)
    assert [post("0"), post("1", selection=as_reader)] == [False, True]
    client.put(member, json={"role": "labeller"})
    assert [post("2"), post("3", rita)] == [False, True]
    as_labeller = selection(rita)
    client.delete(member)
    assert [post("4"), post("4"), post("4", chosen=False), post("5", chosen=False)] == [True, True, False, False]
    assert [client.delete(f"/v1/selections/{as_labeller}").status_code for _ in range(2)] == [204, 404]
    assert not post("6")


def test_posts_at_the_same_moment_all_count(client, stored):
    def post(row):
        return client.post(f"/v1/datasets/{stored}/labels", json={"labels": {str(row): "dog"}}).status_code

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(post, range(12))) == {200}
    dataset = client.get(f"/v1/datasets/{stored}").json()
    assert (dataset["label_version"], dataset["classes"]["dog"]) == (13, 12)
    assert client.get(f"/v1/datasets/{stored}/labels?format=csv&version=6").text.count("dog") == 5


def test_a_post_says_what_it_merged_and_what_it_took_for_no_label(client, stored):
    path = f"/v1/datasets/{stored}/labels"
    before = client.get(f"/v1/datasets/{stored}").json()["classes"]
    assert "unlabelled=NA" in client.post(path, content="id,label\n0,ANT\n1,NA\n2,bee\n").json()["detail"]
    changed = client.post(path, files={"file": "id,label\n0,ANT\n1,NA\n2,bee\n"}, data={"unlabelled": "NA"}).json()
    assert changed["classes"] == before | {"ant": before["ant"] + 1, "bee": before["bee"] + 1}
    assert "'no label': 'NA'" in changed["label_notes"][0] and "'ANT' as 'ant'" in changed["label_notes"][1]
    assert client.post(path, json={"labels": {"3": "nan", "4": "ant"}}).json()["labelled"] == 103


def test_a_label_file_may_come_in_any_format_of_table(client, stored):
    def lines(row):
        return f'{{"id": {row}, "label": "ушёл", "chosen": true}}\n{{"id": 19, "label": null, "chosen": null}}\n'

    path, workbook = f"/v1/datasets/{stored}/labels", io.BytesIO()
    pl.DataFrame({"id": [0], "label": ["ушёл"], "chosen": [True]}).write_excel(workbook)
    for post in (
        {"content": workbook.getvalue()},
        {"content": lines(1), "headers": {"Content-Type": "application/x-ndjson"}},
        {"files": {"file": gzip.compress(lines(2).encode())}},
        {"json": [{"id": "3", "label": "ушёл", "chosen": True}]},
        {"content": "id;label;chosen\r\n4.0;ушёл;TRUE\r\n".encode("cp1251"), "params": {"encoding": "cp1251"}},
    ):
        assert (response := client.post(path, **post)).status_code == 200, response.text
    labels = client.get(path, params={"limit": 6}).json()["items"]
    assert labels[:5] == [{"id": str(row), "label": "ушёл", "chosen": True} for row in range(5)]
    assert labels[5]["id"] == "20"
    assert "is not an encoding" in client.post(path, content="0,a", params={"encoding": "klingon"}).text
    assert "another spelling" in client.post(path, json={"labels": {"5": "ant", "5.0": "bee"}}).text
