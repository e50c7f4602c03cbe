"""The methods that a spec names, and the one function that makes twins."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from qad_core.base.errors import QadError
from qad_core.data.typed import TypedRows
from qad_core.encoders.columns import ColumnEncoder
from qad_core.encoders.pca import count_directions
from qad_core.encoders.scaling import varying_columns
from qad_core.pipeline.autoencoders import Compressor
from qad_core.pipeline.encoding import EncoderStep, set_columns
from qad_core.pipeline.kernel_steps import CircuitStep, KernelStep, RbfStep
from qad_core.pipeline.method import MethodSteps
from qad_core.pipeline.scoring import ScorerStep
from qad_core.pipeline.spec import (
    DEFAULT_QUBITS,
    DETECTOR,
    DETECTOR_QUBITS,
    QAE,
    MethodsSpec,
    QuantumSpec,
)
from qad_core.quantum.maps import named_map
from qad_core.quantum.own_circuits import OwnCircuit, own_circuit
from qad_core.scorers.settings import LANDMARKS

Methods = dict[str, MethodSteps]
Spec = TypeVar("Spec", bound=MethodsSpec)

# The detector's share of the automatic bandwidth. Its scorer adds every narrower width by itself,
# and a wide kernel still tells distant rows apart.
_WIDENING = 0.35
_DRAWS = 8


def methods_of(spec: MethodsSpec, width: int, rbf_scale: float = 1.0) -> Methods:
    """Return the quantum methods, their twins and the baselines, by name.

    `width` is the encoder's, from `encoder_width`.
    """
    quantum = {scorer: quantum_method(spec, width, scorer) for scorer in spec.scorer_names}
    methods = {f"quantum:{spec.quantum.map_name}:{name}": m for name, m in quantum.items()}
    each_twins = {scorer: twins(method, rbf_scale) for scorer, method in quantum.items()}
    for prefix in dict.fromkeys(prefix for own in each_twins.values() for prefix in own):
        methods |= {f"{prefix}:{s}": own[prefix] for s, own in each_twins.items() if prefix in own}
    latent = replace(latent_encoder(spec, width), rescale=spec.encoder.rescale_for_baselines)
    for source in spec.baseline_names:
        methods[str(source)] = MethodSteps(latent, None, ScorerStep.baseline(source, spec.scoring))
    return methods | raw_baselines(spec)


def quantum_method(spec: MethodsSpec, width: int, scorer: str) -> MethodSteps:
    q, step = spec.quantum, ScorerStep.scorer(scorer, spec.scoring)
    if scorer == QAE:
        step = replace(step, definition=Compressor(circuit_step(q)), on_kernel=False)
    if scorer != DETECTOR:
        return MethodSteps(latent_encoder(spec, width), circuit_step(q), step)
    if isinstance(q.feature_map, OwnCircuit):
        most = len(q.feature_map.circuit.features_read)
    else:
        # An open chain has a quarter of a ring's cost, or less.
        if q.entanglement is None and named_map(q.feature_map).entanglement == "ring":
            q = q.model_copy(update={"entanglement": "linear"})
        each_column = spec.encoder.kind == "none" or (q.qubits == "auto" and is_shallow(q))
        most = (
            DETECTOR_QUBITS if each_column else DEFAULT_QUBITS if q.qubits == "auto" else q.qubits
        )
    encoder = EncoderStep.named(DETECTOR, most, spec.encoder.coded)
    encoder = replace(encoder, most_rows=spec.scoring.landmarks or LANDMARKS)
    # A measured kernel gives only whole Grams, and its twins get the same rows.
    encoder = replace(encoder, searches=spec.scoring.landmarks is None and not q.measured)
    return MethodSteps(encoder, replace(circuit_step(q), widening=_WIDENING), step)


def twins(method: MethodSteps, rbf_scale: float = 1.0) -> Methods:
    """Return the same chain with other kernels, by the start of their names.

    `rbf_scale` adds an RBF kernel of another width, as the classical side's trial in a search.
    """
    own = method.kernel
    assert isinstance(own, CircuitStep)
    q, product = own.settings, replace(own, entangled=False)
    if isinstance(compressor := method.scorer.definition, Compressor):
        return _autoencoder_twins(method, compressor, product)
    kernels: dict[str, KernelStep] = {"twin:rbf": RbfStep(own.widening**2, train=q.train)}
    if rbf_scale != 1:
        kernels["twin:rbf-tuned"] = RbfStep(own.widening**2 * rbf_scale, train=q.train)
    if q.bandwidth != "auto":
        # A bandwidth set by hand is one tuning trial, so the classical side gets the same one.
        kernels["twin:rbf-matched"] = RbfStep(matching=own, train=q.train)
    kernels["twin:product"] = product
    if q.twin_angles == "same" and (q.bandwidth, q.max_angle) != ("auto", "auto"):
        # Angles that suit the whole circuit can turn full circle without its entanglers.
        automatic = q.model_copy(update={"twin_angles": "auto"})
        kernels["twin:product-auto"] = replace(product, settings=automatic)
    return {prefix: replace(method, kernel=kernel) for prefix, kernel in kernels.items()}


def _autoencoder_twins(method: MethodSteps, own: Compressor, product: CircuitStep) -> Methods:
    def scorer(**changes: Any) -> ScorerStep:
        return replace(method.scorer, definition=replace(own, **changes))

    # Standardised principal components are all equally strong, so PCA could not tell which lead.
    unscaled = replace(method.encoder, rescale=False)
    return {
        "twin:autoencoder": MethodSteps(method.encoder, None, scorer(kind="autoencoder")),
        "twin:pca": MethodSteps(unscaled, None, scorer(kind="pca")),
        "twin:product": MethodSteps(
            method.encoder, product, scorer(step=replace(own.step, entangled=False))
        ),
    }


def raw_baselines(spec: MethodsSpec) -> Methods:
    """Return the baselines on all columns."""
    methods = {}
    for source in spec.baseline_names:
        step = ScorerStep.baseline(source, spec.scoring)
        by_distance = getattr(step.definition, "by_distance", False)
        methods[f"raw:{source}"] = MethodSteps(raw_encoder(spec, by_distance), None, step)
    return methods


def raw_encoder(spec: MethodsSpec, unseen: bool = True) -> EncoderStep:
    return replace(EncoderStep.named("none", coded=spec.encoder.coded), unseen=unseen)


def latent_encoder(spec: MethodsSpec, width: int) -> EncoderStep:
    """Twins and baselines get only the latent values that a user's circuit reads."""
    step = EncoderStep.named(spec.encoder.kind, width, spec.encoder.coded)
    step, own = replace(step, columns=spec.encoder.columns), spec.quantum.feature_map
    return replace(step, kept=own.circuit.features_read) if isinstance(own, OwnCircuit) else step


