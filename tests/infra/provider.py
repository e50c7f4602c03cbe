"""A fake of Hyperstack on loopback: its documented calls, envelopes, states and errors."""

import json
import threading
from collections import defaultdict
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

KEY = "fake-key-7f3a9c1e5b"
CREATE = "POST /core/virtual-machines"
DELETE = "DELETE /core/virtual-machines/ID"
GET = "GET /core/virtual-machines/ID"
SEARCH = "GET /core/virtual-machines"
KEYPAIRS = "GET /core/keypairs"

FLAVORS = [
    {"name": "n3-A100x1", "gpu": "A100-80G-PCIe", "gpu_count": 1, "stock_available": True},
    {"name": "n3-A100x2", "gpu": "A100-80G-PCIe", "gpu_count": 2, "stock_available": True},
    {"name": "n3-H100x1", "gpu": "H100-80G-PCIe", "gpu_count": 1, "stock_available": False},
    {"name": "n3-B200x8", "gpu": "B200-SXM", "gpu_count": 8, "stock_available": True},
    {"name": "n1-cpu-small", "gpu": "", "gpu_count": 0, "stock_available": True},
]
ONLY_B200 = {"has_flavor_restrictions": True, "compatible_flavors": [{"flavor_name": "n3-B200x8"}]}
IMAGES = [
    {"name": "Ubuntu Server 22.04 LTS R535 CUDA 12.2"},
    {"name": "Ubuntu Server 22.04 LTS R570 CUDA 12.8"},
    {"name": "Ubuntu Server 24.04 LTS (Noble Numbat)"},
    {"name": "Ubuntu Server 24.04 LTS R570 CUDA 12.8"},
    {"name": "Ubuntu Server 24.04 LTS R570 CUDA 12.8 with Docker"},
    {"name": "Ubuntu Server 24.04 LTS R595 CUDA 13.2", "flavor_restrictions": ONLY_B200},
    {"name": "Ubuntu Server 24.04 LTS R600 of a colleague", "is_public": False},
    {"name": "Windows Server 2022 R600"},
]
PRICES = {
    "A100-80G-PCIe": "1.350000000",
    "H100-80G-PCIe": 1.9,
    "PublicIP": "0.01",
    "vCPU": "0E-9",
    "vCPU (cpu-only-flavors)": "0.05",
    "RAM (cpu-only-flavors)": "0.01",
    "hypervisor-local-storage (cpu-only-flavors)": "0.0001",
}


def _error(code, message, reason=None):
    return code, {"status": False, "message": message} | (
        {"error_reason": reason} if reason else {}
    )


def _ok(**payload):
    return 200, {"status": True, "message": "Success", **payload}


