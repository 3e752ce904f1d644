"""Colleagues and their datasets, on an API with no worker."""

from sqlalchemy import update

from core.specs.builtin import BUILTINS
from store import datasets, tokens, workers
from store.tables import Task


def do(client, step, *arguments):
    with client.app.state.backend.database.write() as session:
        return step(session, *arguments)


def colleague(client, name):
    return {"Authorization": f"Bearer {do(client, tokens.create, name)}"}


def set_tasks(client, which, **values):
    do(client, lambda session: session.execute(update(Task).where(which).values(values)))


def check_in(session, id, trains="cpu", lease=60, installed=workers.INSTALLED):
    environment = {"device": trains or "cpu", "versions": {}} | installed.model_dump()
    workers.check_in(session, id, lease, environment=environment, trains=trains)
    return workers.devices_to_serve(session, trains, installed)


def imported(client, owner):
    """The id of an upload that is described like `digits`, with some rows unlabelled. It has no files."""
    id = client.post("/v1/datasets", files={"file": ("a.csv", b"a\n1")}, headers=owner).json()["id"]
    summary = BUILTINS["digits"].summary
    layout = summary.layout.model_copy(update={"rows": summary.layout.rows + 10})
    do(client, datasets.publish, id, f"datasets/{id}/none", summary.model_copy(update={"layout": layout}))
    set_tasks(client, Task.id == id, state="succeeded")
    return id
