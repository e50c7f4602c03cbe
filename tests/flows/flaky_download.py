"""Run the ingest task against a loopback server that fails twice, and on a file that is no data."""

import hashlib
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

from prefect import flow

from qad_core import QadError
from qad_core.data.datasets import DATASETS
from qad_core.data.download import Remote
from qad_core.runs.stages import ingest
from qad_flows import tasks

ROWS = b"x0,x1,x2,x3,x4,x5,x6,x7,label\n1,2,3,4,5,6,7,8,0\n2,2,3,4,5,6,7,8,1\n"
requests, attempts = [], []


class Flaky(BaseHTTPRequestHandler):
    def do_GET(self):
        requests.append(self.path)
        self.send_response(503 if len(requests) <= 2 else 200)
        self.end_headers()
        self.wfile.write(ROWS)


def unreadable(path):
    attempts.append(path)
    raise QadError("This is no data.")


@flow
def load(name):
    try:
        tasks.TaskStages().call(ingest, name, None)
    except QadError:
        return "refused"
    return "loaded"


server = HTTPServer(("127.0.0.1", 0), Flaky)
Thread(target=server.serve_forever, daemon=True).start()
checksum = f"sha256:{hashlib.sha256(ROWS).hexdigest()}"
remote = Remote("rows.csv", f"http://127.0.0.1:{server.server_port}/", checksum, len(ROWS))
DATASETS["flaky"] = replace(DATASETS["sanity"], remotes=(remote,), build=None)
DATASETS["bad"] = replace(DATASETS["flaky"], read=unreadable)
tasks.RETRY_SECONDS = [0.0] * 3
print(load("flaky"), len(requests), load("bad"), len(attempts))
