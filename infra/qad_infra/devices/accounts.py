"""IBM's runtime, and a local stand-in that keeps its jobs as IBM would. Only this calls either."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Literal

import numpy as np

from qad_core.base.errors import QadError, require
from qad_core.base.files import atomic_folder
from qad_core.devices.cost import JOB_SECONDS, SHOT_SECONDS
from qad_core.devices.names import LEAST_BUSY, is_fake
from qad_core.devices.snapshots import runtime, snapshot
from qad_core.devices.transpiling import with_delays
from qad_infra.settings import load_settings, settings_file, state_folder


@dataclass(frozen=True)
class Progress:
    """`seconds` is None until the usage is final."""

    state: Literal["waiting", "done", "failed"]
    seconds: float | None = None
    reason: str = ""


class Account(ABC):
    # How long a job may take to appear in the list, before it is taken not to exist.
    settle_seconds: float
    _token = ""

    @abstractmethod
    def backend(self, device: str, n_qubits: int = 1) -> Any: ...

    @abstractmethod
    def submit(self, device: str, pubs: Sequence[Any], shots: int, tag: str, limit: int) -> str:
        """Return the job's id. After an error, the job may or may not exist."""

    @abstractmethod
    def find(self, tag: str) -> str | None: ...

    @abstractmethod
    def progress(self, job_id: str) -> Progress: ...

    @abstractmethod
    def bits(self, job_id: str) -> list[Any]:
        """Return a finished job's `BitArray`s, one for each of its pubs."""

    @abstractmethod
    def cancel(self, job_id: str) -> None: ...

    @contextmanager
    def _calling(self, doing: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # The runtime lets through those of several HTTP libraries.
            cause = " ".join(str(error).split())
            cause = (cause.replace(self._token, "…") if self._token else cause)[:400]
            raise QadError(
                f"IBM's runtime cannot {doing}. {type(error).__name__}: {cause}"
            ) from None


def account_for(device: str) -> Account:
    if is_fake(device):
        return FakeAccount()
    settings = load_settings()
    token, instance = settings.ibm_token, settings.ibm_instance
    if token is None or not instance:
        missing = "QAD_IBM_INSTANCE is" if token else "QAD_IBM_TOKEN is"
        raise QadError(
            f"{device} needs an IBM Quantum account, and {missing} not set. Put QAD_IBM_TOKEN (an "
            f"API key) and QAD_IBM_INSTANCE (a name or CRN) in {settings_file()}. To try the "
            "steps without an account, name the device ibm_fake_manila."
        )
    return _logged_in(token.get_secret_value(), instance)


@cache
def _logged_in(token: str, instance: str) -> "IbmAccount":
    return IbmAccount(token, instance)


class IbmAccount(Account):
    settle_seconds = 300

    def __init__(self, token: str, instance: str) -> None:
        self._token, service = token, runtime().QiskitRuntimeService
        with self._calling("log in. Check QAD_IBM_TOKEN and QAD_IBM_INSTANCE"):
            self._service = service(channel="ibm_quantum_platform", token=token, instance=instance)

    def backend(self, device: str, n_qubits: int = 1) -> Any:
        with self._calling(f"find {device} among this instance's devices"):
            if device == LEAST_BUSY:
                return self._service.least_busy(min_num_qubits=n_qubits)
            return self._service.backend(device)

    def submit(self, device: str, pubs: Sequence[Any], shots: int, tag: str, limit: int) -> str:
        backend = self.backend(device)
        with self._calling("submit a job"):
            return _run(backend, pubs, shots, tag, limit).job_id()

    def find(self, tag: str) -> str | None:
        with self._calling("list the jobs"):
            return next((job.job_id() for job in self._service.jobs(job_tags=[tag])), None)

    def progress(self, job_id: str) -> Progress:
        with self._calling(f"read the job {job_id}"):
            job = self._service.job(job_id)
            status = job.status()
            if status not in job.JOB_FINAL_STATES:
                return Progress("waiting")
            # `job.usage()` is 0 while the usage is pending, which would release the reserve.
            usage = job.metrics().get("usage", {})
            final = usage.get("status", "pending") != "pending"
            seconds = usage.get("qpu_charge_time_seconds") if final else None
            if status == "DONE":
                return Progress("done", seconds)
            return Progress("failed", seconds, job.error_message() or "It was cancelled.")

    def bits(self, job_id: str) -> list[Any]:
        with self._calling(f"fetch the results of {job_id}"):
            return _bits(self._service.job(job_id))

    def cancel(self, job_id: str) -> None:
        with self._calling(f"cancel the job {job_id}"):
            self._service.job(job_id).cancel()


class FakeAccount(Account):
    """Runs the runtime's Sampler on its fake back ends. A job outlives the process that sent it."""

    settle_seconds = 0

    def backend(self, device: str, n_qubits: int = 1) -> Any:
        require("qiskit_aer", extra="qiskit", purpose="A fake device")
        return snapshot(device.removeprefix("ibm_"))

    def submit(self, device: str, pubs: Sequence[Any], shots: int, tag: str, limit: int) -> str:
        backend = self.backend(device)
        with self._calling(f"simulate a job on {device}"):
            # A device's qubits decay while they wait, but the runtime's fake sees only delays.
            pubs = [(with_delays(circuit, backend.target), angles) for circuit, angles in pubs]
            found = _bits(job := _run(backend, pubs, shots, tag, limit))
        seconds = JOB_SECONDS + SHOT_SECONDS * shots * sum(bits.size for bits in found)
        about = {"tag": tag, "seconds": seconds, "widths": [bits.num_bits for bits in found]}
        with atomic_folder(self._folder(job.job_id())) as folder:
            np.savez_compressed(folder / "bits.npz", *(bits.array for bits in found))
            (folder / "job.json").write_text(json.dumps(about))
        return job.job_id()

    def find(self, tag: str) -> str | None:
        ids = (path.parent.name for path in self._folder().glob("*/job.json"))
        return next((job_id for job_id in ids if self._about(job_id)["tag"] == tag), None)

    def progress(self, job_id: str) -> Progress:
        return Progress("done", self._about(job_id)["seconds"])

    def bits(self, job_id: str) -> list[Any]:
        from qiskit.primitives import BitArray

        with np.load(self._folder(job_id) / "bits.npz") as arrays:
            return list(map(BitArray, arrays.values(), self._about(job_id)["widths"]))

    def cancel(self, job_id: str) -> None:
        """A fake job has ended by the time it has an id."""

    def _about(self, job_id: str) -> dict[str, Any]:
        return json.loads((self._folder(job_id) / "job.json").read_bytes())

    def _folder(self, job_id: str = "") -> Path:
        return state_folder("devices", "fake") / job_id


def _run(backend: Any, pubs: Sequence[Any], shots: int, tag: str, limit: int) -> Any:
    options = {"max_execution_time": limit, "environment": {"job_tags": ["qad", tag]}}
    return runtime().Sampler(mode=backend, options=options).run(pubs, shots=shots)


def _bits(job: Any) -> list[Any]:
    return [result.join_data() for result in job.result()]
