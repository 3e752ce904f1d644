"""Uploads that are sent again, or meet a full disk."""

from concurrent.futures import ThreadPoolExecutor

from fastapi.testclient import TestClient
from sqlalchemy import event

from api.app import create_app
from store import queue
from store.settings import Settings
from tests.api.team import colleague, do


def test_an_upload_repeated_with_its_idempotency_key_makes_one_dataset(client):
    def upload(content=b"a\n1", headers=None, **options):
        headers = {"Idempotency-Key": "once"} | (headers or {})
        return client.post("/v1/datasets", files={"file": ("a.csv", content)}, data=options, headers=headers)

    with ThreadPoolExecutor(4) as clients:
        (id,) = set(clients.map(lambda _: upload().json()["id"], range(8)))
    assert [each["id"] for each in client.get("/v1/datasets").json()["items"] if each["owner"]] == [id]
    assert client.app.state.backend.storage.path(f"datasets/{id}/{id}/upload").read_bytes() == b"a\n1"
    assert [each.status_code for each in (upload(b"a\n2"), upload(label_column="a"), upload(name="b"))] == [409] * 3
    assert upload(headers=colleague(client, "ann")).json()["id"] != id


def test_an_import_can_be_retried_only_if_its_file_was_not_at_fault(client):
    id = client.post("/v1/datasets", files={"file": ("a.csv", b"a\n1")}).json()["id"]
    for code, status, state in (("lost", 202, "queued"), ("bad_data", 409, "failed")):
        (task,) = do(client, queue.claim, "worker", 60)
        do(client, queue.fail, task, code, "No.")
        assert client.post(f"/v1/datasets/{id}/retry").status_code == status
        assert client.get(f"/v1/datasets/{id}").json()["state"] == state


def test_a_full_database_is_answered_as_full(tmp_path):
    app = create_app(Settings(home=tmp_path, token="secret"))
    engine = app.state.backend.database.engine
    event.listen(engine, "checkout", lambda connection, *_: connection.execute("PRAGMA max_page_count = 1"))
    spec = {"dataset": "iris", "seeds": list(range(100))}
    response = TestClient(app).post("/v1/jobs", json=spec, headers={"Authorization": "Bearer secret"})
    assert (response.status_code, "disk is full" in response.json()["detail"]) == (503, True)
