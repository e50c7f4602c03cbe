import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from qad_rag import arxiv, documents
from qad_rag.index import PaperIndex


@pytest.mark.parametrize(
    ("text", "paper"),
    [
        ("2101.11020", "2101.11020"),
        ("arXiv:2101.11020v2", "2101.11020v2"),
        ("https://arxiv.org/abs/quant-ph/0001001", "quant-ph/0001001"),
        ("arxiv.org/pdf/1804.11326.pdf", "1804.11326"),
        ("1804.11326.pdf", None),
        ("https://example.org/abs/2101.11020", None),
        ("../2101.11020", None),
    ],
)
def test_ids(text, paper):
    assert arxiv.parse_id(text) == paper


@pytest.fixture
def requested(pdf, monkeypatch):
    """The paths asked of a stand-in for arXiv on loopback."""
    paths = []
    paper = pdf(["Axolotl kernels."])
    replies = {
        "/pdf/quant-ph/0001001": (200, paper, len(paper)),
        "/pdf/2101.00002": (200, b"<html>Wait</html>", 17),
        "/pdf/2101.00003": (200, paper[:99], len(paper)),
    }

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            paths.append(self.path)
            status, body, length = replies.get(self.path, (404, b"", 0))
            self.send_response(status)
            self.send_header("Content-Length", str(length))
            self.end_headers()
            self.wfile.write(body)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        monkeypatch.setenv("QAD_ARXIV_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setattr(arxiv, "PAUSE_SECONDS", 0)
        monkeypatch.setattr(documents, "own_pages", list)
        yield paths
        server.shutdown()


def test_a_paper_is_downloaded_once_and_failures_leave_nothing(requested, keywords_only, qad_home):
    index = PaperIndex()
    update = index.add(["2101.00001", "2101.00002", "2101.00003", "arXiv:quant-ph/0001001"])
    causes = ["answered 404", "not answer with a PDF", "Cannot reach"]
    assert all(cause in f.reason for cause, f in zip(causes, update.failed, strict=True))
    assert [path.name for path in (qad_home / "papers/arxiv").iterdir()] == ["quant-ph_0001001.pdf"]
    assert index.ask("axolotl").passages[0].page == 1
    assert index.add(["quant-ph/0001001"]).unchanged == update.added
    assert len(requested) == 4
    assert index.remove("quant-ph/0001001") == update.added
