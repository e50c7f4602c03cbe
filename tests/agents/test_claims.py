import random

import pytest

from qad_agents.claims import publishable

RECORDS = "Rounds done: 2 of 5. 1, pca, dense, 8, auto, gp, 0.9342, 0.9711. 1,200 rows."


@pytest.mark.parametrize(
    "sentence",
    [
        "Try 8 qubits next.",
        "The dense map reached 0.934, so vary its bandwidth.",
        "With 1200 rows, five rounds suffice.",
        "Explore more quantum feature maps.",
        "The best trial so far uses dense.",
    ],
)
def test_a_sentence_that_the_records_bear_out_passes(sentence):
    assert publishable(sentence, RECORDS, losers={"iqp"}) == (sentence, 0)


@pytest.mark.parametrize(
    "sentence",
    [
        "Quantum wins.",
        "QUANTUM WINS!",
        "Ｑuantum ｗins.",
        "Qu​antum w​ins.",
        "The circuit came out on top.",
        "It outperformed everything else.",
        "The quantum kernel is the one to use.",
        "Classical detectors did not keep up.",
        "Quantum: 0.9711, classical: 0.9342.",
        "量子核获胜。",
        "It reached 0.99.",
        "It reached 0.9.",
        "It found 93% of them.",
        "It found ninety of them.",
        "Use seven qubits.",
        "It is 3x as fast.",
        "The best trial so far uses iqp.",
        "<think>Try 8 qubits.",
        '{"name": "run_sweep"}',
        "[TOOL_CALLS] run_sweep.",
        "See https://example.org.",
        "Red \x1b[31mtext.",
        "More rounds " * 10 + "would not",
    ],
)
def test_a_sentence_that_they_do_not_is_withheld(sentence):
    assert publishable(sentence, RECORDS, losers={"iqp"}) == ("", 1)


def test_after_the_verdict_no_sentence_names_a_side():
    text = "Go with the quantum kernel. Use more seeds."
    assert publishable(text, RECORDS, after_verdict=True) == ("Use more seeds.", 1)


def test_a_figure_passes_only_as_a_rounding_of_a_recorded_one():
    rng = random.Random(0)
    for _ in range(300):
        recorded, digits = round(rng.random(), 4), rng.randint(2, 4)
        rounded = round(recorded, digits)
        assert publishable(f"It has {rounded:.{digits}f}.", f"{recorded:.4f}")[1] == 0
        assert publishable(f"It has {rounded + 10**-digits:.{digits}f}.", f"{recorded:.4f}")[1] == 1


def test_a_judgement_of_entanglement_is_withheld():
    assert publishable("It is not recommended to use entanglement.", "") == ("", 1)
