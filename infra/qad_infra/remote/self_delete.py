"""Runs as root on a rented machine, and has the provider delete it when its lease ends.

    python3 self_delete.py LEASE.json --store   save the lease from standard input, and try its key
    python3 self_delete.py LEASE.json           wait for the lease's end, and delete the machine

It uses only the standard library of the image's Python, and writes nothing once the lease is
stored, so a job that fills the disk cannot stop it.
"""

import http.client
import json
import os
import sys
import time
from urllib.parse import urlsplit


def call(lease: dict, method: str) -> int:
    """Return the status of the API's reply. http.client follows no redirect, which would carry
    the key to another host."""
    url = urlsplit(lease["url"])
    kind = http.client.HTTPSConnection if url.scheme == "https" else http.client.HTTPConnection
    connection = kind(url.netloc, timeout=60)
    try:
        connection.request(method, url.path, headers=lease["headers"])
        reply = connection.getresponse()
        json.load(reply)  # A proxy's 404 page does not mean that the machine is gone.
        return reply.status
    finally:
        connection.close()


def store(path: str) -> None:
    lease = json.load(sys.stdin)
    lease["ends_at"] = time.time() + lease.pop("seconds_left")  # The two clocks may differ.
    with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "w") as stream:
        json.dump(lease, stream)
        stream.flush()
        os.fsync(stream.fileno())
    for pause in (0.5, 2, 8, 0):
        if (answer := attempt(lease, "GET")) == 200:
            return
        time.sleep(pause)
    sys.exit(f"The machine cannot reach the provider's API, which answers: {answer}")


def attempt(lease: dict, method: str) -> "int | str":
    try:
        return call(lease, method)
    except (OSError, ValueError, http.client.HTTPException) as error:
        return type(error).__name__


def delete_at_end(path: str) -> None:
    with open(path, "rb") as stream:  # noqa: PTH123
        lease = json.load(stream)
    while (left := lease["ends_at"] - time.time()) > 0:
        time.sleep(min(left, 10))
    pause = 0.5
    while attempt(lease, "DELETE") != 404:  # On a real machine, the deletion ends this loop.
        time.sleep(pause)
        pause = min(2 * pause, 30)


if __name__ == "__main__":
    (store if "--store" in sys.argv else delete_at_end)(sys.argv[1])
