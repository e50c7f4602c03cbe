"""The diagnostics that a summary holds."""

from pydantic import BaseModel, ConfigDict


class KernelDiagnostics(BaseModel):
    """The three dimensions count the directions that the training Gram uses, from 1 to its rows."""

    model_config = ConfigDict(frozen=True)

    effective_dimension: float  # exp(entropy of the eigenvalues)
    participation_ratio: float
    tail_dimension: float
    alignment: float  # centred, with the labels


class CircuitDiagnostics(BaseModel):
    model_config = ConfigDict(frozen=True)

    geometric_difference: float  # the smallest over classical kernels of the same angles
    closest_classical: str
    ridge: float
    expressibility: float | None  # None above 10 qubits
    entanglement: float | None  # None if it would take far longer than the kernel
    bond_dimension: int


class Diagnostics(BaseModel):
    """Of the exact kernels, on some training and validation rows of the first seed."""

    model_config = ConfigDict(frozen=True)

    train_rows: int
    val_rows: int
    kernels: dict[str, KernelDiagnostics]
    circuit: CircuitDiagnostics
