"""Estimate a kernel as a device would, and say how far the estimate is from the exact one."""

from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import Field

from qad_core.base.arrays import Floats
from qad_core.base.fields import Section
from qad_core.noise.expectations import sample_expectations
from qad_core.noise.kernel import sample_exact
from qad_core.noise.mitigation import mitigate, mitigate_expectations, with_tolerance
from qad_core.noise.planner import NoisyCost
from qad_core.noise.settings import MitigationSpec
from qad_core.noise.shots import shots_needed
from qad_core.noise.source import Blocks, OverlapRequest
from qad_core.quantum.planner import KernelPlan
from qad_core.quantum.projected import Gamma, projected_block, projected_gamma

Facts = dict[str, float]

_SAMPLED = 400


class Estimate(NamedTuple):
    blocks: Blocks
    facts: Facts
    values: np.ndarray  # (3, few) of the query block: exact, as measured, and mitigated


class Measurement(Section):
    """Its JSON holds all that decides an estimate, apart from the circuit, rows and seed."""

    shots: int | None  # of each circuit
    mitigation: MitigationSpec
    source_name: str | None = None  # None for shots alone
    source: Annotated[Any, Field(exclude=True)] = None
    on_device: bool = False
    cost: Annotated[NoisyCost, Field(exclude=True)]  # an estimate, for one seed

    def estimate(
        self, plan: KernelPlan, train: Floats, query: Floats, exact: Blocks, seed: int, gamma: Gamma
    ) -> Estimate:
        """Measure and mitigate. `exact` gives the errors, and the chances if there is no noise."""
        scales = self.mitigation.measured_scales
        request = OverlapRequest(plan.circuit, train, query, scales, self.shots, seed)
        if plan.kernel == "projected":
            raw, mitigated, facts = self._projected(plan, request, gamma)
        else:
            raw, mitigated, facts = self._fidelities(request, exact)
        errors = {"raw_error": _error(raw, exact), "error": _error(mitigated, exact)}
        size = exact.query.size
        picked = np.random.default_rng(0).choice(size, min(size, _SAMPLED), replace=False)
        values = [own.query.ravel()[picked] for own in (exact, raw, mitigated)]
        return Estimate(mitigated, facts | errors, np.array(values, dtype=np.float32))

    def _fidelities(self, request: OverlapRequest, exact: Blocks) -> tuple[Blocks, Blocks, Facts]:
        if self.source is None:
            measured = sample_exact(exact.train, exact.query, request)
        else:
            request = with_tolerance(self.source, request, self.mitigation)
            measured = self.source.measure(request)
        raw = Blocks.from_pairs(measured[0], len(request.train), len(request.query))
        noisy = None if self.source is None else raw.train
        facts = {
            "diagonal": float(raw.train.diagonal().mean()),
            "shots_needed": shots_needed(
                exact.train, noisy=noisy, n_qubits=request.circuit.n_qubits
            ),
        } | ({"bit_flips": request.bit_flips} if self.mitigation.bit_flips else {})
        return raw, mitigate(measured, request, self.mitigation), facts

    def _projected(
        self, plan: KernelPlan, request: OverlapRequest, gamma: Gamma
    ) -> tuple[Blocks, Blocks, Facts]:
        if self.source is None:
            measured = sample_expectations(
                plan.engine.embed(request.rows)[None], request.shots, request.seed
            )
        else:
            measured = self.source.expectations(request)

        def blocks(vectors: Floats) -> tuple[Blocks, float]:
            train, query = np.split(vectors.reshape(len(vectors), -1), [len(request.train)])
            own = projected_gamma(train, gamma)
            grams = projected_block(train, train, own), projected_block(query, train, own)
            return Blocks(*grams, np.ones(len(query))), own

        mitigated, used = blocks(mitigate_expectations(measured, request, self.mitigation))
        return blocks(measured[0])[0], mitigated, {"measured_gamma": used}


def _error(estimate: Blocks, exact: Blocks) -> float:
    """Return the relative Frobenius error of the training Gram and the query block together."""
    norm = np.linalg.norm
    missed = np.hypot(norm(estimate.train - exact.train), norm(estimate.query - exact.query))
    return float(missed / np.hypot(norm(exact.train), norm(exact.query)))
