"""The flows. Their signatures and docstrings are the forms in the Prefect UI."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from prefect.client.schemas.objects import State

from qad_core import experiments
from qad_core.discovery.spec import DISCOVERY_PRESETS, SearchSpec
from qad_core.encoders import ENCODERS
from qad_core.pipeline.spec import SCORER_NAMES
from qad_core.quantum.maps import MAPS
from qad_core.runs.discovery_summary import DiscoverySummary
from qad_core.runs.execution import Execution
from qad_core.runs.folders import check_writable
from qad_core.runs.presets import PRESETS, load_spec, spec_tree
from qad_core.runs.spec import RunSpec
from qad_core.runs.summary import Summary
from qad_core.runs.sweep_summary import SweepSummary
from qad_core.sweeps.grid import sweep_source
from qad_flows.execution import carry_out
from qad_flows.forms import flow
from qad_flows.machines.devices import approved_executor

if TYPE_CHECKING:
    Dataset = str
    Preset = str
    FeatureMap = str
    Encoder = str
    Scorer = str
else:
    Dataset, Preset, FeatureMap, Encoder, Scorer = (
        Literal[tuple(names)]
        for names in (DISCOVERY_PRESETS, PRESETS, MAPS, ENCODERS, SCORER_NAMES)
    )

# No preset changes the keys that have a number or a name in the forms. An optional type would
# hide its field behind a tab named "None".
_DEFAULT, _SEARCH = RunSpec(), SearchSpec()
_EMPTY: tuple = ("", (), [], None)


@flow(name="qad-run")
def run(
    preset: Preset = "demo",
    data: str = "",
    label: str = "",
    seeds: int = len(_DEFAULT.seed_list),
    qubits: int = 0,
    feature_map: FeatureMap = _DEFAULT.quantum.map_name,
    circuit: str = "",
    encoder: Encoder = _DEFAULT.encoder.kind,
    scorers: Sequence[Scorer] = (),
    spec: Mapping[str, Any] = {},
    repeat: str = "",
    out: str = "runs",
    folder: str = ".",
) -> State:
    """Compare a quantum kernel with classical detectors. An empty field keeps the preset's value.

    Args:
        preset: The dataset, with sizes that fit it.
        data: A file to read in place of the download.
        label: With `data`, the column of your own table that marks anomalies.
        seeds: How many splits to average over.
        qubits: The encoder's width. 0 leaves it to the data and the circuit.
        feature_map: The circuit.
        circuit: Your own in its place: a .qasm or .json file, or OpenQASM 3 text.
        encoder: How columns become latent values.
        scorers: The detectors on the quantum kernel and its twins.
        spec: Any keys of the spec, such as {"quantum.reps": 1}. They outrank the fields above.
        repeat: A saved run, by its id or folder, in place of the preset.
        out: The folder of runs.
        folder: Where relative paths start, on the machine that runs the flow.
    """
    fields = _shared(data, label, seeds) | _kernel(
        qubits or None, circuit or feature_map, encoder, scorers
    )

    def work(how: Execution) -> Summary:
        tree = spec_tree(spec_tree(repeat or preset, fields, out), spec)
        check_writable(Path(out))  # before anyone pays for results
        executor = approved_executor(
            load_spec(tree).quantum.device,
            lambda stand_in: experiments.run(
                tree, out=None, execution=Execution(executor=stand_in)
            ),
        )
        return experiments.run(tree, out=out, execution=replace(how, executor=executor))

    return carry_out(work, folder)


@flow(name="qad-sweep")
def sweep(
    preset: Preset = "demo",
    data: str = "",
    label: str = "",
    seeds: int = len(_DEFAULT.seed_list),
    qubits: Sequence[int] = (),
    feature_maps: Sequence[FeatureMap] = (),
    circuits: Sequence[str] = (),
    encoders: Sequence[Encoder] = (),
    scorers: Sequence[Scorer] = (),
    grid: Mapping[str, list[Any]] = {},
    spec: Mapping[str, Any] = {},
    repeat: str = "",
    dask_address: str = "",
    search_id: str = "",
    questions: Sequence[Any] = (),
    out: str = "runs",
    folder: str = ".",
) -> State:
    """Try every combination on validation rows, and confirm the winner once on untouched rows.

    Args:
        preset: The dataset, with sizes that fit it.
        data: A file to read in place of the download.
        label: With `data`, the column of your own table that marks anomalies.
        seeds: How many splits to average over.
        qubits: The widths to try.
        feature_maps: The circuits to try.
        circuits: Your own to try too, as .qasm or .json files.
        encoders: The encoders to try.
        scorers: The scorers to try.
        grid: Values to try for other keys, such as {"quantum.reps": [1, 2]}.
        spec: Keys that all cells share, such as {"data.n_train": 200}.
        repeat: A saved sweep, by its id or folder, in place of the preset.
        dask_address: A Dask scheduler whose workers measure the cells.
        search_id: Add the cells to this search, and confirm nothing yet.
        questions: To answer in place of the verdict, such as "compare entanglers".
        out: The folder of runs.
        folder: Where relative paths start, on the machine that runs the flow.
    """
    axes = _kernel(qubits, [*feature_maps, *circuits], encoders, scorers) | dict(grid)

    def work(how: Execution) -> SweepSummary:
        keys = spec_tree(_shared(data, label, seeds), spec)
        tree, cells = sweep_source(repeat or preset, axes, keys, out)
        return experiments.sweep(
            tree, cells, out=out, search_id=search_id or None, questions=questions, execution=how
        )

    return carry_out(work, folder, dask_address or None)


@flow(name="qad-confirm-search")
def confirm_search(
    search_id: str, out: str = "runs", folder: str = ".", questions: Sequence[Any] = ()
) -> State:
    """End a search, and confirm the best of all its trials on untouched rows.

    Args:
        search_id: The one that its sweeps were given.
        out: The folder of runs that holds the search.
        folder: Where relative paths start, on the machine that runs the flow.
        questions: To answer in place of the verdict, such as "compare entanglers".
    """
    return carry_out(
        lambda how: experiments.confirm_search(
            search_id, questions=questions, out=out, execution=how
        ),
        folder,
    )


@flow(name="qad-discover")
def discover(
    dataset: Dataset = "demo",
    data: str = "",
    label: str = "",
    seconds: float = 0,
    candidates: int = 0,
    qubits: int = _SEARCH.qubits,
    two_qubit_gates: int = _SEARCH.two_qubit_gates,
    couplings: str = "",
    start: Sequence[str] = (),
    spec: Mapping[str, Any] = {},
    repeat: str = "",
    dask_address: str = "",
    out: str = "runs",
    folder: str = ".",
) -> State:
    """Search for a circuit, and as hard for a classical kernel, and confirm them once.

    Args:
        dataset: The rows to search on.
        data: A file to read in place of the download.
        label: With `data`, the column of your own table that marks anomalies.
        seconds: How long to search. 0 is a minute, unless `candidates` is set.
        candidates: How many each side scores at most. 0 sets no limit.
        qubits: The most that a circuit may have.
        two_qubit_gates: The most that a circuit may have.
        couplings: A device such as fake_fez, whose couplings the circuit must keep to.
        start: Circuits to start from, as .qasm or .json files or OpenQASM 3 text.
        spec: Any keys of the spec, such as {"search.seed": 1}. They outrank the fields above.
        repeat: A saved discovery, by its id or folder, in place of the dataset.
        dask_address: A Dask scheduler whose workers score the candidates.
        out: The folder of runs.
        folder: Where relative paths start, on the machine that runs the flow.
    """
    budget = {
        "seconds": seconds or None,
        "candidates": candidates or None,
        "qubits": qubits,
        "two_qubit_gates": two_qubit_gates,
        "couplings": couplings or None,
        "start": tuple(start),
    }
    changed = {f"search.{k}": value for k, value in budget.items() if value != getattr(_SEARCH, k)}

    def work(how: Execution) -> DiscoverySummary:
        keys = spec_tree(_filled({"data.path": data, "data.label": label}) | changed, spec)
        return experiments.discover(repeat or dataset, keys, out=out, execution=how)

    return carry_out(work, folder, dask_address or None)


FLOWS = (run, sweep, confirm_search, discover)


def _kernel(*values: Any) -> dict[str, Any]:
    keys = "quantum.qubits", "quantum.feature_map", "encoder.kind", "quantum.scorers"
    return _filled(dict(zip(keys, values, strict=True)))


def _shared(data: str, label: str, seeds: int) -> dict[str, Any]:
    return _filled({"data.path": data, "data.label": label, "seeds": seeds})


def _filled(fields: dict[str, Any]) -> dict[str, Any]:
    """Keep the fields that were changed, so that the others leave a repeated run as it was."""
    unchanged: dict[str, Any] = {"seeds": _DEFAULT.seeds, "encoder.kind": _DEFAULT.encoder.kind}
    unchanged["quantum.feature_map"] = _DEFAULT.quantum.map_name
    return {
        key: value for key, value in fields.items() if value not in (*_EMPTY, unchanged.get(key))
    }
