import json
import sys
from dataclasses import dataclass

import pytest

from cli.main import main
from tests.deployment import Deployment


@dataclass
class Done:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def command_line(monkeypatch, capsys, tmp_path):
    """Makes the `fewlabel` command of a deployment. It runs in this process, which saves starting one."""
    monkeypatch.chdir(tmp_path)

    def of(deployment):
        for name, value in deployment.environment.items():
            if name.startswith("FEWLABEL_"):
                monkeypatch.setenv(name, value)
        return fewlabel

    def fewlabel(*arguments, code=0):
        monkeypatch.setattr(sys, "argv", ["fewlabel", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit:
            main()
        done = Done(exit.value.code, *capsys.readouterr())
        assert done.code == code, done.err
        return done

    return of


@pytest.fixture
def fewlabel(command_line, service):
    return command_line(service.deployment)


@pytest.fixture(scope="session")
def idle(tmp_path_factory):
    """An API with no worker, whose jobs stay queued."""
    with Deployment(tmp_path_factory.mktemp("idle")) as deployment:
        yield deployment.listen("api")
