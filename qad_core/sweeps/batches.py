"""Work through a sweep's batches, in this process or on a Dask cluster."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING, Any, TypeVar

from qad_core.base.errors import QadError, require
from qad_core.pipeline.identity import engine_digest
from qad_core.runs.stages import Stages
from qad_core.sweeps.cells import SweepCells
from qad_core.sweeps.measure import Outcome, Work, describe, measure

if TYPE_CHECKING:
    from distributed import Client, Future

W = TypeVar("W")
R = TypeVar("R")

CONNECT_SECONDS = 5
FIRST_WORKER_SECONDS = 60


def run_batches(cells: SweepCells, stages: Stages, cluster: "Client | None") -> None:
    """Measure and record all that is left, with one `search` step per batch."""
    workers = _workers(cluster) if cluster else 1
    batches = as_finished(cluster, _measure_batch if cluster else measure, cells.batches(workers))
    for number, outcomes in enumerate(batches, 1):
        stages.step("search", f"batch {number}", partial(cells.record, outcomes))


@contextmanager
def connect(
    address: str | None, open_client: Callable[..., AbstractContextManager] | None = None
) -> Iterator["Client | None"]:
    """Yield a client of the Dask scheduler at `address`, or None without an address."""
    if address is None:
        yield None
        return
    distributed = require("distributed", extra="dask", purpose="A sweep on Dask")
    with ExitStack() as stack:
        try:
            if not address.strip():  # Dask would start a cluster of its own.
                raise ValueError("the address is empty")
            opening = (open_client or distributed.Client)(address, timeout=CONNECT_SECONDS)
            client = stack.enter_context(opening)
            client.wait_for_workers(1, timeout=FIRST_WORKER_SECONDS)
        except (OSError, ValueError) as error:
            raise QadError(
                f"Cannot use the Dask scheduler at {address!r}: {error}. Give an address such as "
                "tcp://HOST:8786, of a scheduler that has a worker."
            ) from error
        yield client


def as_finished(cluster: "Client | None", do: Callable[[W], R], works: Iterator[W]) -> Iterator[R]:
    """Keep every worker busy, with few works in memory, and yield each result as it finishes."""
    if cluster is None:
        yield from map(do, works)
        return
    from distributed import as_completed

    most, running = 2 * _workers(cluster), as_completed(loop=cluster.loop)
    while True:
        for work in islice(works, most - running.count()):
            running.add(_submit(cluster, do, work))
        if running.is_empty():
            return
        yield _result(next(running))


def _workers(cluster: "Client") -> int:
    return sum(cluster.nthreads().values()) or 1


def each_on(cluster: "Client | None", do: Callable[[W], R], works: Sequence[W]) -> list[R]:
    """Do a few pieces of work, here or at once on the cluster, and return results in order."""
    if cluster is None:
        return list(map(do, works))
    return list(map(_result, [_submit(cluster, do, work) for work in works]))


def _submit(cluster: "Client", do: Callable[[W], object], work: W) -> "Future":
    return cluster.submit(_on_a_worker, do, work, engine_digest(), pure=False)


def _result(future: "Future") -> Any:
    try:
        return future.result()
    except (Exception, CancelledError) as error:
        raise QadError(
            f"A batch failed on the Dask cluster: {describe(error)} Finished results are kept, so "
            "the same command resumes."
        ) from error


def _on_a_worker(do: Callable[[W], R], work: W, engine: str) -> R:
    if engine != engine_digest():
        raise QadError("A worker has other versions of qad, NumPy, SciPy or scikit-learn.")
    return do(work)


def _measure_batch(batch: Sequence[Work]) -> list[Outcome]:
    return list(measure(batch))
