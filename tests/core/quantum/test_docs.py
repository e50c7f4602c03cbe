import re
from pathlib import Path

import pytest

PAGE = Path(__file__).parents[3] / "docs" / "kernels.md"


@pytest.mark.parametrize(
    "example", re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.S), ids=lambda _: ""
)
def test_the_examples_run_and_their_assertions_hold(example):
    assert "assert" in example
    exec(example, {})
