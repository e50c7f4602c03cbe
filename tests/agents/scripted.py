"""An OpenAI-compatible server on loopback whose replies are scripted, by the schema's name."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count

SMALL = {"seeds": 3, "baselines": ["knn"]}


def setting(**changes):
    first = {"encoder": "pca", "feature_map": "dense", "qubits": 4, "bandwidth": "auto"}
    return first | {"scorer": "gp"} | changes


def round_of(*settings, reason="Explore."):
    return {"reason": reason, "action": "run_sweep", "settings": list(settings)}


class Scripted(ThreadingHTTPServer):
    """A script is a reply, a function of the request, or a list whose last reply repeats.

    A reply is a text, an object to send as JSON, or a tuple of a status and a whole body.
    """

    def __init__(self, **scripts):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.requests, self.headers, self.models = [], [], ["scripted"]
        bandwidths = count()
        self.scripts = {
            "QuestionKind": {"kind": "best"},
            "LookUp": {"action": "query_papers", "question": "Which bandwidth?"},
            "Plan": _widest_plan,
            "Round": lambda _: round_of(
                setting(bandwidth=["auto", 0.25, 1.0, 0.1, 2.0, 0.5][next(bandwidths)])
            ),
            "Judgement": {"reason": "Enough.", "action": "confirm_search"},
            "VerdictComment": lambda body: {
                "outcome": outcome_in(body),
                "advice": "Use more seeds.",
            },
        } | scripts

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01]).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def asked(self, name):
        return [body for body in self.requests if _schema(body)["title"] == name]

    def reply(self, body):
        self.requests.append(body)
        name = _schema(body)["title"]
        reply = self.scripts[name]
        if isinstance(reply, list):
            reply = reply[min(len(self.asked(name)), len(reply)) - 1]
        reply = reply(body) if callable(reply) else reply
        if isinstance(reply, tuple):
            return reply
        message = {"content": reply if isinstance(reply, str) else json.dumps(reply)}
        return 200, {"choices": [{"message": message}], "usage": {"total_tokens": 500}}


def outcome_in(body):
    return body["messages"][1]["content"].rpartition("Outcome: ")[2].partition(".")[0]


def _schema(body):
    return body["response_format"]["json_schema"]["schema"]


def _widest_plan(body):
    fields = _schema(body)["properties"]
    rounds = fields["rounds"]["maximum"]
    plan = {name: [] for name in fields} | {"reason": "Search widely.", "rounds": rounds}
    return plan | ({"sources": [1]} if "sources" in fields else {})


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self._send(200, {"data": [{"id": name} for name in self.server.models]})

    def do_POST(self):
        self.server.headers.append(self.headers)
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self._send(*self.server.reply(json.loads(body)))

    def _send(self, status, body):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass
