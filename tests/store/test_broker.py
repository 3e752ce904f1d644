import subprocess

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


def test_wake_ups_go_over_tls_only_to_a_trusted_certificate_for_that_host(tmp_path, monkeypatch):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    make = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([servers.program("openssl"), *make.split(), "-keyout", key, "-out", certificate], check=True)
    options = ["--port", "0", "--tls-auth-clients", "no", "--tls-key-file", key, "--tls-cert-file", certificate]
    with servers.Redis(tmp_path, *options, port_option="--tls-port") as server:
        queue = redis.Redis("127.0.0.1", server.port, ssl=True, ssl_ca_certs=certificate)

        def delivers(host, query=""):
            broker.wake(broker.celery_app(f"rediss://{host}:{server.port}/0{query}"))
            return bool(queue.delete("fewlabel"))

        own_authority = f"?ssl_ca_certs={certificate}"
        assert not delivers("127.0.0.1")
        assert (delivers("127.0.0.1", own_authority), delivers("localhost", own_authority)) == (True, False)
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        assert (delivers("127.0.0.1"), delivers("localhost")) == (True, False)
