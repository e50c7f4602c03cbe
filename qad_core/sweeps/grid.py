"""From a spec and a grid to checked cells, each with the classical side's matching trial."""

import json
import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import product
from operator import getitem
from pathlib import Path
from typing import Any

from qad_core.base.errors import QadError
from qad_core.base.trees import CELLS, Tree
from qad_core.pipeline.methods import Methods, encoder_width, methods_of
from qad_core.pipeline.spec import DETECTOR
from qad_core.runs.presets import PRESETS, Source, load_spec, spec_keys, spec_tree
from qad_core.runs.questions import NOISE, TRAINING
from qad_core.runs.repeating import named_run, sweep_trees
from qad_core.runs.spec import RunSpec

MAX_CELLS = 2_000
MAX_RESULTS = 100_000
_LEAVES = {"quantum.noise": NOISE, "quantum.train": TRAINING}

Grid = Mapping[str, Iterable[Any]]


@dataclass(frozen=True, eq=False)
class Cell:
    number: int
    spec: RunSpec
    rbf_scale: float  # of the tuned RBF twin's gamma; 1 for no such twin
    namesake: int = 0  # counts from 1 among different circuits that share a name

    def setting(self, key: str) -> Any:
        """Return the value of a dotted key, as JSON. A whole mitigation goes by its name."""
        if key == "quantum.mitigation":
            return self.spec.quantum.mitigation.label
        if key == "quantum.feature_map":
            return self.spec.quantum.map_name + f" #{self.namesake}" * bool(self.namesake)
        return reduce(getitem, key.split("."), self._stored)

    def trial(self, method: str) -> tuple:
        """Return what a method's scores depend on: cells that agree here share that trial."""
        return self.spec.data, self._methods[method]

    @property
    def methods(self) -> list[str]:
        return [*self._methods]

    @cached_property
    def _stored(self) -> dict[str, Any]:
        return self.spec.model_dump(mode="json")

    @cached_property
    def _methods(self) -> Methods:
        """An automatic width is the same on the same rows, so any value stands for it here."""
        width = encoder_width(self.spec, lambda: 0)
        return methods_of(self.spec, width, self.rbf_scale)


def expand(source: Source, grid: Grid) -> tuple[list[str], list[RunSpec]]:
    """Return the grid's keys in the spec's own order, and a spec per distinct combination."""
    axes = {key: _values(key, grid[key]) for key in sorted(grid, key=_position)}
    axes = {leaf_key(key, values): values for key, values in axes.items()}
    check_size(math.prod(map(len, axes.values())), 0)
    tree = spec_tree(source)
    points = (dict(zip(axes, values, strict=True)) for values in product(*axes.values()))
    specs = [load_spec(spec_tree(tree, point.pop(CELLS, None)), point) for point in points]
    if any(spec.quantum.measured or spec.quantum.train.active for spec in specs):
        # A cell must not seem better than a noisy or trained one for having the detector.
        specs = list(map(_with_gram_scorers, specs))
    specs = list(dict.fromkeys(specs))
    check_size(len(specs), sum(len(spec.seed_list) for spec in specs))
    return varying_keys(make_cells(specs)) if CELLS in axes else list(axes), specs


def leaf_key(key: str, values: Iterable[Any]) -> str:
    """Return the key that plain values of a section stand for, as 0.01 does in `quantum.noise`.

    Setting the whole section would drop its other keys.
    """
    return key if any(isinstance(value, Mapping) for value in values) else _LEAVES.get(key, key)


def sweep_source(
    source: Source, grid: Grid, overrides: Tree | None = None, out: Path | str | None = None
) -> tuple[Tree, Grid]:
    """Return the keys that all cells share, and the grid. A saved sweep brings its own cells."""
    saved = named_run(source, PRESETS, out)
    if saved is None or saved.kind() == "run":
        return spec_tree(source, overrides, out), grid
    return {}, {CELLS: [spec_tree(tree, overrides) for tree in sweep_trees(saved)], **grid}


