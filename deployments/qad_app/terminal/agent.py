"""The agents' decisions as they are made, and their answer."""

import sys
from pathlib import Path

from qad_app.terminal.parts import plain_console, short
from qad_app.terminal.sweep import show_answers
from qad_core.base.text import printable
from qad_core.runs.answer_summary import Answer, Entry


def show_entry(entry: Entry) -> None:
    if entry.kind != "tool":
        print(f"{entry.role:<10} {printable(str(entry))}", file=sys.stderr, flush=True)


def show_answer(answer: Answer) -> None:
    console, folder = plain_console(), short(Path(answer.folder))

    def say(text: str, style: str | None = None) -> None:
        console.print(printable(text), style=style, soft_wrap=not console.is_terminal)

    if answer.left_out:
        say(answer.left_out_sentence(), "bold")
    if answer.questions:
        show_answers(answer.questions)
    else:
        say(answer.answer)
    for warning in answer.doubts():
        say(warning)
    for line in answer.keeping(str(folder.parent / answer.run_id)):
        console.print(printable(line), soft_wrap=True)
    console.print()
    for line in (*map(str, answer.rounds), answer.stopped):
        say(line)
    console.print(f"Report: {printable(str(folder / 'report.html'))}", soft_wrap=True)
