"""What a page names must exist: its links, commands, options and keys."""

import re
from itertools import takewhile

import pytest
from typer.main import get_command

from qad_app.cli import app
from qad_core.noise.settings import MITIGATIONS
from qad_core.runs.presets import PRESETS, spec_keys
from qad_core.runs.summary import Measured
from tests.docs import pages
from tests.docs.reference import reference

every_page = pytest.mark.parametrize("page", pages.PAGES)


def prose(path):
    return pages.FENCE.sub("", path.read_text("utf-8"))


def anchors(path):
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.*)", prose(path), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def commands(page):
    """Yield the words after `qad` of each command, in blocks and in the text."""
    spans = re.findall(r"`([^`]+)`", prose(pages.PAGES[page]))
    shown = [line for _, block in pages.blocks(page) for line in pages.lines(block)]
    for line in spans + shown:
        if found := re.match(r"(?:\$ )?(?:uv run (?:--\S+ \S+ )*)?qad\s([^#]+)", line):
            yield re.sub(r"[][]", " ", found[1]).split()


@every_page
def test_links_resolve(page):
    path, broken = pages.PAGES[page], []
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose(path)):
        file, _, anchor = link.partition("#")
        target = path.parent / file if file else path
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert broken == []


def test_the_readme_links_to_every_page():
    readme = pages.text("README.md")
    assert {page for page in pages.PAGES if f"(docs/{page}" not in readme} == {"README.md"}


@every_page
def test_blocks_have_a_known_language(page):
    known = {*pages.RUN, "text", "console", "json", "ini"}
    assert {language for language, _ in pages.blocks(page)} <= known


@every_page
def test_commands_options_and_keys_exist(page):
    root, keys = get_command(app), spec_keys()
    keys += [key.rpartition(".")[0] for key in keys]
    for words in commands(page):
        command = root
        for word in takewhile(lambda word: word[0].islower(), words):
            if hasattr(command, "commands"):
                assert word in command.commands, words
                command = command.commands[word]
        options = {"--help", *(name for each in command.params for name in each.opts)}
        assert {word for word in words if word.startswith("--")} <= options, words
        if words[0] != "study":  # which has keys of its own
            given = re.findall(r"--(?:set|grid) '?([a-z_.]+)=", " ".join(words))
            assert set(given) <= set(keys), words


@pytest.mark.parametrize(
    ("page", "names"),
    [
        ("runs.md", [*spec_keys(), *PRESETS]),
        ("noise.md", [*MITIGATIONS, *Measured.model_fields]),
    ],
)
def test_every_name_is_documented(page, names):
    assert [name for name in names if f"`{name}`" not in pages.text(page)] == []


def test_the_python_reference_is_current():
    assert pages.text("python.md") == reference(), "Run python -m tests.docs.reference"
