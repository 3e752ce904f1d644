"""Uploads that are sent again."""

from concurrent.futures import ThreadPoolExecutor

from tests.api.team import colleague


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
