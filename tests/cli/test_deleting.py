import io
import sys

import pytest


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.parametrize(("typed", "options", "left"), [("\n", [], 200), ("y\n", [], 404), ("", ["--yes"], 404)])
def test_delete_asks_on_a_terminal(command_line, idle, monkeypatch, typed, options, left):
    job = idle.ok("POST", "/v1/jobs", json={"dataset": "iris", "name": "flowers"})["id"]
    monkeypatch.setattr(sys, "stdin", Terminal(typed))
    done = command_line(idle.deployment)("delete", job, *options, code=int(left == 200))
    assert ("Delete the job 'flowers' for good" in done.err) == (not options)
    assert idle.get(f"/v1/jobs/{job}").status_code == left


def test_a_selection_and_a_prediction_are_deleted_by_their_ids(fewlabel, service):
    rows = "".join(f"{row**0.5:.2f},{'ab'[row > 9] if row % 2 else ''}\n" for row in range(20))
    dataset = service.upload("sizes.csv", f"size,label\n{rows}".encode())["id"]
    run = service.train(dataset=dataset, method="supervised", split={"policy": "none"})[1]["model"]
    for kind, spec in (("selections", {"budget": 2}), ("predictions", {"run": run})):
        id = service.create(kind, json={"dataset": dataset} | spec)["id"]
        assert fewlabel("delete", id, "--json").json == {"deleted": id}
        assert service.get(f"/v1/{kind}/{id}").status_code == 404
