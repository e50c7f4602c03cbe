"""A second process for large batches.

Parsing and checking a batch holds Python's lock for up to a second, so in the service's own process
it would stall every single row.
"""

import multiprocessing
import os
import pickle
import signal
import sys
import threading
import traceback
from contextlib import suppress
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import TYPE_CHECKING

from qad_core.base.errors import QadError
from qad_core.startup import collect_seldom

if TYPE_CHECKING:
    from qad_app.service.answers import ScoringReply, ScoringRequest
    from qad_app.service.loaded import LoadedModel

_NICENESS = 5  # Single rows go first, and other programs cannot starve a batch.
_THREAD_SETTINGS = "NUMBA_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"


class BatchProcess:
    """It starts when it is first needed, and again after it has died."""

    def __init__(self) -> None:
        self._in_use = threading.Lock()
        self._process: BaseProcess | None = None
        self._holds: LoadedModel | None = None

    def prepare(self, loaded: "LoadedModel") -> None:
        """Have it load a model now. If that fails, the next batch reports why."""
        with self._in_use, suppress(OSError):
            self._hand_over(loaded)

    def answer(self, loaded: "LoadedModel", request: "ScoringRequest") -> "ScoringReply":
        with self._in_use:
            try:
                self._hand_over(loaded)
                self._pipe.send((len(request.chunks), request.is_batch, request.options))
                for chunk in request.chunks:  # Pickling them would hold Python's lock.
                    self._pipe.send_bytes(chunk)
                reply = self._pipe.recv()
            except (EOFError, OSError) as error:
                self.stop()
                raise RuntimeError(
                    "The batch process ended, perhaps for want of memory."
                ) from error
        if isinstance(reply, Exception):
            raise reply
        return reply

    def stop(self) -> None:
        if process := self._process:
            process.kill()
            process.join()

    def _hand_over(self, loaded: "LoadedModel") -> None:
        if not (self._process and self._process.is_alive()):
            from qad_core.numerics.threads import N_THREADS

            # With no free core, a single row waits for the system's scheduler several times.
            n_threads = max(N_THREADS - 1, 1)
            context = multiprocessing.get_context("spawn")  # A fork would copy locks that are held.
            self._pipe, theirs = context.Pipe()
            with theirs:
                process = context.Process(target=_work, args=[theirs, n_threads], daemon=True)
                process.start()
            self._process, self._holds = process, None
        if self._holds is not loaded:
            self._pipe.send(loaded.pickled)
            self._holds = loaded


def _work(pipe: Connection, n_threads: int) -> None:
    """Answer until the service closes its end of the pipe, which a kill does too."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches it as well as the service.
    if sys.platform != "win32":
        os.nice(_NICENESS)
    # numba and the BLAS read these when they are imported, which is why that is put off.
    os.environ.update(dict.fromkeys(_THREAD_SETTINGS, str(n_threads)))
    collect_seldom()
    from qad_app.service.answers import ScoringRequest, answer, warm_up

    with suppress(EOFError, OSError):
        while True:
            if isinstance(message := pipe.recv(), bytes):
                warm_up(model := pickle.loads(message))
                continue
            n_chunks, is_batch, options = message
            request = ScoringRequest(
                [pipe.recv_bytes() for _ in range(n_chunks)], is_batch, options
            )
            reply: ScoringReply | Exception
            try:
                reply = answer(model, request)
            except QadError as error:
                reply = QadError(str(error))
            except Exception:  # The service logs it, and answers 500.
                reply = RuntimeError(traceback.format_exc())
            pipe.send(reply)
