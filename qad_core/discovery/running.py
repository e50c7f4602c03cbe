"""One discovery, written once: search, choose each side's best, and confirm those once."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from qad_core.base.errors import QadError
from qad_core.base.trees import Tree, given_keys, validated
from qad_core.discovery.climbing import Rated
from qad_core.discovery.designs import Design
from qad_core.discovery.search import DesignSearch
from qad_core.discovery.spec import load_discovery
from qad_core.discovery.writer import save_discovery
from qad_core.pipeline.encoding import EncoderStep
from qad_core.pipeline.extras import check_extras
from qad_core.pipeline.method import MethodSteps
from qad_core.pipeline.scoring import ScorerStep
from qad_core.quantum.circuit import Circuit
from qad_core.quantum.own_circuits import OwnCircuit
from qad_core.runs.discovery_summary import (
    CIRCUIT_FILE,
    DiscoverySummary,
    FoundCircuit,
    FoundKernel,
)
from qad_core.runs.evaluation import evaluate
from qad_core.runs.execution import Execution, PageWriter
from qad_core.runs.folders import check_writable
from qad_core.runs.pipeline import make_job, run_seeds
from qad_core.runs.planning import plan_methods
from qad_core.runs.pools import fit_to_pools, pools
from qad_core.runs.spec import RunSpec
from qad_core.runs.stages import ingest
from qad_core.scorers.settings import ScoringSpec
from qad_core.sweeps.confirmation import Confirmation
from qad_core.sweeps.journal import Journal

_MOST_POINTS = 500  # of a long search's history


def run_discovery(
    tree: Tree, out: str | Path | None, how: Execution, write_pages: PageWriter
) -> DiscoverySummary:
    spec = load_discovery(tree)
    check_extras([validated(RunSpec, {"baselines": spec.baselines})])  # before the search
    if out is not None:
        check_writable(Path(out))
    table = how.stages.call(ingest, *spec.data.source)
    fit_to_pools(table, spec.data)
    with TemporaryDirectory(prefix="qad-") as scratch:
        search = DesignSearch(spec, table, Journal(Path(scratch if out is None else out)), how)
        search.run()
        circuits, kernels = how.step("search", search.finals, "finalists")
    best, rival = (max(side, key=lambda rated: rated.fitness) for side in (circuits, kernels))
    if not best.roc_auc or not rival.roc_auc:
        raise QadError(
            "No candidate could be scored: the columns that they read hardly vary in the normal "
            "rows. Raise search.candidates, or leave such columns out with --ignore."
        )
    done = _confirm(search, best.design, rival.design)
    front = _front(circuits, best)
    summary = _summary(search, best, rival, front, circuits, done)
    if out is None:
        return summary
    files = [_circuit(search, rated.design) for rated in front]
    records = spec, summary, done, rival.design, files
    return how.step(
        "report", lambda: save_discovery(*records, Path(out), how.stages.seconds, write_pages)
    )


def searched_method(
    design: Design, columns: Sequence[str], scoring: ScoringSpec
) -> tuple[str, MethodSteps]:
    """Return the classical side's winner, and its name."""
    steps = MethodSteps(
        replace(EncoderStep.named("none"), columns=tuple(columns)),
        design.classical_kernel(),
        ScorerStep.scorer(design.scorer, design.scoring(scoring)),
    )
    return f"raw:searched-{design.shape}:{design.scorer}", steps


def _circuit(search: DesignSearch, design: Design) -> Circuit:
    """Idle wires are left out, unless couplings give each wire's number a meaning."""
    wires = design.wires if search.spec.search.couplings is None else range(design.wires[-1] + 1)
    return design.circuit(range(len(search.columns)), wires)


