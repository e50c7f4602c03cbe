import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
import yaml

from qad_core.base.errors import QadError
from qad_rag import documents
from qad_rag.index import PaperIndex


@pytest.fixture(autouse=True)
def own_page(tmp_path_factory, monkeypatch):
    """One short page in place of qad's own, which would be embedded again for every test."""
    page = tmp_path_factory.mktemp("own") / "own.md"
    page.write_text("The verdict compares two methods.")
    monkeypatch.setattr(documents, "own_pages", lambda: [page])
    return page


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "pets.md").write_text("# Pets\n\nA puppy barks at the postman.")
    (tmp_path / "money.TXT").write_text("Interest rates rose, and bonds fell.")
    return tmp_path


def names(paths):
    return [Path(path).name for path in paths]


def first(question):
    return PaperIndex().ask(question).passages[0]


def test_the_right_document_is_among_three_passages_for_nine_questions_in_ten(test_data):
    labels = yaml.safe_load(Path(__file__).with_name("questions.yaml").read_text())
    index = PaperIndex()
    assert sorted(names(index.add([test_data / "papers"]).added)) == sorted(labels)
    hits = [
        file in [passage.file for passage in index.ask(question, top=3).passages]
        for file, questions in labels.items()
        for question in questions
    ]
    assert len(hits) == 25
    assert sum(hits) >= 23


def test_meaning_finds_what_shares_no_word_and_keywords_find_what_has_no_meaning(folder):
    for code in ("zq7741", "zq7714", "zq7417"):
        (folder / f"{code}.txt").write_text(f"The part is {code}.")
    index = PaperIndex()
    index.add([folder])
    answer = index.ask("noisy dog")
    assert (answer.search, answer.passages[0].file) == ("hybrid", "pets.md")
    assert "may not fit" in answer.notes[0]
    assert first("zq7714").file == "zq7714.txt"


def test_only_what_changed_is_read_and_embedded(folder):
    paragraphs = [f"Topic {number} is long. " * 35 for number in range(4)]
    (folder / "long.md").write_text("\n\n".join(paragraphs))
    index = PaperIndex()
    index.add([folder])
    again = index.add([folder])
    assert (len(again.unchanged), again.embedded) == (3, 0)
    index.ask("bonds")

    (folder / "long.md").write_text("\n\n".join([*paragraphs, "Zebras graze. " * 30]))
    (folder / "money.TXT").rename(folder / "moved.txt")
    assert "has changed or gone" in index.ask("bonds", top=1).notes[0]
    update = PaperIndex().add([folder])
    assert names(update.updated + update.added + update.removed) == [
        "long.md",
        "moved.txt",
        "money.TXT",
    ]
    assert update.embedded == 1
    assert "Zebras" in index.ask("striped animals").passages[0].quote  # The first index sees it.
    assert index.ask("bonds").notes == []


