"""Four feature maps beside classical kernels and detectors, with why each does as it does."""

from qad_core.studies.four_maps import REFERENCE, MapsStudy
from qad_core.studies.kernels.compare import KernelsSpec, compute

_PUBLISHED = {"normalise_polynomial": False, "raw_baselines": False}

STUDY = MapsStudy(KernelsSpec, REFERENCE | _PUBLISHED, compute)
