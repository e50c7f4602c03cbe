"""The summary of a study: what `summary.json` holds and `qad study --json` prints."""

from pydantic import JsonValue

from qad_core.runs.summary import FORMAT_VERSION, Record

Row = dict[str, str | bool | int | float | None]


class StudySummary(Record):
    """`tables` holds the few small ones that give the result; the folder has all of them."""

    format_version: int = FORMAT_VERSION
    run_id: str
    folder: str
    flow_run_id: str | None = None
    study: str
    heading: str
    answer: str
    scope: str
    results: dict[str, JsonValue]
    tables: dict[str, list[Row]]
    files: list[str]
