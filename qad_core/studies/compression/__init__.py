"""How many entanglers a Bayesian learner needs."""

from collections.abc import Mapping, Sequence
from typing import Any

from qad_core.report.blocks import PageSection
from qad_core.studies.compression.spec import REFERENCE, CompressionSpec
from qad_core.studies.study import Context, Findings, Study, Tables


def _compute(spec: CompressionSpec, context: Context) -> Findings:
    from qad_core.studies.compression.protocol import compute

    return compute(spec, context)


def _sections(tables: Tables, results: Mapping[str, Any]) -> Sequence[PageSection]:
    from qad_core.studies.compression.page import sections

    return sections(tables, results)


STUDY = Study(CompressionSpec, REFERENCE, _compute, _sections)
