"""The scorer `qae`, and its classical twins with a bottleneck of as many values."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from qad_core.base.arrays import Floats
from qad_core.base.errors import QadError
from qad_core.base.stored import stored
from qad_core.encoders.autoencoder import fit_autoencoder
from qad_core.encoders.pca import principal_axes
from qad_core.pipeline.kernel_steps import CircuitStep
from qad_core.pipeline.kernels import CircuitKernel
from qad_core.scorers.baselines import RowScorer
from qad_core.scorers.inputs import Training
from qad_core.scorers.settings import ScoringSpec
from qad_core.variational.autoencoder import (
    TrashTest,
    check_size,
    train_autoencoder,
    training_seconds,
)


@stored("quantum-autoencoder")
@dataclass(frozen=True, eq=False)
class QuantumAutoencoder:
    encoding: CircuitKernel
    """Its angles, and the circuit with the trained layers."""
    bottleneck: int

    def anomaly_scores(self, rows: Floats) -> Floats:
        return self._test.chances(self.encoding.angles_of(rows))

    @cached_property
    def _test(self) -> TrashTest:
        return TrashTest(self.encoding.circuit, self.bottleneck)


@stored("pca-error")
@dataclass(frozen=True, eq=False)
class PcaError:
    """The squared distance from the plane of the leading components. Latent values are centred."""

    axes: Floats

    def anomaly_scores(self, rows: Floats) -> Floats:
        return np.square(rows - rows @ self.axes @ self.axes.T).sum(axis=1)


@dataclass(frozen=True)
class Compressor:
    """What squeezes a row through the bottleneck, which is counted in the qubits of `step`."""

    step: CircuitStep
    kind: Literal["circuit", "autoencoder", "pca"] = "circuit"

    def bottleneck(self, width: int, settings: ScoringSpec) -> int:
        """Refuse a circuit of this width that the scorer cannot take."""
        if self.step.settings.measured:
            raise QadError(
                "The scorer qae is simulated exactly. Leave out quantum.shots, quantum.noise and "
                "quantum.device, or that scorer."
            )
        n_qubits = self.step.circuit(width).n_qubits
        check_size(n_qubits, bottleneck := settings.bottleneck or n_qubits // 2)
        return bottleneck

    def seconds(self, width: int, n_rows: int, settings: ScoringSpec) -> float:
        """Estimate a circuit's fit, beside which the classical twins' are short."""
        if self.kind != "circuit":
            return 0.0
        bottleneck = self.bottleneck(width, settings)
        return training_seconds(self.step.circuit(width), n_rows, bottleneck, settings.layers)

    def fit(self, training: Training, settings: ScoringSpec, seed: int) -> RowScorer:
        rows = training.latents
        bottleneck = self.bottleneck(rows.shape[1], settings)
        if self.kind == "autoencoder":
            return fit_autoencoder(rows, bottleneck, seed)
        if self.kind == "pca":
            return PcaError(principal_axes(rows)[:, :bottleneck])
        own = self.step.fit(training.typical, training.labelled_latents, seed)
        shape = bottleneck, settings.layers, self.step.entangled
        circuit = train_autoencoder(own.circuit, own.angles_of(rows), *shape, seed)
        return QuantumAutoencoder(replace(own, circuit=circuit), bottleneck)
