import pytest
import redis

from store import broker
from store.settings import Settings
from tests import servers


def test_wake_ups_go_to_our_broker_whatever_celerys_own_variables_say(tmp_path, monkeypatch):
    with servers.Redis(tmp_path) as server:
        monkeypatch.setenv("CELERY_BROKER_URL", "memory://")
        monkeypatch.setenv("CELERY_RESULT_BACKEND", "unknown://")
        broker.wake(broker.celery_app(server.url), 2)
        assert redis.from_url(server.url).llen("fewlabel") == 2


def test_a_mistyped_broker_is_refused_at_the_start():
    with pytest.raises(ValueError, match="must start with redis://"):
        Settings(broker_url="reddis://127.0.0.1")
