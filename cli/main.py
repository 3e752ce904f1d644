"""The `fewlabel` command. Heavy libraries are imported where they are used, so that `--help` is quick."""

import os
import sys
from typing import Annotated

import typer

from cli import datasets, demo, jobs, results, serving
from cli.display import answer
from core.errors import Failure
from core.machine import library_settings
from fewlabel import Denied, FewlabelError, Unreachable, __version__
from fewlabel.errors import NoCell, NoModel
from fewlabel.terminal import remark

# Typer itself exits with 2 on a wrong command line, with 130 on Ctrl-C, and quietly with 1 on a closed pipe.
_EXIT_CODES: dict[type[Exception], int] = {Unreachable: 3, Denied: 4}

app = typer.Typer(
    help="Training jobs for people with much data and few labels.",
    epilog="The commands find the server at FEWLABEL_URL, and the token in FEWLABEL_TOKEN or the state directory.",
    no_args_is_help=True,
    add_completion=False,
    context_settings={"help_option_names": ["-h", "--help"]},
    pretty_exceptions_enable=False,
)
for panel, commands in {
    "Data and labels": (datasets.upload, datasets.select, datasets.label, datasets.share),
    "Jobs": (jobs.train, jobs.run, jobs.watch, jobs.cancel, jobs.retry, jobs.list_, jobs.delete),
    "Results": (results.results, results.clusters, results.report, results.download, results.predict),
    "The service": (demo.demo, serving.serve, serving.api, serving.worker),
    "Its state": (serving.migrate, serving.backup, serving.restore),
}.items():
    for command in commands:
        app.command(command.__name__.rstrip("_"), rich_help_panel=panel)(command)
app.add_typer(serving.token, name="token", rich_help_panel="Its state")


def _print_version(asked: bool) -> None:
    if asked:
        answer(f"fewlabel {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """The options that come before a command."""


def _worded(error: Exception) -> str:
    """The client's cures are for Python."""
    if isinstance(error, NoCell):
        return f"Give --cell, from 0 to {error.last}. `fewlabel results {error.job}` lists the cells."
    if isinstance(error, NoModel):
        return f"{error.job} has no model. `fewlabel watch {error.job}` waits for it, or says why."
    return str(error)


def main() -> None:
    os.environ.update(library_settings())
    try:
        app()
    except (Failure, FewlabelError, OSError) as error:
        for line in f"Error: {_worded(error)}".splitlines():
            remark(line)
        sys.exit(_EXIT_CODES.get(type(error), 1))
