"""Measure each map's kernel and detector at every error rate, number of shots and mitigation."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import Annotated, Any, Literal, NamedTuple, Self

import numpy as np
from pydantic import AfterValidator, Field, model_validator

from qad_core.base.arrays import Floats
from qad_core.base.errors import QadError
from qad_core.base.fields import ONE_OR_MORE, Several, among, either
from qad_core.evaluation.metrics import curve
from qad_core.evaluation.trials import Trial
from qad_core.noise.extrapolation import extrapolate
from qad_core.noise.kernel import relative_error
from qad_core.noise.mitigation import DiagonalLostError, mitigate, repair, with_tolerance
from qad_core.noise.settings import MAX_SHOTS, MITIGATIONS, MitigationSpec, NoiseSpec
from qad_core.noise.shots import shots_needed
from qad_core.noise.simulators import NoiseModel
from qad_core.noise.source import Blocks, OverlapRequest, sample
from qad_core.numerics.threads import in_pieces
from qad_core.pipeline.kernel_steps import RbfStep
from qad_core.pipeline.method import MethodSteps
from qad_core.pipeline.scoring import ScorerStep
from qad_core.quantum.circuit import Circuit
from qad_core.quantum.kernel import grams
from qad_core.quantum.planner import plan
from qad_core.runs.spec import Seeds
from qad_core.scorers.kernel import SCORERS
from qad_core.studies.four_maps import DetectorsSpec, Draw

PUBLISHED = "published"  # It scales the noise model itself, which no device can do.
PUBLISHED_SCALES = (1, 1.5, 2, 2.5, 3)

Mitigation = Annotated[str, among("mitigation", [*MITIGATIONS, PUBLISHED])]
_AXIS = (
    ONE_OR_MORE,
    Field(min_length=1, max_length=32),
    AfterValidator(lambda values: tuple(sorted(set(values)))),
)
Errors = Annotated[tuple[Annotated[float, Field(ge=0, le=0.1)], ...], *_AXIS]
ShotCounts = Annotated[tuple[Annotated[int, Field(ge=5, le=MAX_SHOTS)], ...], *_AXIS]
Widths = Annotated[
    Literal["auto"]
    | Annotated[
        tuple[Annotated[int, Field(ge=1, le=256)], ...],
        ONE_OR_MORE,
        Field(max_length=32),
        AfterValidator(lambda values: tuple(sorted(set(values)))),
    ],
    either("auto, or a list of qubit counts from 1 to 256"),
]


class NoiseStudySpec(DetectorsSpec):
    seeds: Seeds = Field(default=5, description="A count, or a list.")
    scorer: Annotated[str, among("scorer", SCORERS)] = Field(
        default="qsvm", description="The detector on every kernel."
    )
    errors: Errors = Field(
        default=(1e-4, 1e-3, 2e-3, 5e-3, 0.01, 0.02),
        description="Depolarising error p of one-qubit gates; 10p on CNOTs, and 2p at readout.",
    )
    shots: ShotCounts = Field(
        default=(64, 256, 1024, 4096), description="Per kernel value, shared among noise scales."
    )
    mitigations: Several[Mitigation] = Field(
        default=("none", "default"), description="The recipes to compare."
    )
    widths: Widths = Field(
        default="auto",
        description="Qubits on which the best map is tried too. auto doubles quantum.qubits as far "
        "as the data goes, and [] tries none.",
    )
    width_error: float = Field(default=1e-3, gt=0, le=0.1, description="The error p of `widths`.")
    tolerance: float = Field(
        default=0.01, gt=0, le=0.5, description="The loss of ROC-AUC that still keeps the quality."
    )

    @model_validator(mode="after")
    def _one_can_run(self) -> Self:
        if self.mitigations == (PUBLISHED,):
            raise QadError(f"No device can run {PUBLISHED}. Add none or default to mitigations.")
        return self


class NoiseSetting(NamedTuple):
    map: str
    mitigation: str
    error: float
    shots: int

    def __str__(self) -> str:
        return ":".join(map(str, self))

    @property
    def how(self) -> MitigationSpec:
        how = MitigationSpec.model_validate(self.mitigation)
        return how if self.error else how.for_shots_alone()


class NoiseSeed(NamedTuple):
    """A trial's methods are `rbf`, each exact map, and each cell that could be mitigated."""

    trial: Trial
    cells: list[dict[str, Any]]
    maps: list[dict[str, Any]]


def check_fits(spec: NoiseStudySpec) -> float:
    """Estimate the seconds that the noisy kernels take, or refuse a circuit, before any work."""
    model, data = NoiseModel(NoiseSpec(error=spec.errors[-1])), spec.data
    how = MitigationSpec.model_validate("bit_flips" if "bit_flips" in spec.mitigations else "none")
    n_scales = 1 + any(name != "none" for name in spec.mitigations)
    n_grams = len(spec.seed_list) * len(spec.errors) * n_scales
    costs = [
        model.check_fits(circuit, data.n_train, data.n_val + data.n_test, how)
        for circuit in spec.quantum.circuits().values()
    ]
    return sum(cost.total_seconds(n_grams) for cost in costs)


