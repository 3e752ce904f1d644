"""Who may do what. Ann owns a dataset; Rita may read it, Lara may label it, and Sam is a stranger."""

from concurrent.futures import ThreadPoolExecutor
from importlib.resources import files
from types import SimpleNamespace

import pytest
from alembic import command
from alembic.config import Config
from fastapi.routing import iter_route_contexts
from sqlalchemy import insert, select

from api import auth, permissions
from api.routes import jobs
from store import queue, tokens
from store.access import may_label
from store.database import Database
from store.lookup import find
from store.migrate import migrate
from store.tables import DatasetRow, Task
from tests.api.team import check_in, colleague, do, imported, set_tasks
from tests.servers import eventually

# The least that each route needs. Deletions come last, each after what depends on it.
RIGHTS = {
    "GET /v1/datasets/{id}": "reader",
    "GET /v1/datasets/{id}/items": "reader",
    "GET /v1/datasets/{id}/items/{item:path}/image": "reader",
    "GET /v1/datasets/{id}/labels": "reader",
    "POST /v1/datasets/{id}/labels": "labeller",
    "POST /v1/datasets/{id}/retry": "owner",
    "GET /v1/datasets/{id}/members": "reader",
    "PUT /v1/datasets/{id}/members/{name}": "owner",
    "DELETE /v1/datasets/{id}/members/{name}": "owner",
    "GET /v1/jobs/{id}": "reader",
    "GET /v1/jobs/{id}/clusters": "reader",
    "GET /v1/jobs/{id}/events": "reader",
    "GET /v1/jobs/{id}/report": "reader",
    "GET /v1/jobs/{id}/results": "reader",
    "GET /v1/jobs/{id}/runs": "reader",
    "GET /v1/runs/{id}": "reader",
    "GET /v1/runs/{id}/clusters": "reader",
    "GET /v1/runs/{id}/history": "reader",
    "GET /v1/runs/{id}/model": "reader",
    "GET /v1/runs/{id}/predictions": "reader",
    "GET /v1/runs/{id}/split": "reader",
    "GET /v1/runs/{id}/traceback": "owner",
    "GET /v1/selections/{id}": "reader",
    "GET /v1/selections/{id}/page": "reader",
    "GET /v1/predictions/{id}": "reader",
    "GET /v1/predictions/{id}/rows": "reader",
    "POST /v1/jobs/{id}/cancel": "owner",
    "POST /v1/jobs/{id}/retry": "owner",
    "POST /v1/jobs/{id}/seeds": "owner",
    "POST /v1/predictions/{id}/cancel": "owner",
    "DELETE /v1/predictions/{id}": "owner",
    "DELETE /v1/selections/{id}": "owner",
    "DELETE /v1/jobs/{id}": "owner",
    "DELETE /v1/datasets/{id}": "owner",
}
LISTS = {
    "/": "jobs",
    "/v1/jobs": "jobs",
    "/v1/datasets": "datasets",
    "/v1/predictions": "predictions",
    "/v1/workers": "selections",
}
WITH_IDS_IN_THE_BODY = {"POST /v1/jobs", "POST /v1/selections", "POST /v1/predictions"}
on_one_database = pytest.mark.parametrize("settings_on_each_database", ["sqlite"], indirect=True)
ABOUT_NOTHING_STORED = {
    "POST /v1/datasets",
    "GET /v1/catalog",
    "GET /metrics",
    "POST /signout",
    "GET /docs/oauth2-redirect",
}


