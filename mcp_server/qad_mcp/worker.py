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
from collections.abc import Callable
from functools import partial
from queue import SimpleQueue
from typing import Any, TextIO

from qad_core.base.errors import QadError

_GRACE_SECONDS = 2


def _works() -> dict[str, Callable[..., str | None]]:
    """Each takes a progress callback and a request's parameters, and returns its run's id."""
    from qad_core.data.datasets import fetch
    from qad_core.runs import pipeline
    from qad_core.runs.startup import skip_numba_extensions
    from qad_core.studies import STUDIES
    from qad_core.sweeps import search

    skip_numba_extensions()

    def run(progress: pipeline.Progress, **given: Any) -> str | None:
        return pipeline.run(**given, progress=progress).run_id

    def sweep(progress: pipeline.Progress, **given: Any) -> str | None:
        return search.sweep(**given, execution=search.Execution(progress=progress)).run_id

    def confirm(progress: pipeline.Progress, **given: Any) -> str | None:
        return search.confirm_search(**given, execution=search.Execution(progress=progress)).run_id

    def download(progress: pipeline.Progress, name: str) -> None:
        fetch(name)

    def study(name: str, progress: pipeline.Progress, **given: Any) -> str:
        from qad_core.studies import running
        from qad_core.studies.study import Context

        return running.study(name, **given, context=Context(progress=progress)).run_id

    studies = {f"study-{name}": partial(study, name) for name in STUDIES}
    return {"run": run, "sweep": sweep, "confirm-search": confirm, "download": download, **studies}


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
        print(json.dumps(reply), file=replies, flush=True)

    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    requests: SimpleQueue[str] = SimpleQueue()
    # Its own stream: Python cannot shut down while a thread is reading `sys.stdin`.
    source = os.fdopen(os.dup(0))
    threading.Thread(target=_read, args=[requests, source], daemon=True).start()
    works = _works()
    for line in iter(requests.get, ""):
        work, parameters = json.loads(line)
        try:
            send(run_id=works[work](lambda done, total: send(done=done / total), **parameters))
        except QadError as error:
            send(error=str(error))
        except Exception as error:
            traceback.print_exc()
            send(error=f"qad failed with {type(error).__name__}: {error}")


if __name__ == "__main__":
    from qad_mcp.streams import take_stdout

    main(take_stdout())
