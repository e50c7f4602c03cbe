"""The spec of a discovery."""

from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, PlainSerializer, model_validator

from qad_core.base.errors import QadError
from qad_core.base.fields import Count, Section, Several, among, either
from qad_core.base.trees import Tree, given_keys, validated
from qad_core.data.datasets import DATASETS
from qad_core.devices.names import calibration_for
from qad_core.discovery.designs import Design
from qad_core.pipeline.spec import BaselineName, MethodsSpec
from qad_core.quantum.own_circuits import OwnCircuit, is_own, own_circuit
from qad_core.runs.data_spec import DataSpec
from qad_core.runs.presets import fit_to_file
from qad_core.runs.repeating import discovery_tree, named_run
from qad_core.runs.spec import Seeded
from qad_core.scorers.settings import ScoringSpec

DEFAULT_SECONDS = 60.0
MOST_QUBITS = 16
MOST_STARTS = 50
SEARCH_SCORERS = ("gp", "knn", "qsvm", "kpca")

DISCOVERY_PRESETS: dict[str, Tree] = {name: {"data": {"name": name}} for name in DATASETS}

Pairs = tuple[tuple[int, int], ...]
DiscoverySource = Tree | str | Path


def _start(given: Any) -> OwnCircuit:
    if callable(given) or not is_own(given):
        raise QadError(
            "A starting circuit is a .qasm or .json file, OpenQASM 3 text or a circuit record, got "
            f"{given!r:.60}. `qad circuit --out FILE.json` saves a named map or a function as one."
        )
    return own_circuit(given)


def _listed(given: Any) -> Any:
    """One record is itself a list, which starts with its number of qubits."""
    several = isinstance(given, list | tuple) and not (given and isinstance(given[0], int))
    return given if several else [given]


Start = Annotated[
    Any, AfterValidator(_start), PlainSerializer(OwnCircuit.as_json, when_used="json")
]
Wire = Annotated[int, Field(strict=True, ge=0)]


class SearchSpec(Section):
    seconds: float | None = Field(
        default=None,
        gt=0,
        le=7 * 24 * 3600,
        description=f"For both sides' search. null is {DEFAULT_SECONDS:g}, or no limit if "
        "candidates is set.",
    )
    candidates: int | None = Field(
        default=None, strict=True, ge=1, le=10**8, description="The most that each side scores."
    )
    qubits: int = Field(default=6, strict=True, ge=1, le=MOST_QUBITS, description="At most.")
    two_qubit_gates: int = Field(default=12, strict=True, ge=0, le=200, description="At most.")
    gates: int = Field(
        default=60,
        strict=True,
        ge=1,
        le=500,
        description="At most; also a classical kernel's terms.",
    )
    couplings: Annotated[
        str | tuple[tuple[Wire, Wire], ...] | None,
        either("a device such as fake_fez, or pairs of qubits such as [[0, 1], [1, 2]]"),
    ] = Field(
        default=None,
        description="The pairs of qubits that a gate may join, or a device such as fake_fez.",
    )
    start: Annotated[tuple[Start, ...], BeforeValidator(_listed)] = Field(
        default=(), description="Circuits to start from: files, OpenQASM 3 text or JSON records."
    )
    scorers: Several[Annotated[str, among("scorer", SEARCH_SCORERS)]] = ("gp", "knn")
    n_train: Count = Field(default=200, description="Training rows behind a candidate's score.")
    n_val: Count = Field(
        default=400, description="Rows that score it, up to half of them anomalies."
    )
    chains: int = Field(
        default=4,
        strict=True,
        ge=1,
        le=256,
        description="Climbs at a time on each side. Each is one task on Dask.",
    )
    strategy: Literal["anneal", "random"] = "anneal"
    seed: int = Field(default=0, strict=True, ge=0, lt=2**32)

    @property
    def time_limit(self) -> float | None:
        return self.seconds or (None if self.candidates else DEFAULT_SECONDS)

    @property
    def device_qubits(self) -> tuple[int, ...] | None:
        """The device's qubit for each wire."""
        if not isinstance(self.couplings, str):
            return None
        return _patch(self.couplings, self.qubits)[0]

    @property
    def pairs(self) -> Pairs:
        """Where a two-qubit gate may go, the lower wire first."""
        if isinstance(self.couplings, str):
            return _patch(self.couplings, self.qubits)[1]
        if self.couplings is None:
            return tuple((a, b) for b in range(self.qubits) for a in range(b))
        return tuple(sorted({(min(pair), max(pair)) for pair in self.couplings}))

    @model_validator(mode="after")
    def _within_the_budget(self) -> Self:
        for low, high in self.pairs:
            if low == high or high >= self.qubits:
                raise QadError(
                    f"search.couplings has [{low}, {high}], which must be two of the qubits 0 to "
                    f"{self.qubits - 1}. Change it, or raise search.qubits."
                )
        if len(self.start) > MOST_STARTS:
            raise QadError(f"search.start takes {MOST_STARTS} circuits, got {len(self.start)}.")
        for own in self.start:
            try:
                self._check_start(own)
            except QadError as error:
                raise QadError(
                    f"The starting circuit {own.name} cannot be used. {error}"
                ) from error
        return self

    def _check_start(self, own: OwnCircuit) -> None:
        gates = own.circuit.gates
        joined = [(min(gate.wires), max(gate.wires)) for gate in gates if len(gate.wires) == 2]
        sizes = {
            "qubits": own.circuit.n_qubits,
            "gates": len(gates),
            "two_qubit_gates": len(joined),
        }
        for key, size in sizes.items():
            if size > getattr(self, key):
                raise QadError(f"It needs search.{key}={size}, which is {getattr(self, key)}.")
        if apart := set(joined) - set(self.pairs):
            raise QadError(
                f"It joins the qubits {list(min(apart))}, and search.couplings allows only "
                f"{list(map(list, self.pairs))}."
            )
        if not Design.of_circuit(own.circuit, "").columns:
            raise QadError("None of its angles depends on the row.")


