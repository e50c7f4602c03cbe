"""`qad fit`: save a method as a model, be it new or one that a run, a sweep or a study compared."""

from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import Field

from qad_core.base.errors import QadError, lookup
from qad_core.base.fields import Section
from qad_core.base.progress import Progress, unheard
from qad_core.base.trees import Tree, given_keys, validated
from qad_core.context.tables import load_table
from qad_core.data.datasets import OWN_FILE
from qad_core.data.reader import TableFile
from qad_core.data.reading import FileOptions, Reading
from qad_core.data.table import Table
from qad_core.data.typed import Kind, TypedRows
from qad_core.detector.choice import MethodChoice
from qad_core.discovery.designs import Design
from qad_core.discovery.running import searched_method
from qad_core.discovery.spec import DiscoverySpec
from qad_core.pipeline.spec import SVM, MethodsSpec
from qad_core.runs.data_spec import DataSpec
from qad_core.runs.repeating import stored_kinds, stored_tree
from qad_core.runs.sizes import normal_rows
from qad_core.runs.store import SavedRun, find_run
from qad_core.scoring.fit import fit_and_save, fit_file, normal_rows_as
from qad_core.scoring.known import with_anomalies
from qad_core.scoring.output import check_output
from qad_core.scoring.summary import FitSummary, Rates
from qad_core.studies import find_study


class FitRequest(Section):
    out: Path = Field(description="Where the model goes.")
    file: Path | list[Path] | None = Field(
        default=None, description="Normal rows; by default the run's."
    )
    run: str | None = Field(default=None, description="Keep a method of this run, sweep or study.")
    runs: Path = Field(default=Path("runs"), description="The folder in which `run` is an id.")
    method: str | None = Field(
        default=None, description="By default the run's winner or, without a run, the detector."
    )
    spec: dict[str, Any] = Field(default={}, description="Keys of a spec that shape the method.")
    reading: Reading = Reading()
    rates: Rates = Rates()
    confirmed: Path | None = Field(default=None, description="Alerts that turned out normal.")
    anomalies: Path | None = Field(default=None, description="Known ones; by default the run's.")
    known_normal: bool = True
    seed: int = Field(default=0, ge=0)


class _Compared(NamedTuple):
    choice: MethodChoice
    data: DataSpec
    kinds: dict[str, Kind] | None
    """The columns that it was compared on, where the folder says."""


def fit_model(request: FitRequest, progress: Progress = unheard) -> FitSummary:
    if request.run is None:
        if request.file is None:
            raise QadError("Give a file of normal rows to fit on, or a run with --from.")
        given = {key: value for key, value in request if key not in ("run", "runs")}
        return fit_file(**given, progress=progress)
    named, saved = _find(request.run, request.runs)
    method = request.method or _method_of_the_answer(named, saved)
    choice, data, kinds = _compared(saved, method, request.spec)
    out = request.out.expanduser()
    table = None if request.file is None else TableFile(request.file, request.reading, data)
    check_output(
        out, *(table.paths if table else ()), data.path, request.confirmed, request.anomalies
    )
    progress(0, 2)
    # A run's `time` alone only split its rows.
    context = request.reading.context or (data.context if data.by or data.window else {})
    reading = request.reading.model_copy(update=context)
    if context and (table or data.name == OWN_FILE):
        if table is None:
            reading = data.reading.model_copy(update=context)
            table = TableFile(str(data.path), reading)
        rows, notes = normal_rows_as(table, None, reading, data.reading)
        source, options = table.title, table.options
    elif table is None:
        source, (rows, notes) = str(data.path or data.name), _rows_of_the_run(data, request.reading)
        options = _options_of_the_run(data, rows)
    else:
        rows, notes = normal_rows_as(table, kinds, request.reading, data.reading)
        source, options = table.title, table.options
    choice = with_anomalies(choice, request.anomalies, rows, reading, options)
    if data.n_labelled and not request.anomalies and choice.settled(rows, True)[1].uses_anomalies:
        own = _table_of_the_run(data, "Give its anomalies with --anomalies FILE.")
        choice = choice.knowing(own.typed(own.anomaly_index), reading)
    progress(1, 2)
    settings = request.rates.for_fit(request.known_normal, request.seed)
    summary = fit_and_save(rows, settings, choice, source, options, out, reading, request.confirmed)
    progress(2, 2)
    return summary.model_copy(update={"notes": [*notes, *summary.notes]})


def _find(name: str, runs: Path) -> tuple[SavedRun, SavedRun]:
    """Return the result that is named, and the run, study or confirmation in it to keep from.

    `ID/confirmation-2` picks one of a sweep's confirmations.
    """
    if Path(name).name.startswith("confirmation-"):
        named = find_run(str(Path(name).parent), runs)
        return named, SavedRun(named.confirmed_search().folder / Path(name).name)
    named = find_run(name, runs)
    if (saved := named.confirmed_search()).kind() not in ("sweep", "discovery"):
        return named, saved
    confirmations = saved.confirmations()
    if not confirmations:
        raise QadError(f"{saved.folder.name} is a round of a search. Confirm it for a winner.")
    if len(confirmations) > 1:
        folders = ", ".join(str(each.folder) for each in confirmations)
        raise QadError(f"The sweep has a winner for each comparison. Give one of: {folders}.")
    return named, confirmations[0]


