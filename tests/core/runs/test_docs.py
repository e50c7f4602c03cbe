import re
from pathlib import Path

from qad_core.runs.presets import PRESETS, load_spec, spec_keys

PAGE = (Path(__file__).parents[3] / "docs" / "runs.md").read_text("utf-8")


def examples(language):
    return re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)


def test_every_key_and_preset_is_documented():
    assert [name for name in [*spec_keys(), *PRESETS] if f"`{name}`" not in PAGE] == []


def test_the_yaml_example_loads(tmp_path):
    (tmp_path / "spec.yaml").write_text(examples("yaml")[0])
    assert load_spec(tmp_path / "spec.yaml").quantum.scorers == ("gp", "knn")


def test_the_python_examples_run():
    names = {}
    for example in examples("python"):
        exec(example, names)
    assert names["summary"].seeds == 5
    assert "quantum:iqp:gp" in names["results"][1].trial.test.scores
