"""Score every model on every seed, and diagnose every kernel."""

from typing import Annotated, Any, NamedTuple

import numpy as np
from pandas import DataFrame
from pydantic import Field

from qad_core.base.arrays import Floats
from qad_core.base.errors import require
from qad_core.base.fields import Several, among
from qad_core.diagnostics.diagnose import diagnose_circuit, diagnose_kernel
from qad_core.diagnostics.spectrum import eigenspectrum
from qad_core.evaluation.sides import sides
from qad_core.evaluation.trials import Trial
from qad_core.evaluation.verdict import HEADINGS, Verdict, decide
from qad_core.pipeline.encoding import EncoderStep
from qad_core.pipeline.kernel_steps import CubicStep, Grams, KernelStep, RbfStep
from qad_core.pipeline.kernels import CircuitKernel
from qad_core.pipeline.method import MethodSteps
from qad_core.pipeline.methods import Methods, raw_baselines
from qad_core.pipeline.scoring import ScorerStep
from qad_core.pipeline.spec import BaselineName, MethodsSpec
from qad_core.pipeline.stages import Encoded
from qad_core.quantum.planner import plan
from qad_core.runs.execution import Execution
from qad_core.scorers.kernel import SCORERS
from qad_core.studies import four_maps
from qad_core.studies.four_maps import DetectorsSpec, Draw
from qad_core.studies.kernels.metrics import measure
from qad_core.studies.study import Findings

DIAGNOSED_ROWS = 200  # of training rows, and of test rows
RAW_BASELINES = ("knn", "isolation_forest")
_POLYNOMIAL = "polynomial"
BASELINE_MODELS = ("isolation_forest", "autoencoder", "lof")


class KernelsSpec(DetectorsSpec):
    scorers: Several[Annotated[str, among("scorer", SCORERS)]] = Field(
        default=("qsvm", "kpca"), description="The detectors on every kernel."
    )
    baselines: Several[BaselineName] = Field(
        default=BASELINE_MODELS, description="Classical detectors."
    )
    normalise_polynomial: bool = Field(
        default=True,
        description="Make its k(x, x) = 1. Otherwise an SVM finds the furthest rows most normal.",
    )
    raw_baselines: bool = Field(
        default=True, description="Let knn and the isolation forest on all columns compete too."
    )

    def methods(self) -> Methods:
        latent, classical = self.quantum.encoder(), self.quantum.encoder(classical=True)
        kernels: dict[str, tuple[EncoderStep, KernelStep]] = {
            f"quantum:{name}": (latent, step) for name, step in self.quantum.kernels().items()
        }
        kernels["rbf"] = classical, RbfStep(sklearn_scale=True)
        kernels[_POLYNOMIAL] = classical, CubicStep(self.normalise_polynomial)
        methods = {
            f"{name}:{scorer}": MethodSteps(*steps, ScorerStep.scorer(scorer, self.scoring))
            for name, steps in kernels.items()
            for scorer in self.scorers
        }
        for source in self.baselines:
            step = ScorerStep.baseline(source, self.scoring)
            methods[str(source)] = MethodSteps(classical, None, step)
        raw = MethodsSpec(scoring=self.scoring, baselines=RAW_BASELINES)
        return methods | (raw_baselines(raw) if self.raw_baselines else {})


class KernelsSeed(NamedTuple):
    trial: Trial
    diagnostics: list[dict[str, Any]]
    spectra: dict[str, Floats]


def compute(spec: KernelsSpec, context: Execution) -> Findings:
    for circuit in spec.quantum.circuits().values():
        plan(circuit, spec.data.n_train, spec.data.n_val + spec.data.n_test)
    if "autoencoder" in spec.baselines:
        purpose = "The autoencoder (`--set baselines=[isolation_forest,lof]` leaves it out)"
        context.step("load torch", lambda: require("torch", extra="torch", purpose=purpose))
    table, data = four_maps.table_of(spec.data, context), spec.data

    def work(seed: int) -> KernelsSeed:
        return _one_seed(spec, Draw(table, data, spec.quantum, seed))

    measured = four_maps.each_seed(spec.seed_list, context, "models", data.n_train, work)
    trials = [one.trial for one in measured]
    verdict = decide(trials, *sides(list(trials[0].test.scores)))
    tables = _tables(spec, measured)
    correlation = _correlation(tables["kernels"])
    return Findings(
        heading=HEADINGS[verdict.outcome],
        answer=_answer(verdict, tables["kernels"], correlation),
        scope=four_maps.scope(table, data, spec.quantum.qubits, trials),
        tables=tables,
        headline=["models"],
        results={
            "verdict": verdict.model_dump(),
            "dimension_correlation": correlation,
            "diagnosed_rows": min(DIAGNOSED_ROWS, data.n_train),
            "scorer": spec.scorers[0],
        },
        data_hash=table.digest,
    )


