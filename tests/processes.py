"""Ports and processes of the servers that tests start."""

import itertools
import os
import socket
from contextlib import suppress

_PORTS_EACH = 200


def _own_ports():
    """Each worker has its own, all below the 32768 from which the system hands out ports."""
    worker = int(os.getenv("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
    first = 20_000 + _PORTS_EACH * ((os.getppid() + worker) % 60)
    return itertools.cycle(range(first, first + _PORTS_EACH))


_PORTS = _own_ports()


def free_port():
    """Return a port that stays free until its server has started, and while that restarts."""
    for port in itertools.islice(_PORTS, _PORTS_EACH):
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
    raise OSError("No port is free.")


def signal_all(processes, *numbers):
    """Send each signal to all the processes in turn. One that has just ended is left out."""
    import psutil

    for number, process in itertools.product(numbers, processes):
        with suppress(psutil.NoSuchProcess):
            process.send_signal(number)
