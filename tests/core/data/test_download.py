import hashlib
import socket
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from qad_core.base.errors import QadError
from qad_core.data.datasets import DATASETS, fetch, load_table
from qad_core.data.download import Remote


class Provider(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests += 1
        body = self.server.body
        named = self.headers["User-Agent"].startswith("qad/")  # As Zenodo refuses the default.
        self.send_response(404 if self.path == "/gone" else 200 if named else 403)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write({"/cut": body[:100], "/changed": body[::-1]}.get(self.path, body))

    def log_message(self, *_):
        pass


@pytest.fixture
def server(fraud_lines):
    with HTTPServer(("127.0.0.1", 0), Provider) as server:
        server.body, server.requests = "\n".join(fraud_lines).encode(), 0
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.fixture
def point_fraud_at(server, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    def point(path, port=server.server_port):
        checksum = f"md5:{hashlib.md5(server.body).hexdigest()}"
        remote = Remote("cards.csv", f"http://127.0.0.1:{port}{path}", checksum, len(server.body))
        monkeypatch.setitem(DATASETS, "fraud", replace(DATASETS["fraud"], remotes=(remote,)))

    return point


def files_in(folder):
    return [path for path in folder.rglob("*") if path.is_file()]


def test_a_dataset_is_downloaded_once_with_progress_on_stderr(server, point_fraud_at, capsys):
    point_fraud_at("/whole")
    assert load_table("fraud").n_source_rows == 40
    assert fetch("fraud").read_bytes() == server.body
    assert load_table("fraud").n_source_rows == 40
    assert server.requests == 1
    printed = capsys.readouterr()
    assert printed.out == ""
    assert "cards.csv" in printed.err
    assert "100%" in printed.err


def test_fetch_replaces_a_damaged_copy(server, point_fraud_at):
    point_fraud_at("/whole")
    fetch("fraud").write_text("damaged")
    assert fetch("fraud").read_bytes() == server.body


@pytest.mark.parametrize(
    ("path", "message"),
    [("/cut", "connection failed"), ("/changed", "checksum .* discarded"), ("/gone", "404")],
)
def test_a_failed_download_leaves_no_file(point_fraud_at, qad_home, path, message):
    point_fraud_at(path)
    with pytest.raises(QadError, match=message):
        fetch("fraud")
    assert files_in(qad_home) == []


def test_no_network_says_how_to_go_on(point_fraud_at, qad_home):
    with socket.socket() as deaf:  # Bound but not listening, so it refuses connections.
        deaf.bind(("127.0.0.1", 0))
        point_fraud_at("/whole", deaf.getsockname()[1])
        with pytest.raises(QadError, match=r"no network.*--data"):
            load_table("fraud")
    assert files_in(qad_home) == []


def test_a_built_in_dataset_has_nothing_to_fetch():
    with pytest.raises(QadError, match="built in"):
        fetch("demo")


@pytest.mark.parametrize(("name", "folder"), [("kdd", "kdd99"), ("lhc-latent", "lhc_latent")])
def test_pinned_checksums_match_the_public_files(test_data, name, folder):
    for remote in DATASETS[name].remotes:
        content = (test_data / folder / remote.name).read_bytes()
        assert remote.checksum == f"sha256:{hashlib.sha256(content).hexdigest()}"
        assert remote.size == len(content)
