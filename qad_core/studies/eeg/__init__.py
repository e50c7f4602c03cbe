"""Can a nine-qubit classifier tell confusion from a student's EEG band powers?"""

from qad_core.runs.execution import Execution
from qad_core.studies.eeg.spec import REFERENCE, EegSpec
from qad_core.studies.study import Findings, Study


def _compute(spec: EegSpec, context: Execution) -> Findings:
    from qad_core.studies.eeg.findings import compute

    return compute(spec, context)


STUDY = Study(EegSpec, REFERENCE, _compute)
