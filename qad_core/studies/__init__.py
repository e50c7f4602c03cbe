"""Studies: fixed protocols that end in tables, a page and a plain answer."""

from importlib import import_module
from typing import TYPE_CHECKING

from qad_core.base.errors import lookup

if TYPE_CHECKING:
    from qad_core.studies.study import Study

# Each name is a module of this package, whose `STUDY` is the definition.
STUDIES = {
    "kernels": "Four feature maps beside classical kernels and detectors",
    "noise": "The error rate and shots at which a detector keeps its quality",
    "advantage": "Data sets that are built to favour a quantum kernel",
    "eeg": "A variational classifier on EEG band powers",
    "compression": "How many entanglers a Bayesian learner needs",
    "benchmark": "Quantum and classical detectors on many datasets",
}


def find_study(name: str) -> "Study":
    lookup(STUDIES, name, "study")
    return import_module(f"{__name__}.{name}").STUDY
