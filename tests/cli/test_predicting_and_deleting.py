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


def test_a_model_of_exact_labels_reads_new_data_the_same_way_here_and_on_the_server(fewlabel, service, tmp_path):
    for name, start in (("old", 0), ("new", 50)):
        rows = (f"{(row + start) * 1.01 + 300 * (row % 2):.2f},{('AA', 'Aa')[row % 2]}\n" for row in range(40))
        (tmp_path / f"{name}.csv").write_text("size,label\n" + "".join(rows))
    dataset = service.upload("old.csv", (tmp_path / "old.csv").read_bytes(), exact_labels="true")["id"]
    run = service.train(dataset=dataset, method="supervised", split={"policy": "none"})[1]["model"]
    (tmp_path / "model.zip").write_bytes(service.read(f"/v1/runs/{run}/model").content)
    for model in (run, "model.zip"):
        assert fewlabel("predict", model, "new.csv", "--json").json["metrics"]["confusion"] == [[20, 0], [0, 20]]
        assert fewlabel("predict", model, "old.csv", "--json").json["metrics"] is None
    assert run in fewlabel("list", "predictions").out