def _settings(search: DesignSearch, design: Design) -> dict[str, Any]:
    """Return the keys of a run's spec that make the circuit the method that was searched."""
    # Otherwise the encoded columns are the same whichever rows are drawn.
    shifting = bool(search.table.categories) or np.isnan(search.table.values).any()
    return {
        "encoder.kind": "none",
        **({"encoder.columns": list(search.columns)} if shifting else {}),
        "quantum.bandwidth": 1.0,
        "quantum.max_angle": design.limit,
        "quantum.scorers": [design.scorer],
        "scoring.noise": design.scoring(search.spec.scoring).noise,
    }


def _confirm(search: DesignSearch, best: Design, rival: Design) -> Confirmation:
    """Run the circuit on the confirmation pool, against twins, baselines and the classical find."""
    spec, table, stages = search.spec, search.table, search.how.stages
    shared = given_keys(spec.model_copy(update={"data": fit_to_pools(table, spec.data)}), {}, None)
    own = {"quantum.feature_map": OwnCircuit(CIRCUIT_FILE, _circuit(search, best))}
    keys = {key: value for key, value in shared.items() if key != "search"}
    run = validated(RunSpec, given_keys(keys, {}, _settings(search, best) | own))
    planned = plan_methods(run, len(search.columns))
    name, steps = searched_method(rival, search.columns, spec.scoring)
    job = make_job(replace(planned, methods=planned.methods | {name: steps}), table)
    results = run_seeds(job, run.seed_list, stages, "confirmation")
    return Confirmation(job, results, stages.call(evaluate, job, results))


def _front(circuits: Sequence[Rated], best: Rated) -> list[Rated]:
    """Return the fittest circuit at each number of two-qubit gates."""
    ranked = [*sorted(circuits, key=lambda rated: rated.fitness), best]
    by_size = {rated.design.two_qubit_gates: rated for rated in ranked if rated.roc_auc}
    return [by_size[size] for size in sorted(by_size)]


def _summary(
    search: DesignSearch,
    best: Rated,
    rival: Rated,
    front: Sequence[Rated],
    circuits: Sequence[Rated],
    done: Confirmation,
) -> DiscoverySummary:
    names, given, pool = search.columns, search.spec.search, pools(search.table)["confirmation"]

    def facts(rated: Rated) -> dict[str, Any]:
        columns = [names[column] for column in rated.design.columns]
        return {"val_roc_auc": rated.roc_auc, "columns": columns, "scorer": rated.design.scorer}

    def found(rated: Rated) -> FoundCircuit:
        design = rated.design
        sizes: dict[str, Any] = {
            "qubits": _circuit(search, design).n_qubits,
            "gates": len(design.terms),
        }
        return FoundCircuit(**facts(rated), **sizes, two_qubit_gates=design.two_qubit_gates)

    scores, confirmed = dict(circuits), done.evaluation.summary
    starts = zip(given.start, search.sides[0].starts, strict=True)
    return DiscoverySummary(
        flow_run_id=search.how.flow_run_id,
        verdict=confirmed.verdict,
        quantum=found(best),
        classical=FoundKernel(
            **facts(rival),
            method=searched_method(rival.design, names, search.spec.scoring)[0],
            shape=rival.design.shape,
            sums=_sums(rival.design, names),
        ),
        circuit=json.loads(_circuit(search, best.design).to_json()),
        settings=_settings(search, best.design),
        columns=list(names),
        device_qubits=given.device_qubits,
        front=list(map(found, front)),
        starts={f"{i}. {own.name}": scores[design] for i, (own, design) in enumerate(starts, 1)},
        candidates=search.candidates,
        reused=search.reused,
        seconds=search.seconds,
        history=search.history[:: 1 + len(search.history) // _MOST_POINTS],
        pool_rows=len(pool.normal) + len(pool.anomalies),
        pool_anomalies=len(pool.anomalies),
        confirmation=confirmed,
    )


def _sums(design: Design, names: Sequence[str]) -> list[str]:
    return [
        " ".join(
            "·".join([f"{term.weight:+.3g}", *(names[column] for column in term.columns)])
            for term in design.terms
            if term.wires == (wire,)
        ).removeprefix("+")
        for wire in design.wires
    ]
