"""Who may do what: tokens, owners, and browsers that are signed in."""

import re
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest
from fastapi.routing import iter_route_contexts
from sqlalchemy import select

from api.routes import jobs
from store import queue, tokens
from store.tables import Token
from tests.servers import eventually

OPEN = {"/healthz", "/readyz", "/docs", "/openapi.json", "/signin", "/static", "/static-offline-docs"}
ANONYMOUS = {"Authorization": ""}


def do(client, step, *arguments):
    with client.app.state.backend.database.write() as session:
        return step(session, *arguments)


def colleague(client, name):
    return {"Authorization": f"Bearer {do(client, tokens.create, name)}"}


def test_every_route_and_method_refuses_a_missing_or_wrong_token_without_reading_the_body(client):
    def unread():
        raise AssertionError("the body was read")
        yield

    revoked = colleague(client, "ann")["Authorization"]
    do(client, tokens.revoke, "ann")
    paths = {route.path for route in iter_route_contexts(client.app.routes)}
    assert paths > {"/", "/metrics", "/v1/datasets", "/v1/jobs/{id}/report"} | OPEN
    for path in paths - OPEN:
        for method in ("GET", "POST", "PUT", "DELETE", "OPTIONS"):
            for authorization in ("", revoked if method == "POST" else "Basic secret"):
                url, headers = re.sub(r"{.*?}", "x", path), {"Authorization": authorization}
                response = client.request(method, url, headers=headers, content=unread())
                assert (response.status_code, response.headers["www-authenticate"]) == (401, "Bearer"), path


def test_the_first_start_makes_a_token_that_only_its_user_can_read(service):
    assert stat.S_IMODE((service.deployment.home / "token").stat().st_mode) == 0o600


def test_a_token_made_at_the_command_line_works_until_it_is_revoked(service):
    fewlabel = service.deployment.command
    bearer = {"Authorization": f"Bearer {fewlabel('token', 'create', 'dana').stdout.strip()}"}
    assert service.get("/v1/jobs", headers=bearer).status_code == 200
    assert fewlabel("token", "list").stdout.startswith("dana\t")
    assert fewlabel("token", "revoke", "dana").returncode == 0
    assert service.get("/v1/jobs", headers=bearer).status_code == 401


def test_an_event_stream_ends_when_its_token_is_revoked(client, monkeypatch):
    ann, job = colleague(client, "ann"), client.post("/v1/jobs", json={"dataset": "digits"}).json()["id"]
    checks, identify = [], jobs.identify
    monkeypatch.setattr(jobs, "_RECHECK_SECONDS", 0)
    monkeypatch.setattr(jobs, "identify", lambda *arguments: checks.append(1) or identify(*arguments))
    with ThreadPoolExecutor() as thread:
        stream = thread.submit(client.get, f"/v1/jobs/{job}/events", headers=ann)
        try:
            eventually(lambda: len(checks) > 1, 30)
            do(client, tokens.revoke, "ann")
            assert '"state":"queued"' in stream.result(30).text
        finally:
            do(client, queue.cancel, job)


def test_only_a_hash_is_stored_and_names_are_checked(client):
    secret = do(client, tokens.create, "ann")
    assert secret[3:] not in repr(do(client, lambda session: session.execute(select(Token.__table__)).all()))
    for name, reason in {"ann": "has a token", "Admin": "not 'admin'", "a b": "letters"}.items():
        with pytest.raises(Exception, match=reason):
            do(client, tokens.create, name)


def test_everyone_reads_and_only_the_owner_or_the_administrator_changes(client):
    ann, bob = colleague(client, "ann"), colleague(client, "bob")
    job = client.post("/v1/jobs", json={"dataset": "digits"}, headers=ann).json()
    (task,) = do(client, queue.claim, "worker", 60)
    do(client, queue.fail, task, "internal_error", "no", "Traceback: here")
    dataset = client.post("/v1/datasets", files={"file": ("a.csv", b"a\n1")}, headers=ann).json()
    assert job["owner"] == dataset["owner"] == "ann"
    job, dataset = f"/v1/jobs/{job['id']}", f"/v1/datasets/{dataset['id']}"
    assert {client.get(path, headers=bob).status_code for path in (job, dataset, f"/v1/runs/{task.id}")} == {200}
    for method, path, body, allowed in [
        ("GET", f"/v1/runs/{task.id}/traceback", None, 200),
        ("POST", f"{job}/cancel", None, 202),
        ("POST", f"{job}/retry", None, 202),
        ("POST", f"{job}/seeds", {"seeds": [1]}, 202),
        ("POST", f"{dataset}/labels", {"labels": {"0": "a"}}, 409),
        ("DELETE", dataset, None, 204),
    ]:
        refused = client.request(method, path, json=body, headers=bob)
        assert (refused.status_code, "'ann'" in refused.json()["detail"]) == (403, True)
        assert client.request(method, path, json=body, headers=ann).status_code == allowed
    assert [client.delete(job, headers=headers).status_code for headers in (bob, {})] == [403, 204]


def test_a_cookie_serves_our_own_pages_and_no_other_site(client):
    ticket = client.app.state.backend.credentials.ticket()
    signed_in = client.get("/signin", params={"token": ticket}, headers=ANONYMOUS, follow_redirects=False)
    cookie = signed_in.headers["set-cookie"]
    assert "HttpOnly" in cookie and "SameSite=lax" in cookie and "secret" not in cookie
    for method, headers, status in [
        ("POST", {"Sec-Fetch-Site": "same-origin"}, 202),
        ("POST", {"Origin": "http://testserver"}, 202),
        ("POST", {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "document"}, 401),
        ("POST", {"Origin": "http://testserver:81"}, 401),
        ("POST", {"Origin": "null"}, 401),
        ("POST", {}, 401),
        ("GET", {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}, 200),
        ("GET", {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "image"}, 401),
    ]:
        response = client.request(method, "/v1/jobs", json={"dataset": "digits"}, headers=ANONYMOUS | headers)
        assert response.status_code == status, headers


def test_a_sign_in_cannot_be_altered_and_ends_with_its_week_or_its_token(client):
    credentials = client.app.state.backend.credentials

    def status(ticket):
        return client.get("/v1/jobs", headers=ANONYMOUS | {"Cookie": f"fewlabel={ticket}"}).status_code

    token = do(client, tokens.create, "ann")
    form = {"data": {"token": token}, "headers": {"Sec-Fetch-Site": "same-origin"}, "follow_redirects": False}
    ticket = client.post("/signin", **form).cookies["fewlabel"]
    assert [status(each) for each in (ticket, "admin" + ticket[3:], credentials.ticket("ann", 1))] == [200, 401, 401]
    do(client, tokens.revoke, "ann")
    do(client, tokens.create, "ann")
    assert status(ticket) == client.post("/signin", **form).status_code == 401
