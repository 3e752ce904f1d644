import pytest

import fewlabel


@pytest.fixture
def client(service, monkeypatch):
    """It finds the server by the environment, and the token in the state directory."""
    for name in ("FEWLABEL_URL", "FEWLABEL_HOME"):
        monkeypatch.setenv(name, service.deployment.environment[name])
    with fewlabel.Client() as client:
        yield client
