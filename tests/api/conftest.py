import pytest
from fastapi.testclient import TestClient

from api.app import create_app


@pytest.fixture
def client(settings_on_each_database):
    """The API with no worker, so whatever it queues stays queued."""
    app = create_app(settings_on_each_database)
    yield TestClient(app, headers={"Authorization": "Bearer secret"})
    app.state.backend.database.engine.dispose()
