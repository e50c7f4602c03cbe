"""Forward a port on this computer's loopback to one on a machine's loopback."""

import select
import socketserver
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from threading import Thread

import paramiko

from qad_core.base.errors import QadError
from qad_infra.ssh import CONNECT_SECONDS, Connection


class _Listener(socketserver.ThreadingTCPServer):
    allow_reuse_address = daemon_threads = True


@contextmanager
def tunnel(link: Connection, local_port: int, remote_port: int) -> Iterator[int]:
    """Yield the local port, which the system chooses if `local_port` is 0."""

    class Forward(socketserver.BaseRequestHandler):
        def handle(self) -> None:
            target = "127.0.0.1", remote_port
            with (
                suppress(paramiko.SSHException, OSError, EOFError),  # The client sees it close.
                link.transport.open_channel(
                    "direct-tcpip", target, self.client_address, timeout=CONNECT_SECONDS
                ) as channel,
            ):
                sources = [self.request, channel]
                while channel in sources:
                    for source in select.select(sources, [], [])[0]:
                        if data := source.recv(2**16):
                            (self.request if source is channel else channel).sendall(data)
                        else:
                            sources.remove(source)
                            channel.shutdown_write()

    try:
        listener = _Listener(("127.0.0.1", local_port), Forward)
    except OSError as error:
        raise QadError(
            f"Cannot listen on port {local_port}: {error.strerror}. Choose another with --port."
        ) from error
    with listener:
        Thread(target=listener.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield listener.server_address[1]
        finally:
            listener.shutdown()
