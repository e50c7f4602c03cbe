"""Resumes suspended flow runs when what they wait for has happened, and restarts crashed ones."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable
from typing import ClassVar

from qad_core.base.errors import QadError
from qad_flows.client import FINAL, RESUMING, Server

MOST_RESTARTS = 3


class Wait(ABC):
    """A flow run that `qad up` must bring to an end. Every step of its flow is safe to repeat."""

    restart_after: ClassVar[tuple[str, ...]]  # state types
    flow_run_id: str

    @abstractmethod
    def is_over(self, server: Server) -> bool:
        """Whether what the flow run waits for has happened."""

    @abstractmethod
    def is_needed(self) -> bool:
        """Whether the flow run, which has stopped, left its work unfinished."""

    @abstractmethod
    def end(self, cancelled: bool) -> None:
        """Clean up after a flow run that will not run again. Its source must not list it again."""


class Waker:
    def __init__(self, server: Server, sources: Iterable[Callable[[], Iterable[Wait]]]) -> None:
        self._server, self._sources = server, list(sources)
        self._over: set[str] = set()
        self._restarts: Counter[str] = Counter()

    def __call__(self) -> None:
        """Look at every wait once. One that fails does not hold up the others."""
        over_before, self._over = self._over, set()
        errors: list[Exception] = []
        for source in self._sources:
            for wait in source():
                try:
                    self._advance(wait, wait.flow_run_id in over_before)
                except (QadError, OSError) as error:
                    errors.append(error)
        if errors:
            raise errors[0]

    def _advance(self, wait: Wait, was_over: bool) -> None:
        run_id = wait.flow_run_id
        found = self._server.flow_runs(id={"any_": [run_id]})
        state = found[0]["state_type"] if found else "CANCELLED"
        # An answer in the UI resumes its own flow run, which gets one round to happen.
        if state == "PAUSED" and was_over:
            self._resume(run_id)
        elif state == "PAUSED" and wait.is_over(self._server):
            self._over.add(run_id)
        elif state in (*FINAL, "CANCELLING") and wait.is_needed():
            if state in wait.restart_after and self._restarts[run_id] < MOST_RESTARTS:
                self._restarts[run_id] += 1
                self._resume(run_id)
            else:
                wait.end(cancelled=state.startswith("CANCEL"))

    def _resume(self, run_id: str) -> None:
        self._server.set_state(run_id, "SCHEDULED", name=RESUMING, force=True)
