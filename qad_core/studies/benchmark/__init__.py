"""One comparison on many datasets, with the tests that a referee asks for."""

from qad_core.studies.benchmark.answer import compute
from qad_core.studies.benchmark.spec import BenchmarkSpec
from qad_core.studies.study import Study

STUDY = Study(BenchmarkSpec, None, compute)
