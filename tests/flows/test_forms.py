import pytest

from qad_flows import artifacts
from qad_flows.forms import in_terms_of_fields, run_name


@pytest.mark.parametrize(
    ("fields", "message", "reworded"),
    [
        ("label", "Add --label COLUMN.", "Add the field `label`."),
        ("reading", "Give --decimal or --sheet.", 'Give "decimal" in the field `reading` or "sh'),
        ("scores", "Give --out a suffix.", "Give the field `scores` a suffix."),
        ("spec", "Give --normal.", 'Give "data.normal" in the field `spec`.'),
        ("limits", "--max-tool-calls is 3.", "`tool_calls` in the field `limits` is 3."),
        ("label", "Use `qad detect F --label L`, not '--label' or --other.", None),
    ],
)
def test_a_message_names_the_form_s_fields(fields, message, reworded):
    assert in_terms_of_fields(message, [fields]).startswith(reworded or message)


@pytest.mark.parametrize(
    ("present", "values", "name"),
    [
        (
            "Small-Walrus",
            {"data": " /a/orders.csv", "qubits": 4, "out": "b"},
            "orders.csv, qubits 4",
        ),
        ("fantastic-hog", {"spec": {"data": {"name": "kdd"}}, "qubits": 0}, "kdd"),
        ("fantastic-hog", {"grid": {"quantum.reps": [1, 2]}}, "demo, quantum.reps 1 2"),
        ("fantastic-hog", {"goal": "a/b " * 99}, ("a/b " * 20)[:79] + "…"),
        ("For the paper", {"qubits": 4}, "For the paper"),
    ],
)
def test_a_run_is_named_after_its_values_unless_a_person_named_it(present, values, name):
    assert run_name(present, values, {"preset": "demo", "qubits": 0}) == name


def test_tables_are_rounded(monkeypatch):
    shown = []
    monkeypatch.setattr(artifacts, "create_table_artifact", lambda rows, **_: shown.extend(rows))
    artifacts.publish_table([{"a": 2 / 3, "p": 1 / 30_000, "n": 87162101.4, "flag": True}], "", "")
    assert shown == [{"a": 0.6667, "p": 3.333e-5, "n": 87162101, "flag": True}]
