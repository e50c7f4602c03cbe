"""A kernel as it would come back from a device: measured, then mitigated."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from pydantic import TypeAdapter, ValidationError

from qad_core.base.arrays import Floats
from qad_core.base.errors import QadError
from qad_core.noise.mitigation import mitigate, with_tolerance
from qad_core.noise.settings import MitigationSpec, NoiseSpec, Shots
from qad_core.noise.simulators import NoiseModel
from qad_core.noise.source import Blocks, OverlapRequest, sample
from qad_core.quantum.circuit import Circuit
from qad_core.quantum.kernel import checked_rows, grams
from qad_core.quantum.planner import plan


def noisy_grams(
    circuit: Circuit,
    train: ArrayLike,
    query: ArrayLike,
    *,
    shots: int | None = None,
    noise: NoiseSpec | Mapping[str, Any] | float | None = None,
    mitigation: MitigationSpec | Mapping[str, Any] | str = "default",
    seed: int = 0,
) -> Blocks:
    """Return the fidelity kernel of rows of angles. The settings are those of a spec."""
    try:
        rates, how = NoiseSpec.model_validate(noise), MitigationSpec.model_validate(mitigation)
        shots = TypeAdapter(Shots).validate_python(shots)
    except ValidationError as error:
        raise QadError(str(error)) from error
    how = how if rates.active else how.for_shots_alone()
    train = checked_rows(train, "the training rows", circuit.n_features)
    rows = train, checked_rows(query, "the query rows", circuit.n_features)
    request = OverlapRequest(circuit, *rows, how.measured_scales, how.circuit_shots(shots), seed)
    if rates.active:
        request = with_tolerance(model := NoiseModel(rates), request, how)
        return mitigate(model.measure(request), request, how)
    exact = grams(plan(circuit, len(rows[0]), len(rows[1])), *rows)
    return mitigate(sample_exact(*exact, request), request, how)


def sample_exact(train: Floats, query: Floats, request: OverlapRequest) -> Floats:
    """Measure an exact kernel with shots alone, as `OverlapSource.measure` would."""
    chances = Blocks(train, query, np.ones(len(query))).to_pairs()
    return sample(np.tile(chances, (len(request.scales), 1)), request.shots, request.seed)


def relative_error(estimate: Floats, exact: Floats) -> float:
    """Return ‖estimate − exact‖ / ‖exact‖ in the Frobenius norm."""
    return float(np.linalg.norm(estimate - exact) / (np.linalg.norm(exact) + 1e-150))
