"""Can a nine-qubit classifier tell confusion from a student's EEG band powers?"""

from qad_core.studies.eeg.page import sections
from qad_core.studies.eeg.spec import REFERENCE, EegSpec
from qad_core.studies.study import Context, Findings, Study


def _compute(spec: EegSpec, context: Context) -> Findings:
    from qad_core.studies.eeg.findings import compute

    return compute(spec, context)


STUDY = Study(EegSpec, REFERENCE, _compute, sections)
