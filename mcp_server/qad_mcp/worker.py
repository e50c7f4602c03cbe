"""A process that does the server's direct work: one JSON request a line, and replies likewise.

Work runs apart from the server so that it can be stopped at any point, and so that the server
answers meanwhile. The process ends when its input does, even if the server was killed.
"""

import json
import os
import signal
import sys
import threading
import time
import traceback
from queue import SimpleQueue
from typing import Any, TextIO

from pydantic_core import to_json

from qad_core.base.errors import QadError
from qad_core.startup import collect_seldom

_GRACE_SECONDS = 2


def _read(requests: SimpleQueue[str], source: TextIO) -> None:
    for line in source:
        requests.put(line)
    # An exception in the main thread removes a half-written folder. Compiled code may not see it.
    signal.raise_signal(signal.SIGTERM)
    requests.put("")
    time.sleep(_GRACE_SECONDS)
    os._exit(1)


def main(replies: TextIO) -> None:
    def send(**reply: Any) -> None:
        print(to_json(reply).decode(), file=replies, flush=True)

    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    requests: SimpleQueue[str] = SimpleQueue()
    # Its own stream: Python cannot shut down while a thread is reading `sys.stdin`.
    source = os.fdopen(os.dup(0))
    threading.Thread(target=_read, args=[requests, source], daemon=True).start()
    from qad_mcp.handlers import HANDLERS

    for line in iter(requests.get, ""):
        work, parameters = json.loads(line)
        try:
            send(**HANDLERS[work](lambda done, total: send(done=done / total), **parameters))
        except QadError as error:
            send(error=str(error))
        except Exception as error:
            traceback.print_exc()
            send(error=f"qad failed with {type(error).__name__}: {error}")


if __name__ == "__main__":
    from qad_mcp.streams import take_stdout

    collect_seldom()
    main(take_stdout())