def varying_keys(cells: Sequence[Cell]) -> list[str]:
    keys = (key for key in spec_keys() if key not in ("seeds", "data.digest"))
    return [key for key, values in axes_of(cells, keys).items() if len(values) > 1]


def _with_gram_scorers(spec: RunSpec) -> RunSpec:
    q = spec.quantum
    if q.scorers or DETECTOR not in q.scorer_names:
        return spec
    scorers = tuple(name for name in spec.scorer_names if name != DETECTOR)
    return spec.model_copy(update={"quantum": q.model_copy(update={"scorers": scorers})})


def check_size(n_cells: int, n_results: int) -> None:
    if n_cells > MAX_CELLS:
        raise QadError(
            f"The grid has {n_cells:,} cells, and the limit is {MAX_CELLS:,}. Use fewer values."
        )
    if n_results > MAX_RESULTS:
        raise QadError(
            f"{n_cells:,} cells with their seeds make {n_results:,} results, and the limit is "
            f"{MAX_RESULTS:,}. Use fewer values or fewer seeds."
        )


def make_cells(specs: Sequence[RunSpec]) -> list[Cell]:
    """Number the specs, and give each further quantum kernel on the same rows a new RBF width."""
    kernels: dict[tuple, dict[tuple, int]] = defaultdict(dict)
    # Qiskit names a circuit after its kind, so that two depths of one map have the same name.
    namesakes: dict[str, dict[Any, int]] = defaultdict(dict)
    for spec in specs:
        others = namesakes[spec.quantum.map_name]
        others.setdefault(spec.quantum.feature_map, len(others) + 1)
    cells = []
    for number, spec in enumerate(specs, 1):
        seen = kernels[spec.data, _latent(spec), spec.scoring]
        scale = rbf_scale(seen.setdefault(_kernel(spec), len(seen)))
        others = namesakes[spec.quantum.map_name]
        namesake = others[spec.quantum.feature_map] if len(others) > 1 else 0
        cells.append(Cell(number, spec, scale, namesake))
    return cells


def rbf_scale(trial: int) -> float:
    """Return 1, 1/8, 8, then ever finer steps between 1/64 and 64, whatever number follows."""
    bits = f"{trial + 1:b}"
    return 2.0 ** (12 * int(bits[::-1], 2) / 2 ** len(bits) - 6)  # van der Corput's sequence


def axes_of(cells: Sequence[Cell], keys: Iterable[str]) -> dict[str, list[Any]]:
    """Return the distinct values that the cells have for each key."""
    return {
        key: list({json.dumps(value := cell.setting(key)): value for cell in cells}.values())
        for key in keys
    }


def _latent(spec: RunSpec) -> tuple:
    return spec.encoder, spec.encoder.kind != "none" and spec.quantum.qubits


def _kernel(spec: RunSpec) -> tuple:
    return tuple(value for key, value in spec.quantum if key not in ("scorers", "qubits"))


def _position(key: str) -> int:
    # One order for every caller: a server may hand a grid's keys back in another.
    known = (f"{name}.".startswith(f"{key}.") for name in spec_keys())
    return next((position for position, found in enumerate(known) if found), -1)


def _values(key: str, values: Iterable[Any]) -> list[Any]:
    if key == "seeds":
        raise QadError("Every cell runs all the seeds, so they are set apart: --set seeds=30.")
    if isinstance(values, str | Mapping) or not isinstance(values, Iterable):
        raise QadError(f"The grid needs a list of values for {key}, got {values!r}.")
    listed = [value.item() if hasattr(value, "dtype") else value for value in values]
    if key == CELLS and not all(isinstance(cell, Mapping) for cell in listed):
        raise QadError(
            f"Each of a grid's {CELLS} holds keys of the spec, such as {{quantum.reps: 1}}."
        )
    if not listed:
        raise QadError(f"The grid has no values for {key}. Give some, as in {key}=a,b.")
    return listed
