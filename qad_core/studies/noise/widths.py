"""Up to how many qubits does the detector survive? The grid again, on more and more components."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from pandas import DataFrame, concat

from qad_core.base.errors import QadError
from qad_core.base.text import percent
from qad_core.data.table import Table
from qad_core.noise.settings import mitigation_words
from qad_core.pipeline.methods import is_shallow
from qad_core.pipeline.spec import DETECTOR_QUBITS
from qad_core.quantum.maps import named_map
from qad_core.quantum.own_circuits import OwnCircuit
from qad_core.runs.sizes import most_qubits
from qad_core.studies.noise.grid import PUBLISHED, NoiseSeed, NoiseStudySpec, check_fits
from qad_core.studies.noise.judging import HOLDS, cells_of, judged

_COLUMNS = ["qubits", "mitigation", "exact_roc_auc", "roc_auc", "kernel_error", "outcome"]


def wider_specs(spec: NoiseStudySpec, table: Table) -> dict[str, list[NoiseStudySpec]]:
    """Return each map's study at every width. A width that was asked for and cannot run is refused.

    `auto` doubles the qubits as far as the data goes, for the maps that are cheap at any width.
    """
    most, widths = most_qubits(table, spec.data.n_train), spec.widths
    if widths == "auto":
        most = max(min(most, DETECTOR_QUBITS), spec.quantum.qubits)
        widths = tuple(sorted({min(spec.quantum.qubits << step, most) for step in range(8)}))
    elif max(widths, default=0) > most:
        raise QadError(f"The training rows fill at most {most} qubits, so lower `widths` to that.")
    mitigations = dict.fromkeys(m for m in (*spec.mitigations, "bit_flips") if m != PUBLISHED)
    grid = {"errors": (spec.width_error,), "shots": spec.shots[-1:], "mitigations": (*mitigations,)}
    found: dict[str, list[NoiseStudySpec]] = {}
    for name, step in spec.quantum.kernels().items():
        own, found[name] = step.settings, []
        if isinstance(own.feature_map, OwnCircuit):
            if spec.widths not in ("auto", ()):
                raise QadError(f"The circuit {name} has one width, so leave `widths` unset.")
            continue
        if own.entanglement is None and named_map(name).entanglement == "ring":
            own = own.model_copy(update={"entanglement": "linear"})  # No device has every ring.
        if spec.widths == "auto" and not is_shallow(own):
            continue
        for qubits in widths:
            keys = {"maps": (name,), "qubits": qubits, "entanglement": own.entanglement}
            wider = spec.model_copy(update=grid | {"quantum": spec.quantum.model_copy(update=keys)})
            if spec.widths != "auto":
                check_fits(wider)
            found[name].append(wider)
    return found


def widths_table(
    specs: Sequence[NoiseStudySpec], measure: Callable[[NoiseStudySpec], list[NoiseSeed]]
) -> DataFrame:
    """Each width is held against the exact kernel of that width."""
    if not specs:
        return DataFrame(columns=_COLUMNS)
    parts = []
    for spec in specs:
        measured = measure(spec)
        exact = DataFrame(one.maps[0] for one in measured).roc_auc.mean()
        parts.append(cells_of(measured)[0].assign(qubits=spec.quantum.qubits, exact_roc_auc=exact))
    return judged(concat(parts, ignore_index=True), specs[0].tolerance, "qubits")[_COLUMNS]


def width_results(widths: DataFrame, specs: Sequence[NoiseStudySpec]) -> dict[str, Any] | None:
    if not specs:
        return None
    holding = widths[widths.outcome == HOLDS].groupby("mitigation").qubits.max()
    return {
        "error": specs[0].errors[0],
        "shots": specs[0].shots[0],
        "entanglement": specs[0].quantum.entanglement,
        "tried": [spec.quantum.qubits for spec in specs],
        "most_qubits": {name: int(holding.get(name, 0)) or None for name in specs[0].mitigations},
    }


def width_sentence(found: Mapping[str, Any]) -> str:
    tried = found["tried"]

    def reach(qubits: int | None) -> str:
        names = (name for name, most in found["most_qubits"].items() if most == qubits)
        how = " or ".join(map(mitigation_words, names))
        if qubits is None:
            return f"with {how}, it is not shown to hold even on {tried[0]} qubits"
        most = " (the most tried)" * (qubits == tried[-1])
        return f"with {how}, it holds up to {qubits} qubits{most}"

    pairs = f" and {found['entanglement']} pairs" * bool(found["entanglement"])
    return (
        f"At {percent(found['error'])} gate error, {found['shots']:,} shots{pairs}: "
        f"{'; '.join(map(reach, dict.fromkeys(found['most_qubits'].values())))}."
    )
