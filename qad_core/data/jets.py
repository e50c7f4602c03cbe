"""From an event's particles to its two leading jets, and from those to dijet features."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from qad_core.base.errors import QadError, require

Array = NDArray[np.float64]

FEATURES = ("mjj", "mj1", "mj2", "delta_mj", "pt1", "pt2", "delta_r", "tau21_1", "tau21_2")
_RADIUS = 1.0


class Jets(NamedTuple):
    """Two jets per event: each field is (n, 2). Momenta and masses are in GeV."""

    pt: Array
    eta: Array
    phi: Array
    mass: Array
    tau1: Array
    tau2: Array

    @classmethod
    def from_momenta(
        cls, px: Array, py: Array, pz: Array, mass: Array, tau1: Array, tau2: Array
    ) -> "Jets":
        """Convert from Cartesian momenta. A missing jet, stored as zeros, gets η = 0."""
        pt = np.hypot(px, py)
        return cls(pt, np.arcsinh(_ratio(pz, pt)), np.arctan2(py, px), mass, tau1, tau2)


def dijet_features(jets: Jets) -> Array:
    """Return (n, 9) `FEATURES`, in which jet 1 is the one of higher pT."""
    order = np.argsort(-jets.pt, axis=1, kind="stable")
    pt, eta, phi, mass, tau1, tau2 = (np.take_along_axis(field, order, 1) for field in jets)
    mass = np.maximum(mass, 0.0)  # fastjet reports a rounding error below zero as a negative mass.
    px, py, pz, energy = (part.sum(axis=1) for part in _four_momenta(pt, eta, phi, mass))
    mjj = np.sqrt(np.maximum(energy**2 - px**2 - py**2 - pz**2, 0.0))
    delta_phi = (phi[:, 0] - phi[:, 1] + np.pi) % (2 * np.pi) - np.pi
    delta_r = np.hypot(eta[:, 0] - eta[:, 1], delta_phi)
    # τ1 is 0 for a jet of one particle, which has no two-prong structure to measure.
    return np.column_stack([mjj, mass, mass[:, 0] - mass[:, 1], pt, delta_r, _ratio(tau2, tau1)])


def leading_jets(particles: Array, first_row: int = 0) -> Jets:
    """Cluster (n, particles, 3) massless (pT, η, φ), padded with zeros, by anti-kT with R = 1."""
    fastjet = require("fastjet", extra="jets", purpose="Clustering raw LHC events")
    import awkward as ak

    # Its C++ side would print a banner on stdout, where results go. The docs carry its credit.
    fastjet._swig.ClusterSequence.set_fastjet_banner_stream(None)
    real = particles[:, :, 0] > 0
    pt, eta, phi = particles[real].T
    momenta = dict(zip(("px", "py", "pz", "E"), _four_momenta(pt, eta, phi, 0.0), strict=True))
    events = ak.unflatten(ak.zip(momenta), real.sum(axis=1))
    definition = fastjet.JetDefinition(fastjet.antikt_algorithm, _RADIUS)
    clustering = fastjet.ClusterSequence(events, definition)

    jets = clustering.inclusive_jets()
    too_few = np.flatnonzero(ak.to_numpy(ak.num(jets)) < 2)
    if len(too_few):
        raise QadError(
            f"Data row {first_row + too_few[0] + 1:,} has fewer than two jets. Remove the event."
        )
    leading = ak.argsort(jets["px"] ** 2 + jets["py"] ** 2, ascending=False)[:, :2]
    px, py, pz, energy = (ak.to_numpy(jets[field][leading]) for field in momenta)
    mass = np.sqrt(np.maximum(energy**2 - px**2 - py**2 - pz**2, 0.0))

    # fastjet measures N-subjettiness per event, so each jet's particles go in as one event.
    members = clustering.constituent_index()[leading]
    counts = ak.flatten(ak.num(members, axis=2))
    single = ak.unflatten(ak.flatten(events[ak.flatten(members, axis=2)]), counts)
    taus = fastjet.ClusterSequence(single, definition).njettiness(njets=[1, 2], R0=_RADIUS)
    tau1, tau2 = ak.to_numpy(taus).reshape(-1, 2, 2).transpose(2, 0, 1)
    return Jets.from_momenta(px, py, pz, mass, tau1, tau2)


def _four_momenta(pt: Array, eta: Array, phi: Array, mass: Array | float) -> tuple[Array, ...]:
    return pt * np.cos(phi), pt * np.sin(phi), pt * np.sinh(eta), np.hypot(pt * np.cosh(eta), mass)


def _ratio(above: Array, below: Array) -> Array:
    return np.divide(above, below, out=np.zeros_like(above), where=below > 0)
