from functools import reduce

import pytest

from qad_core.base.errors import QadError
from qad_core.base.trees import MAX_YAML_SIZE, parse_overrides, parse_yaml
from qad_core.runs.presets import load_spec


def aliases(first, template):
    """Twelve lines, each of which uses the one before nine times."""
    uses = (template.format(", ".join([f"*a{n}"] * 9)) for n in range(12))
    return "\n".join(f"a{n}: &a{n} {text}" for n, text in enumerate([first, *uses]))


def nested(depth):
    return reduce(lambda inner, _: {"a": inner}, range(depth), 1)


FILES = {
    "lists": ("seeds: " + "[" * 20_000 + "]" * 20_000, "nested deeper"),
    "JSON": ('{"a":' * 20_000 + "1" + "}" * 20_000, "nested deeper"),
    "dots": ("? " + "a." * 20_000 + "a\n: 1", "nested deeper"),
    "a cycle": ("seeds: &a [*a]", "nested deeper"),
    "aliases": (aliases("[1]", "[{}]"), "larger than"),
    "merges": (aliases("{k: 1}", "{{<<: [{}]}}"), "larger than"),
    "long text": (f"a: &a {'x' * 10_000}\nseeds: [{'*a, ' * 1000}]", "larger than"),
    "bytes": ("#" * (MAX_YAML_SIZE + 1), "larger than"),
    "keys": ("\n".join(f"k{n}: 1" for n in range(1001)), "more than 1,000 keys"),
}


@pytest.mark.parametrize("name", FILES)
def test_a_file_past_the_limits_is_refused(tmp_path, name):
    text, complaint = FILES[name]
    (tmp_path / "spec.yaml").write_text(text)
    with pytest.raises(QadError, match=complaint):
        load_spec(tmp_path / "spec.yaml")


def test_so_are_the_values_of_a_form_a_tool_or_an_option():
    shared = reduce(lambda inner, _: [inner] * 9, range(12), [1])
    for spec, complaint in (nested(20_000), "nested deeper"), ({"seeds": shared}, "larger than"):
        for arguments in [spec], ["demo", spec]:
            with pytest.raises(QadError, match=complaint):
                load_spec(*arguments)
    with pytest.raises(QadError, match="The value of seeds is nested deeper"):
        parse_overrides(["seeds=" + "[" * 20_000])


def test_what_users_write_is_within_the_limits():
    assert len(load_spec({"seeds": list(range(10_000))}).seed_list) == 10_000
    text = "a: &a {x: [1, 2]}\nb: {<<: *a, y: 3}"
    assert parse_yaml(text, "It")["b"] == {"x": [1, 2], "y": 3}


def test_an_error_about_a_large_value_is_short():
    with pytest.raises(QadError) as caught:
        load_spec({"seeds": ["x"] * 100_000})
    assert len(str(caught.value)) < 5000
