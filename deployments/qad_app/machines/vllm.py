"""Run the vLLM launcher on a machine, and reach its server through an SSH tunnel."""

import re
import shlex
import sys
from importlib.resources import files
from threading import Event, Thread

import requests

from qad_core.base.errors import QadError
from qad_infra import leases, machines
from qad_infra.records import now
from qad_infra.remote import build
from qad_infra.ssh import readable
from qad_infra.tunnel import tunnel

_FREE_PORT = "import socket; print(socket.create_server(('127.0.0.1', 0)).getsockname()[1])"


def serve(machine: str, model: str, port: int) -> None:
    """Serve until Ctrl-C or the lease's end. The server stops when this process does."""
    if not re.fullmatch(r"\w[\w./-]*", model):
        raise QadError(f"Expected a model's name, such as Qwen/Qwen3-14B, got {model!r}.")
    lease, stopped = machines.lease_of(machine), Event()
    launcher = files("qad_app").joinpath("serve_vllm.sh").read_text("utf-8")
    with machines.connection(machine, lease) as link:
        if lease:
            leases.mark_used(lease.name)
        root = build.enter(link)
        found = link.check(shlex.join(["python3", "-c", _FREE_PORT]), 60, "Finding a free port")
        remote_port = int(found.split()[-1])
        start = shlex.join(["sh", "-c", launcher, "serve_vllm.sh", model, str(remote_port)])
        body = f"{build.FIND_UV}\nexec {start} 2>&1"
        with tunnel(link, port, remote_port) as local_port:
            url = f"http://127.0.0.1:{local_port}/v1"
            Thread(target=_say_when_ready, args=(url, model, stopped), daemon=True).start()
            print(f"Starting vLLM on {link.name}. A first start takes long.", file=sys.stderr)
            seconds = (lease.ends_at - now()).total_seconds() if lease else float("inf")
            try:
                command = build.script(root, body)
                result = link.run(command, seconds, on_output=_show)
            except KeyboardInterrupt:
                billed = " The machine is billed until it is deleted." if lease else ""
                print(f"vLLM has stopped.{billed}", file=sys.stderr)
                return
            finally:
                stopped.set()
        if not result.timed_out:
            raise link.failure("vLLM", result)
        print("The lease is over, so vLLM has stopped.", file=sys.stderr)


def _show(output: bytes) -> None:
    print(readable(output.decode(errors="replace")), end="", file=sys.stderr, flush=True)


def _say_when_ready(url: str, model: str, stopped: Event) -> None:
    with requests.Session() as session:
        session.trust_env = False
        while not stopped.wait(1):
            try:
                if session.get(f"{url}/models", timeout=10).ok:
                    print(f"{model} answers at {url} until Ctrl-C.", flush=True)
                    return
            except requests.RequestException:
                continue  # It is still loading.
