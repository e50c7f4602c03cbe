from pandas import DataFrame

from qad_core.report.charts import SERIES
from qad_core.report.studies.plots import lines


def test_more_models_than_colours_are_all_drawn():
    names = [f"pure, {n} qubits" for n in range(2, len(SERIES) + 4)]
    table = DataFrame({"model": names, "gates": 1.0, "test_bce": 0.5, "test_bce_sd": 0.1})
    assert [trace["name"] for trace in lines(table, "model", "test_bce", "").data] == names