@pytest.fixture
def team(client):
    team = SimpleNamespace(**{name: colleague(client, name) for name in ("ann", "rita", "lara", "sam", "zoe")})

    def post(kind, who=team.ann, **body):
        response = client.post(f"/v1/{kind}", json=body, headers=who)
        assert response.status_code == 202, response.text
        return response.json()["id"]

    def share(dataset, name, role="reader"):
        path = f"/v1/datasets/{dataset}/members/{name}"
        response = client.put(path, json={"role": role}) if role else client.delete(path)
        assert response.is_success, response.text

    def seen_by(path):
        names = ("ann", "rita", "lara", "sam")
        return {name for name in names if client.get(path, headers=vars(team)[name]).status_code != 404}

    team.post, team.share, team.seen_by, team.dataset = post, share, seen_by, imported(client, team.ann)
    share(team.dataset, "rita")
    share(team.dataset, "lara", "labeller")
    team.job = post("jobs", dataset=team.dataset, seeds=[0, 1])
    team.run = client.get(f"/v1/jobs/{team.job}/runs").json()["items"][0]["id"]
    set_tasks(client, Task.id == team.run, state="succeeded")
    team.ids = {
        "datasets": team.dataset,
        "jobs": team.job,
        "runs": team.run,
        "selections": post("selections", dataset=team.dataset, budget=2),
        "predictions": post("predictions", dataset=team.dataset, run=team.run),
    }
    return team


def test_every_route_gives_a_stranger_a_reader_and_a_labeller_their_due_and_no_more(client, team):
    routes = [route for route in iter_route_contexts(client.app.routes) if not auth.is_open(f"{route.path}")]
    covered = RIGHTS.keys() | {f"GET {path}" for path in LISTS} | WITH_IDS_IN_THE_BODY | ABOUT_NOTHING_STORED
    assert {f"{method} {route.path}" for route in routes for method in route.methods or ()} == covered

    set_tasks(client, Task.job_id == team.job, state="cancelled")  # So that its event stream ends.
    for route, right in RIGHTS.items():
        method, path = route.replace("{item:path}", "0").split()
        id, body = team.ids[path.split("/")[2]], {"role": "reader"} if method == "PUT" else {}

        def ask(who, id=id, method=method, path=path, body=body):
            return client.request(method, path.format(id=id, name="zoe"), json=body, headers=who)

        hidden, missing = ask(team.sam), ask(team.sam, "no_such_id")
        assert (hidden.status_code, hidden.text.replace(id, "no_such_id")) == (404, missing.text), route
        if method == "GET" and "events" not in path:
            assert ask(team.rita, method="HEAD").status_code == ask(team.rita).status_code, route
        for who, rights in ((team.rita, ["reader"]), (team.lara, ["reader", "labeller"]), (team.ann, [right])):
            response = ask(who)
            assert response.status_code in ((200, 202, 204, 409, 422) if right in rights else (403,)), route
            assert response.headers["cache-control"] == "no-store"


@on_one_database
def test_a_route_that_nobody_thought_of_is_the_administrators_alone(client):
    for path in ("/v1/models", "/v1/models/{id}", "/v1/jobs/all/{other}/x"):
        client.app.get(path)(lambda: "secret")
        sam = colleague(client, f"sam{len(path)}")
        assert [client.get(path, headers=who).status_code for who in (sam, {})] == [403, 200]


def test_lists_and_the_front_page_hold_only_what_the_caller_may_see(client, team):
    set_tasks(client, Task.id == team.ids["selections"], state="running", worker="w")
    do(client, check_in, "w")
    public = team.post("jobs", dataset="iris")
    for path, kind in LISTS.items():
        assert team.ids[kind] in client.get(path, headers=team.rita).text
        shown = client.get(path, headers=team.sam).raise_for_status().text
        assert [id for id in team.ids.values() if id in shown] == []
    assert [job["id"] for job in client.get("/v1/jobs?limit=1", headers=team.sam).json()["items"]] == [public]
    assert client.get("/v1/workers", headers=team.sam).json()["items"][0]["busy"]


