import shlex
from unittest.mock import patch

import pytest

from qad_core.data.datasets import DATASETS
from qad_core.quantum.maps import MAPS
from qad_core.runs.presets import load_spec
from qad_core.scorers.kernel import SCORERS
from tests.docs import pages


@pytest.fixture
def follow(qad, tmp_path, monkeypatch):
    """Return a function that runs a page's blocks in order, in-process, in an empty folder."""
    monkeypatch.setenv("QAD_EMBEDDING_MODEL", "none")

    def run(page):
        names = {}
        for language, block in pages.blocks(page):
            if language == "python":
                exec(compile(block, page, "exec", dont_inherit=True), names)
            elif language == "yaml":
                (tmp_path / "spec.yaml").write_text(block, "utf-8")
                load_spec(tmp_path / "spec.yaml")
            elif language == "sh":
                for line in pages.lines(block):
                    if words := shlex.split(line, comments=True):
                        assert words[0] == "qad", f"A block with `{line}` must be text."
                        result = qad(*words[1:])
                        assert result.code == 0, f"{line}\n{result.err}"

    with patch.dict(DATASETS), patch.dict(MAPS), patch.dict(SCORERS):  # Examples add to these.
        yield run
