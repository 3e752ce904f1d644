"""What reports say, on runs whose counts the tests set."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from api.pages import charts
from core.specs.diagnostics import Diagnostics
from store import files
from store.tables import Task
from tests.outcomes import report, submit


def section(client, job, id, **params):
    """The text of one section of a report."""
    response = client.get(f"{job}/report", params=params)
    assert response.is_success, response.text
    found = re.search(rf'<(section|ul) id="{id}".*?</\1>\s*(?=<(?:section|div|details|/div))', response.text, re.S)
    return found and " ".join(re.sub(r"<[^>]*>", " ", found[0]).split())


def without_training(outcome, clusters):
    tallies = [
        each.model_copy(update={"train_size": 0}) if each.cluster in clusters else each
        for each in outcome.evaluation.clusters
    ]
    return outcome.model_copy(update={"evaluation": outcome.evaluation.model_copy(update={"clusters": tallies})})


def test_a_report_gives_the_figures_of_the_complete_seeds_and_says_what_failed(client):
    job = submit(client, lambda _, seed: [report(40), report(45), "failed"][seed], seeds=[0, 1, 2])
    accuracy = section(client, job, "accuracy")
    assert "85.0% 95% interval 76.7% to 90.7% ± 7.1 over 2 seeds; 1 failed" in accuracy
    assert "Labels-only baseline 50.0%" in accuracy
    assert section(client, job, "confusion").endswith("ant bee ant 85 15 bee 15 85")
    assert section(client, job, "errors") == "1 run failed. The loss stopped being finite."


@pytest.mark.parametrize(("state", "words"), [("queued", "Waiting for a worker"), ("cancelled", "/retry")])
def test_a_job_without_results_shows_no_figure_and_is_live_only_while_open(client, state, words):
    job = submit(client, lambda *_: state)
    assert words in section(client, job, "accuracy")
    assert "%" not in section(client, job, "accuracy")
    assert ('data-live="update"' in client.get(f"{job}/report").text) == (state == "queued")


def test_every_cluster_without_training_rows_is_marked_even_if_one_seed_lacked_it(client):
    names = [f"class{index:03}" for index in range(120)]

    def ending(params, seed):
        return without_training(report(45, names), range(100, 110) if params["prior"] == "cauchy" and seed else ())

    job = submit(client, ending, grid={"prior": ["normal", "cauchy"]}, seeds=[0, 1])
    assert re.findall(r"cluster (\d+)", section(client, job, "untrained")) == list(map(str, range(100, 110)))
    assert [client.get(f"{job}/report?cell={cell}").text.count(", no training rows") for cell in (0, 1)] == [0, 10]
    assert "class105 cluster 105 no training rows" in section(client, job, "weakest", cell=1, cluster=105)
    assert "Of 120 classes, these 20" in section(client, job, "confusion", cell=1)


def test_a_grid_shows_each_cell_and_links_to_it(client):
    def ending(params, seed):
        return "failed" if params == {"prior": "cauchy", "divergence": "gan"} else report(40 + 5 * seed)

    job = submit(client, ending, grid={"prior": ["normal", "cauchy"], "divergence": ["kl", "gan"]}, seeds=[0, 1])
    sheet = section(client, job, "sheet-1", rows="divergence", columns="prior")
    assert "kl 85.0 ±7.1 n=2 85.0 ±7.1 n=2 gan 85.0 ±7.1 n=2 2 failed" in sheet
    assert set(re.findall(r'href="\?cell=(\d)"', client.get(f"{job}/report").text)) == set("0123")
    assert (section(client, job, "errors", cell=2), "2 runs" in section(client, job, "errors", cell=3)) == (None, True)
    assert [client.get(f"{job}/report?{query}").status_code for query in ("cell=4", "rows=x")] == [422, 422]


def test_one_collapsed_cell_does_not_give_all_the_others_one_colour(client):
    def ending(params, _):
        return report(5 if params["epochs"] == 1 else 38 + params["epochs"])

    job = submit(client, ending, grid={"epochs": list(range(1, 11))})
    shades = re.findall(r'<td class="shade-([^"]+)', client.get(f"{job}/report").text)
    assert shades == ["8 warm", *"012345678"]
    assert "mean 80.0 96.0 far below the rest" in section(client, job, "sheet-1")


def test_a_note_says_how_many_runs_it_is_about_unless_it_is_about_all(client):
    job = submit(client, lambda *_: report(45), seeds=[0, 1])
    ids = client.get(f"{job}/results").json()["cells"][0]["runs"]
    with client.app.state.backend.database.write() as session:
        for id, notes in zip(ids, (["Rare.", "Shared."], ["Shared."]), strict=True):
            session.get_one(Task, id).notes = notes
    assert section(client, job, "accuracy").endswith("Shared. In 1 of 2 runs: Rare.")


def test_a_browser_gets_errors_as_pages_and_a_program_as_problems(client):
    job, browser = submit(client, lambda *_: report(45)), {"Accept": "text/html,*/*"}
    mistyped = client.get(f"{job}/report?rows=<b>&metric=luck", headers=browser)
    client.delete(job)
    deleted = client.get(f"{job}/report", headers=browser)
    for response, status, words in ((mistyped, 422, "balanced_accuracy"), (deleted, 404, job.split("/")[-1])):
        assert (response.status_code, response.text[:15], words in response.text) == (status, "<!doctype html>", True)
    assert client.get(f"{job}/report").json()["status"] == 404


def test_a_list_of_grids_meets_in_one_table(client):
    budgets = {"labels.budget": [20, 30]}
    grid = [{"method": ["tsvm"]} | budgets, {"method": ["m2"], "prior": ["normal", "cauchy"]} | budgets]
    job = submit(client, lambda params, _: report(params["labels.budget"]), grid=grid)
    rows = " ".join(f"{name} 40.0 n=1 60.0 n=1" for name in ("tsvm", "m2, normal", "m2, cauchy"))
    assert rows in section(client, job, "sheet-1")


def test_diagnostics_are_drawn_where_a_run_kept_them_and_their_text_is_escaped(client):
    job = submit(client, lambda *_: report(45), dataset="wine")
    assert section(client, job, "elbows") is None
    scatter = {"source": [(0, 0)], "target": [(1, -1)]}
    diagnostics = Diagnostics(
        pca={"values": [0.6, 0.3, 0.1], "chosen": 3, "elbow": 2},
        kmeans={"values": [1, 0.3, 0.2], "chosen": 2, "elbow": 2},
        contrasts={0: [{"column": "<b>ash</b>", "cluster": "2.5", "others": "1.5"}]},
        samples=[{"label": "<i>ant</i>", "png": "AAAA"}],
        domains={"before": scatter, "after": scatter},
    )
    backend = client.app.state.backend
    with backend.database.read() as session:
        task = session.get_one(Task, client.get(f"{job}/results").json()["cells"][0]["runs"][0])
    with (backend.storage / files.of_attempt(task)).writing(files.DIAGNOSTICS) as path:
        path.write_text(diagnostics.model_dump_json())
    assert "elbow, in use: 2" in section(client, job, "elbows")
    assert "elbow: 2 in use: 3" in section(client, job, "elbows")
    assert "&lt;b&gt;ash&lt;/b&gt; 2.5 1.5" in section(client, job, "weakest")
    assert "&lt;i&gt;ant" in section(client, job, "samples")
    assert "After adapting" in section(client, job, "domains")


def test_the_front_page_lists_every_job_once_across_its_pages(client):
    jobs = [submit(client, lambda *_: "queued") for _ in range(16)]
    first = client.get("/")
    second = client.get(re.search(r'href="(/\?jobs=\w+)', first.text)[1])
    assert re.findall(r'href="(/v1/jobs/\w+)/report"', first.text + second.text) == jobs[::-1]
    assert "script-src 'self';" in first.headers["Content-Security-Policy"]


@given(st.lists(st.floats(-1e30, 1e30), min_size=1))
def test_an_axis_holds_its_values_with_a_few_distinct_ticks(values):
    axis = charts.numbers(values)
    assert all(0 <= axis.place(value) <= 100 for value in values)
    assert 2 <= len(set(axis.ticks.values())) == len(axis.ticks) <= 8


@pytest.mark.parametrize("percent", [0, 100])
def test_a_flat_line_at_either_end_gets_no_impossible_ticks(percent):
    assert all(0 <= tick <= 100 for tick in charts.numbers([percent]).ticks)
