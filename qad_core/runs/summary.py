"""The summary of a run: what `run` returns, `summary.json` holds and `qad run --json` prints."""

from pydantic import BaseModel, ConfigDict

from qad_core.evaluation.verdict import Verdict

FORMAT_VERSION = 1


class Record(BaseModel):
    model_config = ConfigDict(frozen=True)


class MethodResult(Record):
    """Means over seeds, on test rows unless the name says otherwise."""

    roc_auc: float
    roc_auc_std: float | None  # over seeds; None for one seed
    average_precision: float
    max_sic: float | None  # None with fewer than 26 normal test rows
    val_roc_auc: float


class TwinGap(Record):
    """The quantum method's test ROC-AUC minus its twin's, with a 95% interval."""

    difference: float
    interval: tuple[float, float] | None


class KernelResult(Record):
    """Means over seeds. `concentration` is the variance of the off-diagonal training entries."""

    mean: float
    concentration: float
    bandwidth: float | None = None
    max_angle: float | None = None
    gamma: float | None = None
    seconds: float


class Simulation(Record):
    """What the quantum kernel cost, over all seeds."""

    qubits: int
    method: str
    device: str
    bond: int | None
    precision: str
    kernel_values: int
    seconds: float
    peak_bytes: int  # the planner's estimate for one seed


class DataUsed(Record):
    name: str
    distinct_rows: int
    duplicate_rows: int
    columns: int
    n_train: int
    n_val: int
    n_test: int
    test_anomalies: int


class Summary(Record):
    """`run_id` and `folder` are None for a run that was not saved."""

    format_version: int = FORMAT_VERSION
    run_id: str | None = None
    folder: str | None = None
    flow_run_id: str | None = None
    data: DataUsed
    feature_map: str
    seeds: int
    verdict: Verdict
    results: dict[str, MethodResult]
    twins: dict[str, TwinGap]
    kernels: dict[str, KernelResult]
    simulation: Simulation