def measure_seed(spec: NoiseStudySpec, drawn: Draw) -> NoiseSeed:
    circuits = spec.quantum.circuits()
    names, parts = list(circuits), {}
    drawn.encoded()  # Once, before the threads need it.

    def work(start: int, stop: int) -> None:
        for name in names[start:stop]:
            parts[name] = _measure_map(spec, drawn, name, circuits[name])

    in_pieces(work, len(names), item_seconds=1.0)
    scorer = ScorerStep.scorer(spec.scorer, spec.scoring)
    twin = MethodSteps(spec.quantum.encoder(classical=True), RbfStep(), scorer)
    scores = drawn.scores({"rbf": twin})
    cells, maps = [], []
    for own_scores, own_cells, facts in map(parts.__getitem__, names):
        scores |= own_scores
        cells += own_cells
        maps.append(facts)
    return NoiseSeed(Trial.of(drawn.rows, scores), cells, maps)


def _measure_map(
    spec: NoiseStudySpec, drawn: Draw, name: str, circuit: Circuit
) -> tuple[dict[str, Floats], list[dict[str, Any]], dict[str, Any]]:
    angles = spec.quantum.angles_of(drawn.latent(), circuit)
    rows = angles.train, angles.query
    exact = Blocks(
        *grams(plan(circuit, len(angles.train), len(angles.query)), *rows),
        np.ones(len(angles.query)),
    )
    scores: dict[str, Floats] = {}

    def detect(method: str, blocks: Blocks) -> dict[str, float]:
        scores[method] = drawn.score_blocks(blocks, ScorerStep.scorer(spec.scorer, spec.scoring))
        val, test = np.split(scores[method], [len(drawn.rows.val.labels)])
        return {
            "val_roc_auc": curve(drawn.rows.val.labels, val).roc_auc(),
            "roc_auc": curve(drawn.rows.test.labels, test).roc_auc(),
        }

    facts = {"seed": drawn.seed, "map": name, **detect(name, exact)}
    facts["shots_needed"] = shots_needed(exact.train)
    cells, request = [], OverlapRequest(circuit, *rows, (1,), None, drawn.seed)
    for cell, blocks in _noisy_blocks(spec, name, request):
        line = {"seed": drawn.seed, **cell._asdict()}
        if blocks is not None:
            line |= detect(str(cell), blocks)
            line["val_loss"] = facts["val_roc_auc"] - line["val_roc_auc"]
            line["loss"] = facts["roc_auc"] - line["roc_auc"]
            line["kernel_error"] = relative_error(blocks.train, exact.train)
            with np.errstate(invalid="ignore"):  # A constant Gram has no correlation.
                line["correlation"] = np.corrcoef(blocks.train.ravel(), exact.train.ravel())[0, 1]
        cells.append(line)
    return scores, cells, facts


def _noisy_blocks(
    spec: NoiseStudySpec, name: str, request: OverlapRequest
) -> Iterator[tuple[NoiseSetting, Blocks | None]]:
    """Yield each cell's kernel, or None where its diagonal is too small to correct."""
    for error in spec.errors:
        chances = _Chances(request, error)
        for mitigation, shots in product(spec.mitigations, spec.shots):
            cell = NoiseSetting(name, mitigation, error, shots)
            # A cell's shots do not depend on which other cells there are.
            seed = int(
                np.random.SeedSequence([request.seed, *str(cell).encode()]).generate_state(1)[0]
            )
            if mitigation == PUBLISHED:
                yield cell, _published(chances, shots, seed)
                continue
            how = cell.how
            asked = replace(request, scales=how.measured_scales, shots=how.circuit_shots(shots))
            asked = with_tolerance(chances.model(), asked, how)
            folded = np.array([chances[1, scale, asked.bit_flips] for scale in asked.scales])
            try:
                yield cell, mitigate(sample(folded, asked.shots, seed), asked, how)
            except DiagonalLostError:
                yield cell, None


class _Chances(dict[tuple[float, int, int], Floats]):
    """The chances of a match by (factor on the error rates, folding scale, bit flips)."""

    def __init__(self, request: OverlapRequest, error: float) -> None:
        self.request, self._error = request, error

    def model(self, factor: float = 1) -> NoiseModel:
        error = self._error * factor
        return NoiseModel(NoiseSpec(error=error, two_qubit=min(10 * error, 1.0)))

    def __missing__(self, key: tuple[float, int, int]) -> Floats:
        factor, scale, bit_flips = key
        request = replace(self.request, scales=(scale,), bit_flips=bit_flips)
        return self.setdefault(key, self.model(factor).measure(request)[0])


def _published(chances: _Chances, shots: int, seed: int) -> Blocks:
    """Extrapolate linearly from five scaled noise models, and clip negative eigenvalues."""
    scaled = np.array([chances[factor, 1, 0] for factor in PUBLISHED_SCALES])
    values = extrapolate(sample(scaled, shots // len(scaled), seed), PUBLISHED_SCALES, "linear")
    return repair(Blocks.from_pairs(values, len(chances.request.train), len(chances.request.query)))
