"""The client against small stand-ins for a server and a proxy, both on loopback."""

import os
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from fewlabel import Unreachable
from fewlabel.connection import Connection, _is_loopback


@contextmanager
def stand_in(promised=2):
    """Gives its port, and the paths that it was asked for."""
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_response(200)
            self.send_header("Content-Length", str(promised))
            self.end_headers()
            self.wfile.write(b"{}")

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server.server_port, asked
        finally:
            server.shutdown()


@pytest.mark.parametrize("variable", ["http_proxy", "ALL_PROXY"])
def test_the_token_for_a_server_on_this_machine_never_goes_to_a_proxy(monkeypatch, variable):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    with stand_in() as (proxy, relayed), stand_in() as (port, served):
        monkeypatch.setenv(variable, f"http://127.0.0.1:{proxy}")
        for host in ("127.0.0.1", "localhost"):
            Connection(f"http://{host}:{port}", "secret").get("/readyz")
        assert (relayed, served) == ([], ["/readyz"] * 2)


def test_every_spelling_of_loopback_counts_and_no_other_host():
    own = ["127.0.0.2", "127.1", "::1", "::ffff:127.0.0.1", "0.0.0.0", "localhost.", "app.localhost"]
    others = ["192.0.2.1", "2001:db8::1", "localhost.example", "127.0.0.1.example", "notlocalhost", ""]
    assert list(filter(_is_loopback, own + others)) == own


def test_answers_on_a_kept_connection_do_not_wait_for_an_acknowledgement(client):
    seconds = [client.http.request("GET", "/healthz").elapsed.total_seconds() for _ in range(30)]
    assert min(seconds[5:]) < 0.035


def test_a_download_that_breaks_off_leaves_the_earlier_file(tmp_path):
    (file := tmp_path / "rows.csv").write_text("earlier")
    with stand_in(promised=100) as (port, _), pytest.raises(Unreachable):
        Connection(f"http://127.0.0.1:{port}", "secret").download("/rows", file)
    assert file.read_text() == "earlier"
