"""One client's records, with the circuit and the study's results, as a ZIP."""

import json
from io import BytesIO
from zipfile import ZIP_DEFLATED, ZipFile

from qad_app.eeg.analysis import BAND_KEYS, DISTRACTED_RATIO, Client
from qad_core.base.text import count
from qad_core.report.blocks import Column, PageTable
from qad_core.report.export import as_csv
from qad_core.studies.eeg.bundle import FEATURES, EegBundle

_FIELDS = ("reading", "focus_ratio", "lapse_prob", "svm_score", "state")
_AFTER_WIRES = ("subject", "video", *BAND_KEYS, "baseline", "sensitivity", "threshold")


def export_zip(bundle: EegBundle, client: Client) -> bytes:
    model = bundle.model
    circuit = model.simulator.circuit
    names = [*_FIELDS, *(f"z{wire}" for wire in range(circuit.n_qubits)), *_AFTER_WIRES]
    rows = [
        [*map(record.get, _FIELDS), *record["pauli_z"], *map(record.get, _AFTER_WIRES)]
        for record in client.records
    ]
    held = "all of them" if len(rows) == client.readings else f"only the last {len(rows):,}"
    subjects = ", ".join(dict.fromkeys(filter(None, (r["subject"] for r in client.records))))
    metadata = {
        "format_version": 1,
        "qubits": circuit.n_qubits,
        "layers": model.layers,
        "features": FEATURES,
        "weights": model.weights.tolist(),
        "head": model.parameters[circuit.n_weights :].tolist(),
        "record": json.loads(circuit.to_json()),
    }
    baseline = "not set yet" if client.baseline is None else f"{client.baseline:.3f}"
    report = [
        f"{count(client.readings, 'reading')}; records.csv holds {held}.",
        f"Subject: {subjects or 'not named'}.",
        f"Distracted means a focus ratio above {DISTRACTED_RATIO:g}. Confused means lapse_prob "
        "above threshold, which is baseline + sensitivity, or 0.5 while calibrating.",
        f"Baseline: {baseline}. Interventions: {client.interventions:,}.",
        f"The model gives the probability of {bundle.target}. {bundle.validity}",
        bundle.results["answer"],
    ]
    packed = BytesIO()
    with ZipFile(packed, "w", ZIP_DEFLATED) as archive:
        archive.writestr("records.csv", as_csv(PageTable("", "", list(map(Column, names)), rows)))
        archive.writestr("circuit.json", json.dumps(metadata))
        archive.writestr("report.txt", "\n\n".join(report) + "\n")
        archive.writestr("training_results.json", json.dumps(bundle.results, indent=2))
    return packed.getvalue()
