import os
import pty
import subprocess
import sys
from pathlib import Path

from tests.deployment import FEWLABEL

HOSTILE = "[/red]:smile:\x1b[2J\x9b\u202e"


def test_users_text_is_neither_markup_nor_an_escape(fewlabel):
    """The class is mistaken for another, so it shows among the weakest clusters."""
    lines = (f"{row % 7},{(HOSTILE, 'cat')[row % 2]}" for row in range(40))
    Path(f"{HOSTILE.replace('/', '')}.csv").write_text("\n".join(["x,label", *lines]))
    upload = fewlabel("upload", next(Path().iterdir()), "--name", HOSTILE)
    run = fewlabel("train", upload.out.strip(), "--method", "supervised", "--set", "split.policy=holdout")
    refusal = fewlabel("run", "--set", "dataset=iris", "--set", f"grid.{HOSTILE}=[1]", code=1)
    for text in (upload.err, run.out, fewlabel("list").out, fewlabel("list", "datasets").out, refusal.err):
        assert "[/red]:smile:" in text
        assert not set(text) & set("\x1b\x9b\u202e")


def test_progress_is_drawn_on_a_terminal_only(fewlabel, service):
    job = fewlabel("run", "-s", "dataset=iris", "-s", "method=supervised", "-s", "split.policy=holdout", "--json")
    assert job.err == f"Submitted {job.json['id']}\n"

    screen, terminal = pty.openpty()
    environment = service.deployment.environment | {"TERM": "xterm"}
    with os.fdopen(terminal, "w") as stderr:
        command = [FEWLABEL, "watch", job.json["id"], "--json"]
        done = subprocess.run(command, env=environment, stdout=subprocess.PIPE, stderr=stderr, text=True)
    drawn = os.read(screen, 65_536)
    os.close(screen)
    assert b"Training (succeeded)" in drawn
    assert b"100%" in drawn
    assert done.stdout == job.out


def test_help_imports_nothing_heavy():
    done = subprocess.run([sys.executable, "-X", "importtime", FEWLABEL, "--help"], capture_output=True, text=True)
    imported = {line.split()[-1] for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"httpx2", "numpy", "polars", "pydantic", "sqlalchemy", "torch"}
