"""Data sets whose labels are built from a kernel, and which other kernels learn them."""

from qad_core.studies.advantage.contest import compute
from qad_core.studies.advantage.sets import AdvantageSpec
from qad_core.studies.four_maps import MapsStudy

_PUBLISHED = {
    "seeds": 1,
    "quantum": {"maps": ["zz"]},
    "labels": ["nearness"],
    "controls": False,
}

STUDY = MapsStudy(AdvantageSpec, _PUBLISHED, compute)