class _OnData(Seeded):
    data: DataSpec = DataSpec()


class DiscoverySpec(_OnData):
    """`seeds`, `baselines` and the sizes in `data` are those of the confirmation."""

    search: SearchSpec = SearchSpec()
    scoring: ScoringSpec = ScoringSpec()
    baselines: Several[BaselineName] = MethodsSpec().baselines


def discovery_keys(
    source: DiscoverySource, overrides: Tree | None = None, out: Path | str | None = None
) -> Tree:
    """Return the keys of a dataset's name, a YAML file or a saved discovery, with overrides."""
    if saved := named_run(source, DISCOVERY_PRESETS, out):
        source = discovery_tree(saved)
        given = given_keys({}, {}, overrides).get("search")
        if isinstance(given, Mapping) and "seconds" in given:  # In place of its candidates.
            source["search"]["candidates"] = None
    return given_keys(source, DISCOVERY_PRESETS, overrides)


def load_discovery(tree: Tree) -> DiscoverySpec:
    if validated(DiscoverySpec, tree).data.n_labelled:
        raise QadError("A discovery fits on normal rows alone. Set data.n_labelled in a run.")
    sized = fit_to_file({key: value for key, value in tree.items() if key == "data"})
    return validated(DiscoverySpec, {**tree, **sized})


@lru_cache(maxsize=16)
def _patch(device: str, n_qubits: int) -> tuple[tuple[int, ...], Pairs]:
    """Return connected qubits around a device's best-connected one, and the pairs among them."""
    from qad_core.devices.snapshots import snapshot

    backend = snapshot(calibration_for(device.lower()))
    neighbours: dict[int, set[int]] = {qubit: set() for qubit in range(backend.num_qubits)}
    for a, b in backend.coupling_map or ():
        neighbours[a].add(b)
        neighbours[b].add(a)
    if n_qubits > len(neighbours):
        raise QadError(
            f"{device} has {len(neighbours)} qubits. Set search.qubits to that or fewer."
        )
    reached = [max(neighbours, key=lambda qubit: len(neighbours[qubit]))]
    for qubit in reached:
        reached += sorted(neighbours[qubit] - set(reached))
    chosen = reached[:n_qubits]
    pairs = ((a, b) for b in range(len(chosen)) for a in range(b))
    return tuple(chosen), tuple((a, b) for a, b in pairs if chosen[a] in neighbours[chosen[b]])