def circuit_step(q: QuantumSpec) -> CircuitStep:
    changes: dict[str, object] = {"qubits": "auto", "scorers": None}
    if isinstance(own := q.feature_map, OwnCircuit):
        changes["feature_map"] = replace(own, circuit=own.circuit.without_unread_features())
    definition = None if isinstance(own, OwnCircuit) else named_map(own)
    return CircuitStep(q.model_copy(update=changes), definition)


def encoder_width(spec: MethodsSpec, fitting: Callable[[], int] = lambda: DEFAULT_QUBITS) -> int:
    """Settle `quantum.qubits`. `fitting` gives the most that the rows can fill."""
    q = spec.quantum
    if isinstance(q.feature_map, OwnCircuit):
        features = q.feature_map.circuit.n_features
        if q.qubits != "auto" and q.qubits < features and spec.encoder.kind != "none":
            raise QadError(
                f"The circuit {q.map_name} takes {features} values a row, and quantum.qubits gives "
                f"it {q.qubits}. Leave quantum.qubits unset."
            )
        return features if q.qubits == "auto" else q.qubits
    if q.qubits != "auto":
        return q.qubits
    return DEFAULT_QUBITS if spec.encoder.kind == "none" else min(DEFAULT_QUBITS, fitting())


def fitting_width(normal: TypedRows, n_train: int, coded: bool) -> int:
    """Half as many rows as a fit gets rarely vary in more directions than that fit's."""
    rng = np.random.default_rng(0)
    size = max(min(n_train, len(normal)) // 2, 1)
    draws = (normal[rng.choice(len(normal), size, replace=False)] for _ in range(_DRAWS))
    encoded = (ColumnEncoder.fit(rows, coded=coded).transform(rows) for rows in draws)
    return max(min(map(count_directions, encoded)), 1)


def with_circuit(spec: Spec, normal: Callable[[], TypedRows], fitting: Callable[[], int]) -> Spec:
    """Trace a user's function at the encoder's width, so that the spec holds only data."""
    q = spec.quantum
    if not callable(q.feature_map):
        return spec
    if spec.encoder.columns and q.scorers != (DETECTOR,):
        width = len(spec.encoder.columns)
    elif spec.encoder.kind == "none" or q.scorers == (DETECTOR,):
        columns = ColumnEncoder.fit(rows := normal(), coded=spec.encoder.coded)
        encoded = columns.transform(rows)
        width = len(set_columns(columns, encoded))
        if spec.encoder.kind != "none":
            most = DETECTOR_QUBITS if q.qubits == "auto" else q.qubits
            width = min(max(len(varying_columns(encoded)), 1), most)
    else:
        width = encoder_width(spec, fitting)
    traced = q.model_copy(update={"feature_map": own_circuit(q.feature_map, width)})
    return spec.model_copy(update={"quantum": traced})


def is_shallow(q: QuantumSpec) -> bool:
    """Tell whether a named map is cheap at any width, so that each column can get a qubit."""
    pairs = q.entanglement or named_map(q.feature_map).entanglement
    return (
        pairs in ("none", "linear", "brick")
        and (q.reps or 2) <= 2
        and q.backend in ("auto", "mps", "cuda")
    )
