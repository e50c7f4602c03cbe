import random
from pathlib import Path

import pytest

from qad_core.base.errors import QadError
from qad_rag import documents
from qad_rag.documents import read_pages
from qad_rag.splitting import split


def test_a_pdf_loses_its_running_footer_and_keeps_its_body(pdf):
    animals = ["otter", "heron", "lynx", "newt"]
    pages = [
        [*(f"The {animal} {verb}." for verb in "abcdefg"), f"Journal of Tests, page {number}"]
        for number, animal in enumerate(animals, start=1)
    ]
    assert read_pages(Path("a.pdf"), pdf(*pages)) == [" ".join(page[:-1]) for page in pages]


def test_a_word_broken_at_a_line_end_is_joined_and_a_compound_is_not(pdf):
    lines = ["Expressivity matters, and expres-", "sivity is measured on real-", "world data."]
    assert read_pages(Path("a.PDF"), pdf(lines)) == [
        "Expressivity matters, and expressivity is measured on real-world data."
    ]


@pytest.mark.parametrize(
    "content",
    [
        "café\nbar".encode(),
        "café\r\nbar".encode("utf-8-sig"),
        "\x1b[1;32mcafé\x1b[0m\nbar".encode(),
        "cafe\u0301\rbar".encode(),
        "ca\x1bfé\u202e\U000e0041\nbar".encode(),
    ],
)
def test_text_reads_the_same_however_it_was_saved(content):
    assert read_pages(Path("a.md"), content) == ["café\nbar"]


def test_limits_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(documents, "MAX_BYTES", 10)
    monkeypatch.setattr(documents, "MAX_CHARACTERS", 10)
    (tmp_path / "a.txt").write_text("x" * 11)
    with pytest.raises(QadError, match="larger than"):
        documents.read_bytes(tmp_path / "a.txt")
    with pytest.raises(QadError, match="more than 10 characters"):
        read_pages(Path("a.txt"), b"x" * 11)


@pytest.mark.parametrize("seed", range(4))
def test_passages_are_short_exact_quotes_that_cover_the_text(seed):
    rng = random.Random(seed)
    gaps = [" "] * (30, 900)[seed % 2] + [". ", ".\n", "\n", "\n\n", "\n\n\n", " |\n", "  ", ", "]
    words = [f"w{number}x" for number in range(rng.choice([300, 9000]))]
    text = "".join(word + rng.choice(gaps) for word in words)
    lines = text.split("\n")
    pieces = split([text], numbered=False)
    for piece in pieces:
        assert len(piece.text) <= 800
        assert piece.text in text
        assert piece.text.split("\n")[0] in lines[piece.line - 1]
    quoted = {word.strip(".,") for piece in pieces for word in piece.text.split()}
    assert quoted >= set(words)


def test_text_without_spaces_is_cut_too():
    pieces = split(["量子" * 2000], numbered=True)
    assert len(pieces) >= 5
    assert all(piece.page == 1 and len(piece.text) <= 800 for piece in pieces)
