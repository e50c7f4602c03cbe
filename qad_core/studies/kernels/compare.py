"""Score every model on every seed, and diagnose every kernel."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Annotated, Any, NamedTuple

import numpy as np
from pandas import DataFrame
from pydantic import Field

from qad_core.base.arrays import Floats
from qad_core.base.errors import require
from qad_core.base.fields import among
from qad_core.diagnostics.diagnose import diagnose_circuit, diagnose_kernel
from qad_core.diagnostics.spectrum import eigenspectrum
from qad_core.evaluation.sides import sides
from qad_core.evaluation.trials import Trial
from qad_core.evaluation.verdict import HEADINGS, Verdict, decide
from qad_core.numerics.distances import rbf_gram
from qad_core.quantum.circuit import Circuit
from qad_core.quantum.kernel import circuit_gram
from qad_core.quantum.planner import plan
from qad_core.runs.execution import Execution
from qad_core.runs.kernels import Grams
from qad_core.runs.stages import Encoded, baselines, encode, score
from qad_core.scorers.baselines import BASELINES
from qad_core.scorers.kernel import SCORERS
from qad_core.studies import four_maps
from qad_core.studies.four_maps import DetectorsSpec, Draw, Several
from qad_core.studies.kernels.metrics import measure
from qad_core.studies.study import Findings

DIAGNOSED_ROWS = 200  # of training rows, and of test rows
RAW_BASELINES = ("knn", "isolation_forest")
_POLYNOMIAL = "polynomial"
BASELINE_MODELS = ("isolation_forest", "autoencoder", "lof")


class KernelsSpec(DetectorsSpec):
    scorers: Several[Annotated[str, among("scorer", SCORERS)]] = ("qsvm", "kpca")
    baselines: Several[Annotated[str, among("baseline", BASELINES)]] = BASELINE_MODELS
    normalise_polynomial: bool = Field(
        default=True,
        description="Make its k(x, x) = 1. Otherwise an SVM finds the furthest rows most normal.",
    )
    raw_baselines: bool = Field(
        default=True, description="Let knn and the isolation forest on all columns compete too."
    )


class Kernel(NamedTuple):
    name: str
    rows: Encoded
    between: Callable[[Floats, Floats], Floats]
    diagonal: Floats | None = None  # of the query rows, if it is not 1
    circuit: Circuit | None = None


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
        return _one_seed(spec, four_maps.draw(table, data, spec.quantum.qubits, seed))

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
    seed, classical = drawn.seed, spec.quantum.for_classical(drawn.latent)
    labels = drawn.rows.test.labels
    # Anomalies first, so that a sample of the test rows holds some.
    picked = np.argsort(-labels, kind="stable")[:: -(-len(labels) // DIAGNOSED_ROWS)]
    scores: dict[str, Floats] = {}
    diagnostics, spectra = [], {}
    for name, rows, between, diagonal, circuit in _kernels(spec, drawn.latent, classical):
        train, query = between(rows.train, rows.train), between(rows.query, rows.train)
        blocks = Grams(train, query, 0.0, {}, diagonal)
        scores |= {f"{name}:{s}": score(blocks, s, spec.scoring, seed) for s in spec.scorers}
        sample, tests = train[:DIAGNOSED_ROWS, :DIAGNOSED_ROWS], rows.query[-len(labels) :][picked]
        spectra[name] = eigenspectrum(sample)
        found = diagnose_kernel(spectra[name], between(tests, tests), labels[picked]).model_dump()
        if circuit:
            found |= diagnose_circuit(circuit, rows.train[:DIAGNOSED_ROWS], sample).model_dump()
        diagnostics.append({"seed": seed, "kernel": name, **found})
    scores |= {name: baselines(classical, name, spec.scoring, seed) for name in spec.baselines}
    if spec.raw_baselines:
        raw = encode(drawn.rows, "none", 0, seed)
        scores |= {
            f"raw:{name}": baselines(raw, name, spec.scoring, seed) for name in RAW_BASELINES
        }
    return KernelsSeed(drawn.trial(scores), diagnostics, spectra)


def _kernels(spec: KernelsSpec, latent: Encoded, classical: Encoded) -> Iterator[Kernel]:
    for name, circuit in spec.quantum.circuits().items():
        between = partial(circuit_gram, circuit, backend="auto", precision="float64")
        angles = spec.quantum.angles_of(latent, circuit)
        yield Kernel(f"quantum:{name}", angles, between, circuit=circuit)
    # scikit-learn's gamma="scale", which on standardised rows is the RBF twin's γ.
    gamma = 1 / (classical.train.shape[1] * classical.train.var())
    yield Kernel("rbf", classical, partial(rbf_gram, gamma=gamma))
    # (γ⟨x, y⟩ + 1)³ is the cube of an inner product, of rows with one more column.
    train, query = (
        np.column_stack([np.sqrt(gamma) * rows, np.ones(len(rows))])
        for rows in (classical.train, classical.query)
    )
    if spec.normalise_polynomial:
        train, query = (rows / np.linalg.norm(rows, axis=1)[:, None] for rows in (train, query))
    own = (query**2).sum(axis=1) ** 3
    yield Kernel(_POLYNOMIAL, Encoded(train, query), lambda a, b: (a @ b.T) ** 3, own)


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