def test_papers_added_without_the_model_are_embedded_once_it_is_there(folder, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("QAD_EMBEDDING_MODEL", "none")
        assert "keywords alone" in PaperIndex().add([folder]).notes[0]
        answer = PaperIndex().ask("noisy dog")
        assert (answer.search, answer.passages) == ("keyword", [])
    assert first("noisy dog").file == "pets.md"


def test_a_model_can_come_from_a_folder_and_replaces_the_vectors(folder, monkeypatch):
    from huggingface_hub import hf_hub_download

    from qad_rag import embedding

    embedded = PaperIndex().add([folder]).embedded
    model = folder / ".model"
    monkeypatch.setenv("QAD_EMBEDDING_MODEL", str(model))
    with pytest.raises(QadError, match=r"folder with model\.onnx"):
        PaperIndex().ask("dog")
    model.mkdir()
    for name, source in zip(("model.onnx", "tokenizer.json"), embedding._FILES, strict=True):
        kept = hf_hub_download(embedding.DEFAULT_MODEL, source, revision=embedding._REVISION)
        (model / name).symlink_to(kept)
    assert PaperIndex().add([folder]).embedded == embedded == 3
    assert first("noisy dog").file == "pets.md"


@pytest.mark.usefixtures("keywords_only")
class TestByKeywords:
    def test_bad_files_are_named_and_the_rest_indexed(self, folder, pdf):
        good = pdf(["Nothing here."], [], ["The axolotl regrows its limbs."])
        (folder / "good.pdf").write_bytes(good)
        (folder / "scan.pdf").write_bytes(pdf([], []))
        (folder / "cut.pdf").write_bytes(good[:60])
        (folder / "empty.md").write_text(" \n")
        (folder / "old.txt").write_bytes("café".encode("cp1252"))
        (folder / "slides.pptx").write_text("x")
        update = PaperIndex().add([folder, folder / "absent.pdf"])
        reasons = {Path(failure.source).name: failure.reason for failure in update.failed}
        expected = {
            "scan.pdf": "scan",
            "cut.pdf": "broken",
            "empty.md": "no text",
            "old.txt": "UTF-8",
            "absent.pdf": "no such file",
        }
        assert reasons.keys() == expected.keys()
        assert all(expected[name] in reasons[name] for name in expected)
        assert names(update.added) == ["good.pdf", "money.TXT", "pets.md"]
        assert "slides.pptx" in update.notes[0]
        assert "no text on page 2" in update.notes[1]
        assert (first("axolotls").file, first("axolotls").page) == ("good.pdf", 3)

    def test_add_without_sources_refreshes_known_files(self, folder):
        index = PaperIndex()
        index.add([folder])
        (folder / "pets.md").write_text("A kitten purrs.")
        (folder / "money.TXT").unlink()
        update = index.add()
        assert (names(update.updated), names(update.removed)) == (["pets.md"], ["money.TXT"])
        assert index.ask("puppy bonds").passages == []

    def test_remove_keeps_the_files_and_the_own_pages(self, folder, own_page):
        index = PaperIndex()
        index.add([folder])
        assert names(index.remove(folder)) == ["money.TXT", "pets.md"]
        assert (folder / "pets.md").exists()
        assert [(entry.path, entry.own) for entry in index.entries()] == [(str(own_page), True)]
        with pytest.raises(QadError, match="No paper was added"):
            index.remove(own_page)

    def test_own_pages_follow_the_installation(self, own_page, monkeypatch):
        assert first("verdict").file == "own.md"
        newer = own_page.with_name("newer.md")
        newer.write_text("The verdict has an interval.")
        monkeypatch.setattr(documents, "own_pages", lambda: [newer])
        assert [passage.file for passage in PaperIndex().ask("verdict").passages] == ["newer.md"]

    def test_a_copy_of_a_file_is_quoted_once(self, folder):
        (folder / "copy.md").write_bytes((folder / "pets.md").read_bytes())
        PaperIndex().add([folder])
        assert len(PaperIndex().ask("puppy").passages) == 1

    @pytest.mark.parametrize(
        "question", ['puppy" OR', "NOT puppy*", "text:(puppy", "puppy\udcff\0"]
    )
    def test_a_question_is_words_and_never_query_syntax(self, folder, question):
        PaperIndex().add([folder])
        assert first(question).file == "pets.md"

    @pytest.mark.parametrize(("question", "top"), [("", 3), ("?!", 3), ("a" * 2001, 3), ("a", 0)])
    def test_bad_questions_are_refused(self, question, top):
        with pytest.raises(QadError, match="Ask"):
            PaperIndex().ask(question, top)

    def test_writers_and_readers_at_once_leave_one_copy(self, folder):
        def use(_):
            PaperIndex().add([folder])
            return first("puppy").file

        with ThreadPoolExecutor(6) as pool:
            assert set(pool.map(use, range(6))) == {"pets.md"}
        assert [entry.passages for entry in PaperIndex().entries()] == [1, 1, 1]

    def test_a_damaged_or_newer_index_says_what_to_do(self, qad_home):
        PaperIndex().entries()
        path = qad_home / "papers/index.sqlite"
        with closing(sqlite3.connect(path)) as index:
            index.execute("PRAGMA user_version = 2")
        with pytest.raises(QadError, match="its format is 2"):
            PaperIndex().entries()
        path.write_bytes(b"x" * 5000)
        with pytest.raises(QadError, match="Delete it"):
            PaperIndex().entries()