class Provider:
    """`faults[call]` lists what the next such calls meet, in place of a plain answer.

    A number is that status, with no effect. "lost" and "late 500" take effect, and then drop the
    connection or answer 500. A function is given one that takes effect; its reply is lost.
    """

    def __init__(self, on_key=lambda _key: None):
        self.key, self.prices, self.on_key = KEY, dict(PRICES), on_key
        self.machines, self.created, self.calls = {}, [], []
        self.named = {"environments": {}, "keypairs": {}}
        self.faults = defaultdict(list)
        self.images, self.flavors = list(IMAGES), list(FLAVORS)
        self.boots_to = "ACTIVE"  # With "BUILD", a boot lasts until a test changes this.
        self.refuses_deletion = None  # or its reason
        self._lock = threading.Lock()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), self._handler())
        self.url = f"http://127.0.0.1:{self._server.server_port}/v1"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def names(self):
        return [machine["name"] for machine in list(self.machines.values())]

    def add(self, name):
        number = 1000 + len(self.created)
        self.created.append(name)
        machine = {"id": number, "name": name, "status": "CREATING", "floating_ip": None}
        self.machines[number] = machine
        return machine

    def _answer(self, call, number, query, body):
        kind = call.rpartition("/")[2]
        if call == "GET /pricebook":
            rates = enumerate(self.prices.items())
            return 200, [{"id": n, "name": name, "value": value} for n, (name, value) in rates]
        if call == "GET /core/flavors":
            sizes = {"cpu": 4, "ram": 4.0, "disk": 100}
            groups = [{"gpu": f["gpu"], "flavors": [f | sizes]} for f in self.flavors]
            return _ok(data=[group | {"region_name": query["region"]} for group in groups])
        if call == "GET /core/images":
            listed = [{"id": number} | image for number, image in enumerate(self.images)]
            return _ok(images=[{"region_name": query["region"], "images": listed}])
        if kind in self.named and call.startswith("GET"):
            return _ok(**{kind: list(self.named[kind].values())})
        if kind in self.named:
            if body["name"] in self.named[kind]:
                return _error(409, "That name is taken")
            self.named[kind][body["name"]] = body
            if kind == "keypairs":
                self.on_key(body["public_key"])
            return _ok(**{kind[:-1]: body})
        if call == CREATE:
            return self._create(body)
        if call == SEARCH:
            found = [m for m in self.machines.values() if query["search"] in m["name"]]
            size, page = int(query["pageSize"]), int(query["page"])
            return _ok(instances=found[(page - 1) * size : page * size], count=len(found))
        if number not in self.machines:
            return _error(404, "Not found", "not_found")
        return self._delete(number) if call == DELETE else self._advance(number)

    def _create(self, body):
        self.last_body = body
        if (
            len(body["name"]) > 50
            or body["environment_name"] not in self.named["environments"]
            or body["key_name"] not in self.named["keypairs"]
            or body["flavor_name"] not in [flavor["name"] for flavor in FLAVORS]
            or body["image_name"] not in [image["name"] for image in self.images]
        ):
            return _error(400, "Invalid request", "bad_request")
        return _ok(instances=[dict(self.add(body["name"])) for _ in range(body["count"])])

    def _delete(self, number):
        if self.refuses_deletion:
            return _error(400, self.refuses_deletion, "bad_request")
        if self.machines[number]["status"] in ("CREATING", "DELETING"):
            return _error(409, "The machine is busy")
        self.machines[number]["status"] = "DELETING"
        return _ok()

    def _advance(self, number):
        """Each look moves a machine one step on. Its address comes after ACTIVE."""
        machine = self.machines[number]
        seen = dict(machine)
        if seen["status"] == "DELETING":
            del self.machines[number]
        elif seen["status"] == "ACTIVE":
            machine["floating_ip"] = "127.0.0.1"
        else:
            machine["status"] = {"CREATING": "BUILD"}.get(seen["status"], self.boots_to)
        return _ok(instance=seen)

    def _serve(self, request):
        url = urlsplit(request.path)
        path, _, last = url.path.removeprefix("/v1").rpartition("/")
        call = f"{request.command} {path}/{'ID' if last.isdigit() else last}"
        body = json.loads(request.rfile.read(int(request.headers["content-length"] or 0)) or "{}")
        if (key := request.headers["api_key"]) != self.key:
            return _error(401, f"Invalid API key {key}", "unauthorized")

        def take_effect():
            with self._lock:
                number = int(last) if last.isdigit() else None
                return self._answer(call, number, dict(parse_qsl(url.query)), body)

        with self._lock:
            self.calls.append(call)
            fault = self.faults[call].pop(0) if self.faults[call] else None
        if isinstance(fault, int):
            return _error(fault, "It went wrong")
        if callable(fault):
            fault(take_effect)
            return None
        answer = take_effect()
        return {None: answer, "lost": None, "late 500": _error(500, "It went wrong")}[fault]

    def _handler(self):
        serve = self._serve

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                if answer := serve(self):
                    text = json.dumps(answer[1]).encode()
                    with suppress(ConnectionError):
                        self.send_response(answer[0])
                        self.send_header("content-length", str(len(text)))
                        self.end_headers()
                        self.wfile.write(text)

            do_POST = do_DELETE = do_GET

            def log_message(self, *_):
                pass

        return Handler