@on_one_database
def test_a_private_id_in_a_body_is_answered_like_one_that_does_not_exist(client, team):
    own = imported(client, team.sam)
    team.share(own, "lara", "labeller")

    def requests(dataset, run):
        return [
            ("jobs", {"dataset": dataset}),
            ("jobs", {"dataset": dataset, "label_version": 9}),
            ("jobs?dry_run=true", {"dataset": dataset}),
            ("jobs", {"dataset": own, "method": "dann", "target": dataset}),
            ("jobs", {"dataset": own, "grid": {"dataset": [own, dataset]}}),
            ("jobs", {"dataset": own, "method": "dann", "target": "usps", "grid": [{"target": [dataset]}]}),
            ("selections", {"dataset": dataset, "budget": 1}),
            ("selections", {"dataset": own, "budget": 1, "run": run}),
            ("predictions", {"dataset": dataset, "run": run}),
            ("predictions", {"dataset": own, "run": run}),
        ]

    for (path, body), (_, absent) in zip(requests(team.dataset, team.run), requests("ds_0", "run_0"), strict=True):
        hidden, missing = (client.post(f"/v1/{path}", json=each, headers=team.sam) for each in (body, absent))
        text = hidden.text.replace(team.dataset, "ds_0").replace(team.run, "run_0")
        assert (hidden.status_code, text) == (422, missing.text), body
        assert client.post(f"/v1/{path}", json=body, headers=team.lara).is_success == ("label_version" not in body)


def test_what_is_made_from_two_datasets_needs_the_right_to_read_both(client, team):
    ritas = imported(client, team.rita)
    team.share(ritas, "sam")
    adapted = team.post("jobs", team.rita, dataset=ritas, method="dann", target=team.dataset)
    grid = team.post("jobs", team.rita, dataset=ritas, grid={"dataset": [ritas, team.dataset]})
    run = client.get(f"/v1/jobs/{grid}/runs").json()["items"][0]["id"]
    guided = team.post("selections", team.rita, dataset=ritas, budget=1, run=team.run)
    for path in (f"jobs/{adapted}", f"jobs/{grid}", f"runs/{run}", f"selections/{guided}"):
        assert team.seen_by(f"/v1/{path}") == {"rita"}

    on_builtin = f"/v1/predictions/{team.post('predictions', dataset='digits', run=team.run)}"
    assert team.seen_by(on_builtin) == {"ann", "rita", "lara"}
    client.delete(f"/v1/jobs/{team.job}")
    assert team.seen_by(on_builtin) == {"ann"}
    assert team.seen_by(f"/v1/selections/{guided}") == {"rita", "sam"}


def test_a_datasets_owner_may_clear_away_a_members_prediction_but_not_their_job(client, team):
    prediction = f"/v1/predictions/{team.post('predictions', team.rita, dataset=team.dataset, run=team.run)}"
    job = f"/v1/jobs/{team.post('jobs', team.rita, dataset=team.dataset)}"
    assert [client.delete(prediction, headers=who).status_code for who in (team.lara, team.ann)] == [403, 204]
    assert [client.delete(job, headers=who).status_code for who in (team.ann, team.rita)] == [403, 204]


def test_everyone_stands_for_all_tokens_and_the_larger_role_counts(client, team):
    path = f"/v1/datasets/{team.dataset}"
    team.share(team.dataset, "everyone")
    team.share(team.dataset, "everyone", "labeller")
    members = client.get(f"{path}/members", headers=team.sam).json()["items"]
    assert {each["name"]: each["role"] for each in members} == {
        "everyone": "labeller",
        "lara": "labeller",
        "rita": "reader",
    }
    assert client.post(f"{path}/labels", json={}, headers=team.rita).status_code == 422
    team.share(team.dataset, "everyone", None)
    assert team.seen_by(path) == {"ann", "rita", "lara"}
    for where, status in {
        f"{path}/members/ritta": 404,
        f"{path}/members/ann": 409,
        "/v1/datasets/iris/members/sam": 409,
    }.items():
        assert client.put(where, json={"role": "reader"}).status_code == status


