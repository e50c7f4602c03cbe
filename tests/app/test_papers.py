import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

from qad_app.cli import app


@pytest.fixture
def papers(monkeypatch):
    monkeypatch.setenv("QAD_EMBEDDING_MODEL", "none")
    return lambda *arguments: CliRunner().invoke(app, ["papers", *map(str, arguments)])


@pytest.fixture
def dead_hub():
    with socket.socket() as unopened:
        unopened.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unopened.getsockname()[1]}"
        yield {"HF_ENDPOINT": url, "no_proxy": "127.0.0.1"}


def test_a_fresh_install_without_a_network_answers_by_keywords_and_says_so(tmp_path, dead_hub):
    qad = Path(sys.executable).with_name("qad")
    done = subprocess.run(
        [qad, "papers", "ask", "--json", "What is the product twin?"],
        env=os.environ | dead_hub | {"HF_HUB_CACHE": str(tmp_path)},
        cwd=tmp_path,
        capture_output=True,
        text=True,
        check=True,
    )
    answer = json.loads(done.stdout)
    assert (answer["search"], answer["passages"][0]["file"]) == ("keyword", "methods.md")
    assert "could not be downloaded" in answer["notes"][0]
    assert done.stderr == f"{answer['notes'][0]}\n"  # The hub's client logs each retry.


def test_add_ask_list_remove(papers, tmp_path):
    (tmp_path / "[red]\x1b.md").write_text("\n\nAn axolotl [bold]swims[/bold].")
    (tmp_path / "broken.pdf").write_text("no")
    added = papers("add", tmp_path)
    assert added.exit_code == 0
    assert added.stdout == "1 added, 0 updated, 0 unchanged, 0 removed, 1 failed.\n"
    assert "broken.pdf: It is broken" in added.stderr
    assert papers("ask", "an", "axolotl").stdout == (
        f"1. {tmp_path}/[red]\\x1b.md, line 3\n   > An axolotl [bold]swims[/bold].\n\n"
    )
    assert "[red]\\x1b.md" in papers("list").stdout
    assert papers("remove", tmp_path).stdout == "1 removed.\n"
    assert all(entry["own"] for entry in json.loads(papers("list", "--json").stdout))


def test_a_quote_survives_an_ascii_terminal(papers, tmp_path):
    (tmp_path / "a.md").write_text("The axolotl's angle is θ.", "utf-8")
    papers("add", tmp_path)
    assert "angle is ?." in CliRunner("ascii").invoke(app, ["papers", "ask", "axolotl"]).stdout


def test_add_exits_2_when_nothing_could_be_read(papers, tmp_path):
    result = papers("add", "--json", tmp_path / "absent.pdf")
    assert result.exit_code == 2
    assert len(json.loads(result.stdout)["failed"]) == 1
