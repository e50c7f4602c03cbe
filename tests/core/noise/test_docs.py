from pathlib import Path

from qad_core.noise.settings import MITIGATIONS
from qad_core.runs.summary import Measured

PAGE = (Path(__file__).parents[3] / "docs" / "noise.md").read_text("utf-8")


def test_every_recipe_and_reported_key_is_documented():
    assert [
        name for name in [*MITIGATIONS, *Measured.model_fields] if f"`{name}`" not in PAGE
    ] == []