def _method_of_the_answer(named: SavedRun, confirmation: SavedRun) -> str | None:
    """A question's confirmation has a verdict too, but that is not what was asked."""
    answers = getattr(named.any_summary(), "questions", ())
    return next((each.keep for each in answers if each.folder == confirmation.folder.name), None)


def _compared(saved: SavedRun, name: str | None, changes: Tree) -> _Compared:
    if saved.kind() == "study":
        return _of_study(saved, name, changes)
    summary, record = saved.summary(), saved.manifest()
    name = name or summary.winner
    lookup(summary.results, name, "method of this run")
    kinds = stored_kinds(record)
    if (sweep := saved.sweep()) is not None and not sweep.is_sweep():
        if name == (found := sweep.discovery_summary()).classical.method:
            return _searched_kernel(sweep, found.columns, kinds, changes)
    elif sweep is not None:
        # A classical winner from another cell is named like knn@7.
        [own] = (c for c in sweep.sweep_summary().comparisons if c.folder == saved.folder.name)
        name, _, cell = name.partition("@")
        number = int(cell or own.quantum.cell)
        [record] = (each for each in sweep.manifest()["cells"] if each["cell"] == number)
    tree = stored_tree(record)
    keys = {key: tree[key] for key in MethodsSpec.model_fields}
    # Of the baselines only its own counts, and another may have been a Python object.
    with_kernel = name.startswith(("quantum:", "twin:"))
    keys["baselines"] = ["knn" if with_kernel else name.removeprefix("raw:")]
    if name.endswith(f":{SVM}"):  # The run's labels added it, and the keys do not hold those.
        keys["quantum"]["scorers"] = [SVM]
    spec = validated(MethodsSpec, given_keys(keys, {}, changes))
    if name.startswith("quantum:"):
        name = f"quantum:{spec.quantum.map_name}:{name.rpartition(':')[2]}"
    data = validated(DataSpec, tree["data"])
    choice = MethodChoice(spec, name, record.get("width"), record.get("rbf_scale", 1), data.n_train)
    return _Compared(choice, data, kinds)


def _searched_kernel(
    saved: SavedRun, columns: list[str], kinds: dict[str, Kind], changes: Tree
) -> _Compared:
    """Return the classical side's winner in a discovery, which no spec of a run describes."""
    record = saved.manifest()
    spec = validated(DiscoverySpec, given_keys(stored_tree(record), {}, changes))
    name, steps = searched_method(Design.from_json(record["classical"]), columns, spec.scoring)
    choice = MethodChoice(MethodsSpec(scoring=spec.scoring), name, steps=steps)
    return _Compared(replace(choice, most_rows=spec.data.n_train), spec.data, kinds)


def _of_study(saved: SavedRun, name: str | None, changes: Tree) -> _Compared:
    summary = saved.study_summary()
    if summary.winner is None:
        raise QadError(
            f"The study {summary.study} names no winner on one table, so it has none to keep. "
            "`qad run --data FILE --label COLUMN` gives one."
        )
    spec = find_study(summary.study).load(stored_tree(saved.manifest()), changes)
    steps = lookup(spec.methods(), name or summary.winner, "method of this study")
    choice = MethodChoice(MethodsSpec(scoring=spec.scoring), name or summary.winner, steps=steps)
    return _Compared(replace(choice, most_rows=spec.data.n_train), spec.data, None)


def _rows_of_the_run(data: DataSpec, reading: Reading) -> tuple[TypedRows, list[str]]:
    if reading != Reading():
        raise QadError("The run's own rows are read as the run read them. For others, give a file.")
    table = _table_of_the_run(data, "To fit on a file of your choice: qad fit FILE --from RUN.")
    return normal_rows(table), ["Its rows are the run's distinct normal rows."]


def _table_of_the_run(data: DataSpec, advice: str) -> Table:
    try:
        table = load_table(*data.source)
    except QadError as error:
        raise QadError(f"{error} {advice}") from error
    if table.digest != data.digest:
        raise QadError(f"{data.path or data.name} no longer gives the run's rows. {advice}")
    return table


def _options_of_the_run(data: DataSpec, rows: TypedRows) -> FileOptions:
    """A run keeps only its table, so the file is read again for its decimal mark and day order."""
    if data.name != OWN_FILE or data.path is None:
        return FileOptions()
    table = TableFile(data.path, data)
    if dates := {name: kind for name, kind in rows.kinds.items() if kind == "date"}:
        table.read_as(dates)
    return table.options
