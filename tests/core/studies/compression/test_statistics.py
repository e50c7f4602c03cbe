import numpy as np
import pandas as pd
import pytest

from qad_core.studies.compression import statistics


def test_holm_gives_the_textbook_answer():
    assert statistics.holm(pd.Series([0.01, 0.04, 0.03])).tolist() == pytest.approx(
        [0.03, 0.06, 0.06]
    )
    assert statistics.holm(pd.Series([0.9, 0.6])).tolist() == [1, 1]


def test_five_wins_are_one_chance_in_32_and_zeros_are_dropped():
    found = statistics.paired(np.array([0.1, 0.2, 0.3, 0.4, 0.5, 0.0, 1e-15]))
    assert (found["wins"], found["pairs"], found["p"]) == (5, 7, 1 / 32)
    assert statistics.paired(np.zeros(10))["p"] == 1
    assert np.isnan(statistics.paired(np.array([0.3]))["low"])


def test_repeats_that_share_rows_get_a_wider_interval():
    differences = np.array([0.01, 0.03] * 5)
    apart, shared = statistics.paired(differences), statistics.paired(differences, overlap=0.3)
    assert apart["high"] - 0.02 == pytest.approx(2.262157 * 0.01 / 3)
    assert (shared["high"] - 0.02) / (apart["high"] - 0.02) == pytest.approx((1 + 30 / 7) ** 0.5)
    assert shared["p"] > apart["p"]


def test_two_repeats_that_agree_by_one_row_name_no_winner():
    found = statistics.paired(np.array([0.01, 0.01]), n_test=100)
    assert found["low"] < -0.05 and found["high"] > 0.05


def test_choices_never_look_at_test_accuracy():
    frontier = pd.DataFrame(
        {
            "terms": [0, 1, 2, 3],
            "gates": [0, 2, 4, 6],
            "choice_bce": [0.7, 0.3, 0.25, 0.24],
            "choice_accuracy": [0.5, 0.9, 0.9, 0.8],
            "accuracy": [0.5, 0.6, 0.7, 1.0],
            "test_bce": [0.7, 0.6, 0.5, 0.0],
        }
    ).assign(model="pure", task="hard", repeat=0)
    assert statistics.chosen(frontier, statistics.TRIAL)["terms"].tolist() == [1]
    sweep = statistics.lambda_sweep(frontier, [0, 0.01, 0.1, 0.3])
    assert sweep["terms"].tolist() == [3, 2, 1, 0]
    assert sweep["kept"].tolist() == [1, 2 / 3, 1 / 3, 0]
