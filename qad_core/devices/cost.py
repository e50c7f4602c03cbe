"""Device time by IBM's published baseline. It needs neither Qiskit nor an account."""

from dataclasses import dataclass

from qad_core.base.errors import QadError
from qad_core.base.text import duration
from qad_core.noise.source import n_pairs

# From the guides "Job limits" and "Workload usage" at quantum.cloud.ibm.com/docs.
MAX_EXECUTIONS = 10_000_000  # circuits × shots in one job
JOB_SECONDS = 2.0
SHOT_SECONDS = 0.00035  # a pause of 250 µs between shots, and a circuit of 100 µs


@dataclass(frozen=True)
class DeviceTime:
    """`shots` is per circuit. `seconds` is what IBM bills, so the queue is not in it."""

    circuits: int
    shots: int
    jobs: int
    seconds: float

    def __str__(self) -> str:
        work = f"{self.circuits:,} circuits × {self.shots:,} shots"
        return f"{work}, about {duration(self.seconds)} of device time"


def device_time(circuits: int, shots: int) -> DeviceTime:
    if circuits < 0 or shots < 1:
        raise QadError(f"A device needs at least one shot a circuit, got {circuits=} and {shots=}.")
    per_job = MAX_EXECUTIONS // shots
    jobs = -(-circuits // per_job) if per_job else circuits * -(-shots // MAX_EXECUTIONS)
    return DeviceTime(circuits, shots, jobs, jobs * JOB_SECONDS + circuits * shots * SHOT_SECONDS)


def gram_circuits(n_train: int, n_query: int, scales: int = 1) -> int:
    """Count a kernel's overlap circuits: each pair once, and each row with itself."""
    return scales * n_pairs(n_train, n_query)