def test_a_members_jobs_go_with_a_dataset_only_once_it_is_unshared_and_only_if_asked(client, team):
    client.delete(f"/v1/jobs/{team.job}")
    path, ritas = f"/v1/datasets/{team.dataset}", imported(client, team.rita)
    plain = team.post("jobs", team.rita, dataset=team.dataset)
    secret = team.post("jobs", team.rita, dataset=ritas, method="dann", target=team.dataset)
    unrelated = team.post("jobs", team.rita, dataset=ritas)
    short = [team.post("selections", team.rita, dataset=each, budget=1) for each in (team.dataset, ritas)]
    refused = client.delete(f"{path}?former_jobs=true", headers=team.ann)
    assert refused.status_code == 409 and secret not in refused.text
    assert all(part in refused.text for part in (plain, "1 that you cannot see", "'rita'", "stop sharing"))

    team.share(team.dataset, "rita", None)
    assert team.seen_by(f"/v1/jobs/{plain}") == {"ann", "lara"}
    states = {job["id"]: job["state"] for job in client.get("/v1/jobs").json()["items"]}
    assert states == {plain: "cancelled", secret: "cancelled", unrelated: "queued"}
    assert [client.get(f"/v1/selections/{id}").json()["state"] for id in short] == ["cancelled", "queued"]
    refused = client.delete(path, headers=team.ann)
    assert refused.status_code == 409 and secret not in refused.text
    assert all(part in refused.text for part in (plain, "1 that you cannot see", "'rita'", "former_jobs"))
    assert client.delete(f"{path}?former_jobs=true", headers=team.ann).status_code == 204
    assert [job["id"] for job in client.get("/v1/jobs").json()["items"]] == [unrelated]
    assert client.get(f"/v1/datasets/{ritas}").status_code == 200


@pytest.mark.parametrize("ending", ["unshared", "revoked"])
@on_one_database
def test_one_who_waits_learns_nothing_after_losing_the_right_and_others_wait_on(client, team, ending, monkeypatch):
    checks, check = [], permissions._check

    async def counted(*arguments):
        await check(*arguments)
        checks.append(1)

    monkeypatch.setattr(permissions, "_check", counted)
    job = f"/v1/jobs/{team.job}"
    # One event loop, so that all share the watcher's topic, which Rita opens.
    with client, ThreadPoolExecutor() as threads:
        try:
            stream = threads.submit(client.get, f"{job}/events", headers=team.rita)
            eventually(lambda: client.app.state.backend.watcher._topics, 30)
            checks.clear()
            polls = [threads.submit(client.get, f"{job}?wait=60", headers=who) for who in (team.rita, team.lara)]
            eventually(lambda: len(checks) >= 2, 30)
            team.share(team.dataset, "rita", None) if ending == "unshared" else do(client, tokens.revoke, "rita")
        finally:
            do(client, queue.cancel, team.job)
        assert [poll.result(30).status_code for poll in polls] == [404 if ending == "unshared" else 401, 200]
        assert '"state":"running"' in stream.result(30).text and '"state":"cancelled"' not in stream.result().text


@on_one_database
def test_an_idle_event_stream_ends_when_its_sharing_does(client, team, monkeypatch):
    monkeypatch.setattr(jobs, "_RECHECK_SECONDS", 0)
    with ThreadPoolExecutor() as thread:
        stream = thread.submit(client.get, f"/v1/jobs/{team.job}/events", headers=team.rita)
        try:
            eventually(lambda: client.app.state.backend.watcher._topics, 30)
            team.share(team.dataset, "rita", None)
            assert '"state":"running"' in stream.result(30).text
        finally:
            do(client, queue.cancel, team.job)


def test_an_upgrade_leaves_earlier_datasets_readable_by_everyone(settings_on_each_database):
    database = Database(settings_on_each_database.database_url)
    with database.write() as session:
        config = Config(attributes={"connection": session.connection()})
        config.set_main_option("script_location", str(files("migrations")))
        command.upgrade(config, "0002")
        session.execute(insert(DatasetRow).values(id="ds_old", name="old", owner="ann"))
        for owner in ("admin", "ann", "sam"):
            session.execute(insert(Task).values(id=owner, kind="selection", owner=owner, dataset_id="ds_old"))
    migrate(database)
    with database.seen_by("sam").read() as session:
        assert find(session, DatasetRow, "ds_old", "dataset").owner == "ann"
        assert [may_label(session, "ds_old", name) for name in ("sam", "ann")] == [False, True]
        assert set(session.scalars(select(Task.owner).where(Task.by_labeller))) == {"admin", "ann"}
    database.engine.dispose()
