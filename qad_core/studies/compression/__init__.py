"""How many entanglers a Bayesian learner needs."""

from qad_core.runs.execution import Execution
from qad_core.studies.compression.spec import REFERENCE, CompressionSpec
from qad_core.studies.study import Findings, Study


def _compute(spec: CompressionSpec, context: Execution) -> Findings:
    from qad_core.studies.compression.protocol import compute

    return compute(spec, context)


STUDY = Study(CompressionSpec, REFERENCE, _compute)
