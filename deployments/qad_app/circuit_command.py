"""`qad circuit` and `qad devices`."""

import json
import math
import runpy
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from qad_app.options import AsJson
from qad_core.base.circuit_files import CIRCUIT_SUFFIXES
from qad_core.base.errors import QadError, lookup
from qad_core.base.files import output_file
from qad_core.base.text import count, printable


def circuit(
    feature_map: Annotated[
        str,
        typer.Argument(
            metavar="MAP",
            help="A feature map, a .qasm or .json file, or a PennyLane function or Qiskit circuit "
            "as FILE.py:NAME. A run's folder or a .qad model gives its circuit, as trained.",
        ),
    ] = "dense",
    qubits: Annotated[
        int | None, typer.Option(min=1, max=4096, help="Values in a row; 8, or a circuit's own.")
    ] = None,
    reps: Annotated[
        int | None, typer.Option(min=1, max=100, help="2 for a named map, and 1 for your own.")
    ] = None,
    entanglement: Annotated[str | None, typer.Option(metavar="PATTERN")] = None,
    row: Annotated[
        str | None,
        typer.Option(metavar="A,B,C", help="Angles to bind; for --overlap, x and then y."),
    ] = None,
    overlap: Annotated[
        bool, typer.Option("--overlap", help="Write U(x), U†(y) and the measurement.")
    ] = False,
    device: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Transpile for this calibration, such as fake_fez."),
    ] = None,
    scale: Annotated[int, typer.Option(min=1, max=99, help="Fold the gates; needs --device.")] = 1,
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="Write a .qasm file, or a .json one that needs no extra."
        ),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Print a feature map as OpenQASM 3, or save it as a file that any command takes."""
    from qad_core.quantum.maps import feature_circuit
    from qad_core.quantum.qiskit_io import to_qasm

    source, width = _source(feature_map, qubits or 8)
    record, angles = feature_circuit(source, qubits or width, reps, entanglement), _angles(row)
    if out is not None and out.suffix.lower() not in CIRCUIT_SUFFIXES:
        raise QadError(f"--out must end in .json or .qasm, got {out}.")
    if out is not None and out.suffix.lower() == ".json":
        if row or overlap or device or scale != 1:
            raise QadError("A .json file holds the map alone. For the other options, write .qasm.")
        text = record.to_json()
    elif device is not None:
        from qad_core.devices.export import device_qasm

        text = device_qasm(record, device, angles, overlap=overlap, scale=scale)
    elif scale != 1:
        raise QadError("Folds are made of a device's own gates, so --scale needs --device.")
    else:
        text = to_qasm(record, angles, overlap=overlap)
    if out is None:
        print(json.dumps({"qasm": text}) if as_json else text.rstrip())
        return
    with output_file(out) as temporary:
        temporary.write_text(text, "utf-8")
    facts = {"out": str(out), "qubits": record.n_qubits, "features": len(record.features_read)}
    saved = f"Saved a circuit of {count(record.n_qubits, 'qubit')} in {out}."
    print(json.dumps(facts) if as_json else printable(saved))


def _source(name: str, n_features: int) -> tuple[Any, int]:
    """Return the map, and the values in a row. Only this command runs a user's Python file."""
    from qad_core.quantum.own_circuits import is_own, own_circuit

    file, _, attribute = name.rpartition(":")
    if name.lower().endswith(".py"):
        raise QadError(f"Name the function or circuit in the file too, as in {name}:my_map.")
    source: Any = name
    if file.lower().endswith(".py"):
        sys.path.insert(0, str(Path(file).expanduser().absolute().parent))  # As `python FILE` does.
        try:
            names = runpy.run_path(str(Path(file).expanduser()))
        except Exception as error:
            raise QadError(f"Cannot run {file}: {type(error).__name__}: {error}") from error
        finally:
            sys.path.pop(0)
        source = lookup(
            {k: v for k, v in names.items() if k[0] != "_" or k == attribute}, attribute, "name"
        )
    elif Path(name, "manifest.json").is_file() or name.lower().endswith(".qad"):
        source = _fitted_circuit(Path(name))
    if not is_own(source):
        return source, n_features
    own = own_circuit(source, n_features)
    return own, own.circuit.n_features


def _fitted_circuit(path: Path) -> Any:
    """Return a model's circuit, or that of a run's first seed."""
    from qad_core.detector.in_context import load_detector
    from qad_core.runs.store import SavedRun

    found = (
        SavedRun(path).manifest().get("circuit") if path.is_dir() else load_detector(path).circuit
    )
    if not found:
        raise QadError(f"{path} holds no circuit. Give a run, or a model of a quantum method.")
    return found


def devices(
    calibrations: Annotated[
        bool, typer.Option("--calibrations", help="List the stored calibrations instead.")
    ] = False,
    cancel: Annotated[
        str | None, typer.Option(metavar="ID", help="Stop this request's jobs that have not ended.")
    ] = None,
    forget: Annotated[
        str | None,
        typer.Option(metavar="ID", help="Give up this request's results, to measure them anew."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """List the jobs on quantum devices, and the seconds that are spent, reserved and left."""
    if calibrations + (cancel is not None) + (forget is not None) > 1:
        raise QadError("Give one of --calibrations, --cancel and --forget.")
    if calibrations:
        _calibrations(as_json)
        return
    from qad_infra.devices import device_budget
    from qad_infra.ledger import transaction

    if cancel is not None:
        device_budget.cancel(cancel)
    if forget is not None:
        device_budget.forget(forget)
    device_budget.settle_usage(fake=False)
    with transaction() as ledger:
        budgets = {
            "real": device_budget.budget(ledger),
            "fake": device_budget.budget(ledger, fake=True),
        }
        jobs = ledger.device_jobs()
    if as_json:
        listed = [job.model_dump(mode="json") for job in jobs]
        plain = {kind: budget.model_dump() for kind, budget in budgets.items()}
        print(json.dumps({"budgets": plain, "jobs": listed}, indent=2))
        return
    for job in jobs:
        usage = f"≤ {job.limit_seconds:,}" if job.seconds is None else f"{job.seconds:,.0f}"
        parts = job.approval_id, job.device, job.job_id or "-", job.state, f"{usage} s", job.note
        print(printable("  ".join(parts).rstrip()))
    for kind, budget in budgets.items():
        if kind == "real" or budget.left < budget.cap:
            print(
                f"Of the cap of {budget.cap:,.0f} s on {kind} devices, {budget.spent:,.0f} s are "
                f"spent, {budget.reserved:,.0f} s reserved and {budget.left:,.0f} s left."
            )


def _calibrations(as_json: bool) -> None:
    from qad_core.devices.snapshots import snapshots

    widths = {name: backend.num_qubits for name, backend in snapshots().items()}
    lines = (f"{name:<20}{width:>4} qubits" for name, width in widths.items())
    print(json.dumps(widths, indent=2) if as_json else "\n".join(lines))


def _angles(row: str | None) -> list[float] | None:
    try:
        angles = None if row is None else [float(part) for part in row.split(",")]
        if all(map(math.isfinite, angles or ())):
            return angles
    except ValueError:
        pass
    raise QadError(f"--row takes finite numbers with commas between them, got {row!r}.")


COMMANDS = (circuit, devices)
