"""Which method a model is to hold: the detector, or any other that a spec names."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

from qad_core.base.errors import QadError, lookup
from qad_core.base.trees import Tree, given_keys, validated
from qad_core.data.reading import ContextOptions
from qad_core.data.typed import TypedRows
from qad_core.detector.settings import DetectorSettings
from qad_core.pipeline.extras import check_extras
from qad_core.pipeline.method import MethodSteps
from qad_core.pipeline.methods import encoder_width, fitting_width, methods_of, with_circuit
from qad_core.pipeline.spec import DETECTOR, SCORER_NAMES, MethodsSpec
from qad_core.quantum.maps import MAPS, named_map
from qad_core.quantum.own_circuits import is_own
from qad_core.scorers.settings import LANDMARKS

_OWN_ENCODERS = (DETECTOR, "none")


@dataclass(frozen=True)
class MethodChoice:
    spec: MethodsSpec
    name: str | None = None
    """As in a run. None is the quantum method of the spec's only scorer, or else the detector."""
    width: int | None = None
    """The encoder's, if a run has settled it."""
    rbf_scale: float = 1.0
    most_rows: int = 0
    """The training rows that a run gave it, where those are more than `scoring.landmarks`."""
    steps: MethodSteps | None = None
    """Those of a study's method, which no spec of a run describes."""
    anomalies: Any = field(default=None, compare=False)
    """Labelled rows to learn from, with the columns of the training rows."""

    @classmethod
    def of(cls, settings: DetectorSettings) -> Self:
        """Return the detector that `QuantumDetector`'s parameters describe."""
        own = None if is_own(settings.feature_map) else named_map(settings.feature_map).entanglement
        pairs = settings.entanglement or own
        quantum = {
            "feature_map": settings.feature_map,
            "reps": settings.reps,
            # `linear` is only the default, which a circuit that places its own gates passes over.
            "entanglement": None if own is None and pairs == "linear" else pairs,
            "qubits": settings.max_qubits,
            "scorers": DETECTOR,
        }
        scoring = {"landmarks": settings.n_landmarks}
        return cls(validated(MethodsSpec, {"quantum": quantum, "scoring": scoring}))

    @classmethod
    def from_keys(cls, keys: Tree, name: str | None = None) -> Self:
        """Take keys of a spec, nested or dotted. A name brings its own map, scorer or baseline."""
        spec = validated(MethodsSpec, given_keys(keys_for(name), {}, keys))
        if spec.quantum.measured:
            raise QadError(
                "A detector computes its kernel exactly. To see what shots and noise do to it, use "
                "`qad run --set quantum.scorers=detector`."
            )
        other = "kind" in spec.encoder.model_fields_set and spec.encoder.kind not in _OWN_ENCODERS
        other |= spec.encoder.columns is not None
        if other and name is None and spec.quantum.scorers in (None, (DETECTOR,)):
            raise QadError(
                "The scorer `detector` has its own encoder. For another, name a scorer too, as in "
                "quantum.scorers=gp."
            )
        check_extras([spec])
        if name and "baselines" in keys_for(name):  # As the spec spells it.
            name = "raw:" * name.startswith("raw:") + str(spec.baselines[0])
        return cls(spec, name)

    def knowing(self, anomalies: Any, options: ContextOptions) -> Self:
        """Return the choice with labelled rows to learn from."""
        if not len(anomalies):
            raise QadError("No anomaly was given. Give some, or leave out --anomalies.")
        if options.context:
            raise QadError(
                "Labelled anomalies come without the rows before them, so a detector with --by, "
                "--time, --window or --adapt cannot use them. Leave out those or --anomalies."
            )
        return replace(self, anomalies=anomalies)

    def settled(self, rows: TypedRows, known_normal: bool) -> tuple[Self, MethodSteps]:
        """Return the choice with its name and circuit, and the steps to fit on these rows."""
        spec = self.spec
        if self.name is None and spec.quantum.scorers is None:
            quantum = spec.quantum.model_copy(update={"scorers": (DETECTOR,)})
            spec = spec.model_copy(update={"quantum": quantum})
        most = max(self.most_rows, spec.scoring.landmarks or LANDMARKS)

        def fitting() -> int:
            return self.width or fitting_width(rows, most, spec.encoder.coded)

        spec = with_circuit(spec, lambda: rows, fitting)
        name = self.name or _only_quantum_method(spec)
        # The detector and the baselines on all columns do not go by the width, which takes time.
        needed = not name.endswith(f":{DETECTOR}") and not name.startswith("raw:")
        width = encoder_width(spec, fitting) if needed else encoder_width(spec)
        steps = self.steps or lookup(methods_of(spec, width, self.rbf_scale), name, "method")
        encoder = replace(steps.encoder, most_rows=steps.encoder.most_rows or most)
        encoder = replace(encoder, searches=encoder.searches and known_normal)
        scorer = replace(steps.scorer, known_normal=known_normal)
        steps = replace(steps, encoder=encoder, scorer=scorer, anomalies=self.anomalies)
        return replace(self, spec=spec, name=name), steps


def keys_for(name: str | None) -> Tree:
    """Return the keys without which a spec would lack the method of this name."""
    if name is None:
        return {}
    side, _, rest = name.partition(":")
    if side not in ("quantum", "twin"):
        return {"baselines": [name.removeprefix("raw:")]}
    middle, _, scorer = rest.rpartition(":")
    lookup(SCORER_NAMES, scorer, "scorer")
    named = side == "quantum" and middle in MAPS
    return {"quantum.scorers": [scorer]} | ({"quantum.feature_map": middle} if named else {})


def _only_quantum_method(spec: MethodsSpec) -> str:
    names = [f"quantum:{spec.quantum.map_name}:{scorer}" for scorer in spec.quantum.scorer_names]
    if len(names) > 1:
        raise QadError(f"A model holds one method, so give one scorer, not {len(names)}.")
    return names[0]
