"""The `fewlabel` command. Each command imports what it needs, so that `--help` is quick."""

import sys

import typer

from cli import data, demo, jobs, serving
from core.errors import Failure

app = typer.Typer(
    help="Training jobs for people with much data and few labels.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for panel, commands in {
    "Use a server": (jobs.run, data.upload, jobs.train),
    "Without a server": (data.predict, demo.demo),
    "Run the service": (serving.serve, serving.api, serving.worker, serving.migrate),
}.items():
    for command in commands:
        app.command(rich_help_panel=panel)(command)


def main() -> None:
    try:
        app()
    except (Failure, OSError) as error:
        sys.exit(f"Error: {error}")
