"""A grid's results as a paper's table."""

import csv
import io
import re
import shutil
import string
import subprocess

import pytest
from markdown_it import MarkdownIt

from tests.outcomes import report, submit

GRID = {"prior": ["normal", "beta_1_2"], "divergence": ["kl", "reverse_kl", "gan"]}
PAPER = {"rows": "divergence", "columns": "prior"}


def ending(params, seed):
    special = {
        ("normal", "reverse_kl"): "failed",
        ("normal", "gan"): "queued",
        ("beta_1_2", "kl"): "failed" if seed else report(40),
        ("beta_1_2", "gan"): "cancelled",
    }
    return special.get((params["prior"], params["divergence"]), report(45 + 2 * seed))


def table(client, job, format, **params):
    response = client.get(f"{job}/results", params={"format": format} | params)
    assert response.is_success, response.text
    return list(csv.reader(io.StringIO(response.text))) if format == "csv" else response.text


def test_every_format_gives_mean_spread_and_n_and_shows_what_is_missing(client):
    job = submit(client, ending, grid=GRID, seeds=[0, 1])
    assert table(client, job, "csv", **PAPER) == [
        ["divergence", "normal", "beta_1_2"],
        ["kl", "0.9200 ± 0.0283 (n=2)", "0.8000 (n=1, 1 failed)"],
        ["reverse_kl", "2 failed", "0.9200 ± 0.0283 (n=2)"],
        ["gan", "2 unfinished", "2 cancelled"],
    ]
    assert "| reverse_kl | 2 failed | 92.00 ± 2.83 (n=2) |\n" in table(client, job, "markdown", **PAPER)
    assert r"reverse\_kl & 2 failed & 92.00 $\pm$ 2.83 (n=2) \\" in table(client, job, "latex", **PAPER)
    assert "| kl | 0.9000 ± 0.0000 (n=2) |" in table(client, job, "markdown", metric="train_coverage", **PAPER)
    assert "| kl | n/a | n/a, 1 failed |" in table(client, job, "markdown", metric="source_accuracy", **PAPER)
    assert table(client, job, "csv", rows="divergence") == table(client, job, "csv", columns="prior")

    cell = client.get(f"{job}/results").json()["cells"][0]
    assert cell["accuracy_interval"] == pytest.approx([0.85, 0.959], abs=1e-3)


def test_keys_on_neither_axis_make_a_table_each_and_no_cell_is_lost(client):
    grid = [GRID | {"labels.budget": [20, 30]}, {"method": ["tsvm"]}]
    job = submit(client, lambda params, seed: report(params.get("labels.budget", 10)), grid=grid)
    header, *rows = table(client, job, "csv", **PAPER)
    assert header == ["labels.budget", "method", "divergence", "normal", "beta_1_2", "not set"]
    assert rows[3] == ["30", "not set", "kl", "0.6000 (n=1)", "0.6000 (n=1)", ""]
    latex = table(client, job, "latex", **PAPER)
    assert (latex.count(r"\begin{tabular}"), latex.count("n=1")) == (3, 13)
    assert table(client, job, "markdown").count("n=1") == 13


def test_a_pivot_that_cannot_be_made_says_what_can(client):
    job = submit(client, ending, grid=GRID)
    for query, cure in {
        "format=latex&rows=epochs": "use 'prior', 'divergence'",
        "format=csv&rows=prior&columns=prior": "listed twice",
        "format=markdown&metric=luck": "balanced_accuracy",
        "rows=prior": "'markdown'",
    }.items():
        response = client.get(f"{job}/results?{query}")
        assert (response.status_code, cure in response.json()["detail"]) == (422, True), response.text


def test_a_name_that_holds_markup_stays_text(client):
    name = r"<b>a</b> | *b* _c_ [d](e) `f` &amp; $g^2$ \input{h} 5% #1 ~i~"
    job = submit(client, lambda *_: report(45), name=f"{name}\n\n# j")
    rendered = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(table(client, job, "markdown"))
    (caption,) = rendered[1].children
    assert (caption.type, f"{name} # j" in caption.content) == ("text", True)
    caption = re.search(r"\\caption\{(.*)\}\n", table(client, job, "latex"))[1]
    assert not set(re.sub(r"\\text[a-z]+\{\}|\\[&%$#_{}]|\{[][*]\}|\$\\pm\$", "", caption)) & set(r"\{}$&#^_~%<>|")


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_the_papers_table_compiles_and_fits_the_page_whatever_its_name(client, tmp_path):
    catalog = client.get("/v1/catalog").json()
    grid = {"prior": list(catalog["priors"]), "divergence": list(catalog["divergences"])}
    job = submit(client, ending, name=f"{string.punctuation} é --", grid=grid, seeds=[0, 1])
    tables = table(client, job, "latex", **PAPER) + table(client, job, "latex")

    def log(preamble):
        (tmp_path / "paper.tex").write_text(
            rf"\documentclass{{article}}{preamble}\begin{{document}}{tables}\end{{document}}"
        )
        command = ["pdflatex", "-interaction=batchmode", "-draftmode", "paper.tex"]
        subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
        return (tmp_path / "paper.log").read_text("latin-1")

    assert not re.findall(r"Overfull .* lines|Float too large", log(r"\usepackage{graphicx}"))
    assert "Float too large" not in log("")


def test_uploads_are_named_for_people_and_two_of_one_name_stay_apart(service):
    sheet = "x,label\n" + "".join(f"{row % 2}.{row},{'ab'[row % 2]}\n" for row in range(20))
    ids = [service.upload("x.csv", sheet.encode(), name=name)["id"] for name in ("north_$", "twin", "twin")]
    spec = {"dataset": "iris", "method": "supervised", "split": {"policy": "holdout"}}
    job = service.create("jobs", json=spec | {"grid": {"dataset": ["iris", *ids]}})["id"]
    latex = service.read(f"/v1/jobs/{job}/results", format="latex").text
    twins = [f"twin ({id})".replace("_", r"\_") for id in ids[1:]]
    assert re.findall(r"(.*) & .*n=1", latex) == ["iris", r"north\_\$", *twins]
    assert ">north_$</th>" in service.read(f"/v1/jobs/{job}/report").text
    assert ids[0] in service.read(f"/v1/jobs/{job}/results", format="csv", rows="dataset").text
