"""Accuracy and speed of the paper search.

python benchmarks/papers.py FOLDER [--copies N]

FOLDER holds the documents that tests/rag/questions.yaml asks about. `--copies` also times an index
with N more copies of every passage.
"""

import argparse
import os
import sqlite3
import statistics
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import yaml

from qad_rag.index import PaperIndex
from qad_rag.settings import DEFAULT_MODEL

LABELS = yaml.safe_load((Path(__file__).parents[1] / "tests/rag/questions.yaml").read_text())
QUESTIONS = [(question, file) for file, questions in LABELS.items() for question in questions]


def command_seconds(*arguments: str) -> float:
    start = perf_counter()
    qad = Path(sys.executable).with_name("qad")
    subprocess.run([qad, "papers", *arguments], check=True, capture_output=True)
    return perf_counter() - start


def score(label: str) -> None:
    index = PaperIndex()
    index.ask("warm up")
    seconds, found = [], []
    for question, _ in QUESTIONS:
        start = perf_counter()
        found.append([passage.file for passage in index.ask(question, top=3).passages])
        seconds.append(perf_counter() - start)
    ranks = [
        files.index(file) if file in files else None
        for files, (_, file) in zip(found, QUESTIONS, strict=True)
    ]
    print(
        f"{label}: first {ranks.count(0)}, in three passages {len(ranks) - ranks.count(None)} of "
        f"{len(ranks)}; median {statistics.median(seconds) * 1e3:.0f} ms, "
        f"slowest {max(seconds) * 1e3:.0f} ms"
    )
    for rank, (question, _) in zip(ranks, QUESTIONS, strict=True):
        if rank is None:
            print(f"  missed: {question}")


def multiply(home: str, copies: int) -> int:
    with closing(sqlite3.connect(Path(home, "papers/index.sqlite"))) as index, index:
        rows = index.execute("SELECT path, page, line, text, digest FROM passages").fetchall()
        index.executemany("INSERT INTO passages VALUES (NULL, ?, ?, ?, ?, ?)", rows * copies)
    return len(rows) * (copies + 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("--copies", type=int, default=0)
    options = parser.parse_args()
    with TemporaryDirectory() as home:
        os.environ["QAD_HOME"] = home
        print(f"first ask, which indexes qad's own pages: {command_seconds('ask', 'kernel'):.2f} s")
        print(f"add: {command_seconds('add', options.folder):.2f} s")
        print(f"add again: {command_seconds('add', options.folder):.2f} s")
        print(f"ask, with start-up: {command_seconds('ask', 'kernel'):.2f} s")
        print(f"{sum(entry.passages for entry in PaperIndex().entries())} passages")
        for label, model in (("keywords alone", "none"), ("hybrid", DEFAULT_MODEL)):
            os.environ["QAD_EMBEDDING_MODEL"] = model
            score(label)
        if options.copies:
            count, index = multiply(home, options.copies), PaperIndex()
            index.ask("warm up")
            start = perf_counter()
            for question, _ in QUESTIONS:
                index.ask(question)
            print(f"{count:,} passages: {(perf_counter() - start) / len(QUESTIONS) * 1e3:.0f} ms")


if __name__ == "__main__":
    main()
