"""Refuse a spec that needs a missing extra, before any download or work."""

from collections.abc import Iterable

from qad_core.base.errors import QadError, install_hint
from qad_core.pipeline.identity import installed_version
from qad_core.pipeline.spec import MethodsSpec

# By library: its extra, and what in a spec needs it.
_EXTRAS = {
    "torch": ("torch", "An autoencoder, also as the twin of qae, or the back end cuda"),
    "pyod": ("pyod", "A baseline of PyOD"),
    "pennylane-lightning-gpu": ("lightning-gpu", "The back end lightning.gpu"),
} | dict.fromkeys(("qiskit", "qiskit-aer", "qiskit-ibm-runtime"), ("qiskit", "quantum.device"))


def check_extras(specs: Iterable[MethodsSpec]) -> None:
    """Nothing is imported, since that takes seconds and cached results may not need it."""
    for library in (library for spec in specs for library in spec.optional_libraries):
        if installed_version(library) is None:
            extra, purpose = _EXTRAS[library]
            raise QadError(
                f"{purpose} needs {library}, which is not installed. {install_hint(extra)}"
            )