def _one_seed(spec: KernelsSpec, drawn: Draw) -> KernelsSeed:
    labels = drawn.rows.test.labels
    # Anomalies first, so that a sample of the test rows holds some.
    picked = np.argsort(-labels, kind="stable")[:: -(-len(labels) // DIAGNOSED_ROWS)]
    diagnostics, spectra = [], {}

    def diagnose(name: str, seed: int, rows: Encoded, grams: Grams) -> None:
        kernel = grams.kernel
        assert kernel
        sample = grams.train[:DIAGNOSED_ROWS, :DIAGNOSED_ROWS]
        tests, spectra[name] = rows.query.latents[-len(labels) :][picked], eigenspectrum(sample)
        among_tests = kernel.between(tests, tests)
        found = diagnose_kernel(spectra[name], among_tests, labels[picked]).model_dump()
        if isinstance(kernel, CircuitKernel):
            angles = kernel.angles_of(rows.training.latents[:DIAGNOSED_ROWS])
            found |= diagnose_circuit(kernel.circuit, angles, sample).model_dump()
        diagnostics.append({"seed": seed, "kernel": name, **found})

    scores = drawn.scores(spec.methods(), diagnose)
    return KernelsSeed(Trial.of(drawn.rows, scores), diagnostics, spectra)


def _tables(spec: KernelsSpec, measured: list[KernelsSeed]) -> dict[str, DataFrame]:
    seeds = DataFrame(
        {"seed": seed, "model": model, **measure(one.trial, model)}
        for seed, one in zip(spec.seed_list, measured, strict=True)
        for model in one.trial.test.scores
    )
    means = seeds.drop(columns=["seed", "f1_in_hindsight"]).groupby("model").mean()
    by_seed = DataFrame(row for one in measured for row in one.diagnostics)
    kernels = by_seed.drop(columns="seed").groupby("kernel", sort=False).mean(numeric_only=True)
    kernels.insert(0, "roc_auc", means.roc_auc[kernels.index + f":{spec.scorers[0]}"].to_numpy())
    return {
        "models": means.sort_values("roc_auc", ascending=False).reset_index(),
        "models by seed": seeds,
        "kernels": kernels.reset_index(),
        "kernels by seed": by_seed,
        "spectra": DataFrame(measured[0].spectra),
    }


def _correlation(kernels: DataFrame) -> dict[str, float] | None:
    """Correlate effective dimension with ROC-AUC, over the maps and the RBF kernel."""
    from scipy.stats import pearsonr

    pairs = kernels.loc[kernels.kernel != _POLYNOMIAL, ["effective_dimension", "roc_auc"]]
    if len(pairs) < 3 or (pairs.nunique() == 1).any():
        return None
    r, p = pearsonr(pairs.effective_dimension, pairs.roc_auc)
    return {"r": float(r), "p": float(p), "kernels": len(pairs)}


def _answer(verdict: Verdict, kernels: DataFrame, correlation: dict[str, float] | None) -> str:
    sentences = [verdict.sentence]
    if correlation:
        link = "a link" if correlation["p"] < 0.05 else "no clear link"
        sentences.append(
            f"Over {correlation['kernels']} kernels, effective dimension shows {link} to ROC-AUC "
            f"(r = {correlation['r']:+.2f}, p = {correlation['p']:.2g})."
        )
    sentences.append(
        f"A matrix product state of bond {kernels.bond_dimension.max():,.0f} or less gives each "
        "quantum kernel exactly."
    )
    return " ".join(sentences)
