"""The error rate and shots at which a detector keeps its quality, and what they cost."""

from qad_core.studies.four_maps import REFERENCE, MapsStudy
from qad_core.studies.noise.answer import compute
from qad_core.studies.noise.grid import NoiseStudySpec

_PUBLISHED = {
    "errors": [1e-4, 3e-4, 1e-3, 2e-3, 5e-3, 6e-3, 0.01, 0.02, 0.05],
    "shots": [4096, 5 * 4096],  # The published mitigation spends 4,096 at each of five scales.
    "mitigations": ["none", "published", "default"],
    "widths": [],
}

STUDY = MapsStudy(NoiseStudySpec, REFERENCE | _PUBLISHED, compute)
