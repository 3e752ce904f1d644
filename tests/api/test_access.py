"""Who is calling: tokens, links, and browsers that are signed in."""

import re
import stat
from dataclasses import replace

import pytest
from fastapi.routing import iter_route_contexts
from fastapi.testclient import TestClient
from sqlalchemy import select

from api import auth
from api.app import create_app
from store import tokens
from store.tables import Token
from tests.api.team import colleague, do

OPEN = {"/healthz", "/readyz", "/docs", "/openapi.json", "/signin", "/static", "/static-offline-docs"}
ANONYMOUS = {"Authorization": ""}
OWN_PAGE = ANONYMOUS | {"Sec-Fetch-Site": "same-origin"}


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
    assert "dana" in [line.split("\t")[0] for line in fewlabel("token", "list").stdout.splitlines()]
    assert fewlabel("token", "revoke", "dana").returncode == 0
    assert service.get("/v1/jobs", headers=bearer).status_code == 401


def test_only_a_hash_is_stored_and_names_are_checked(client):
    secret = do(client, tokens.create, "ann")
    assert secret[3:] not in repr(do(client, lambda session: session.execute(select(Token.__table__)).all()))
    for name, reason in {"ann": "has a token", "Admin": "not 'admin'", "everyone": "not", "a b": "letters"}.items():
        with pytest.raises(Exception, match=reason):
            do(client, tokens.create, name)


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


def sign_in(client, token):
    """The headers of a browser that has signed in."""
    response = client.post("/signin", data={"token": token}, headers=OWN_PAGE, follow_redirects=False)
    client.cookies.clear()
    return OWN_PAGE | {"Cookie": f"fewlabel={response.cookies.get('fewlabel')}"}


def statuses(client, *browsers):
    return [client.get("/", headers=browser).status_code for browser in browsers]


def test_a_sign_in_ends_with_its_week_or_its_token(client, monkeypatch):
    token = do(client, tokens.create, "ann")
    ann, administrator = sign_in(client, token), sign_in(client, "secret")
    monkeypatch.setattr(auth, "SIGN_IN_SECONDS", -1)
    assert statuses(client, ann, administrator, sign_in(client, token)) == [200, 200, 401]
    assert ">ann<" in client.get("/", headers=ann).text
    monkeypatch.undo()

    do(client, tokens.revoke, "ann")
    do(client, tokens.create, "ann")
    assert statuses(client, ann, administrator, sign_in(client, token)) == [401, 200, 401]
    cookie, now = administrator["Cookie"].partition("=")[2], client.app.state.backend.credentials
    assert (now.cookie_holder(cookie), replace(now, admin_token="new").cookie_holder(cookie)) == ("admin", None)


@pytest.mark.parametrize("name", ["admin", "ann"])
def test_signing_out_ends_that_browsers_session_or_all_of_its_name(client, name):
    secrets = {"admin": "secret", "ann": do(client, tokens.create, "ann")}
    first, second, third = (sign_in(client, secrets[name]) for _ in range(3))
    other = sign_in(client, secrets["ann" if name == "admin" else "admin"])
    assert client.post("/signout", headers=first | {"Sec-Fetch-Site": "cross-site"}).status_code == 401
    assert "Sign in" in client.post("/signout", headers=first).text
    assert statuses(client, first, second, third, other) == [401, 200, 200, 200]
    client.post("/signout?everywhere=true", headers=second)
    assert statuses(client, second, third, other) == [401, 401, 200]


def test_a_link_works_once_and_outlives_neither_its_minutes_nor_its_server(client, monkeypatch):
    def follow(ticket, server=client):
        return server.get("/signin", params={"token": ticket}, headers=ANONYMOUS, follow_redirects=False).status_code

    backend = client.app.state.backend
    ticket, restarted = backend.credentials.ticket(), TestClient(create_app(backend.settings))
    assert client.get("/v1/jobs", headers={"Authorization": f"Bearer {ticket}"}).status_code == 401
    assert statuses(client, OWN_PAGE | {"Cookie": f"fewlabel={ticket}"}) == [401]
    assert "set-cookie" not in client.head("/signin", params={"token": ticket}, headers=ANONYMOUS).headers
    assert [follow(token) for token in ("secret", do(client, tokens.create, "ann"))] == [401, 401]
    assert [follow(ticket, restarted), follow(ticket), follow(ticket)] == [401, 303, 401]
    restarted.app.state.backend.database.engine.dispose()
    monkeypatch.setattr(auth, "TICKET_SECONDS", -1)
    assert follow(backend.credentials.ticket()) == 401
