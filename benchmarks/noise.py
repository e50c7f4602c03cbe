"""Noisy Grams: their speed beside Aer and PennyLane, their memory, and what mitigation removes.

    python benchmarks/noise.py speed
    python benchmarks/noise.py memory
    python benchmarks/noise.py mitigation [--data creditcard.csv] [--seeds 30] [--shots 20480]

The peers run one circuit per pair, so a sample of pairs is timed and scaled to all of them.
"""

import argparse
import resource
from collections import defaultdict
from dataclasses import replace
from time import perf_counter

import numpy as np
from timing import best_seconds, shown

from qad_core.evaluation.metrics import curve
from qad_core.noise.kernel import noisy_grams, relative_error
from qad_core.noise.mitigation import mitigate
from qad_core.noise.settings import MITIGATIONS, MitigationSpec, NoiseSpec
from qad_core.noise.simulators import NoiseModel
from qad_core.noise.source import Blocks, OverlapRequest, sample
from qad_core.numerics.blas import blas_threads
from qad_core.quantum.kernel import grams
from qad_core.quantum.maps import feature_circuit
from qad_core.quantum.planner import plan

RATES = NoiseSpec(error=0.005)


def aer_peer(circuit, pairs):
    """Circuits are built beforehand and go in one batch, so only the simulation is timed."""
    from qiskit_aer import AerSimulator, noise

    from qad_core.quantum.qiskit_io import bound_qiskit

    model = noise.NoiseModel()
    one_qubit = ["h", "sx", "sxdg", "p", "ry", "rz"]
    model.add_all_qubit_quantum_error(noise.depolarizing_error(RATES.error, 1), one_qubit)
    model.add_all_qubit_quantum_error(noise.depolarizing_error(RATES.two_qubit_error, 2), "cx")
    batch = []
    for pair in pairs:
        first, second = (bound_qiskit(circuit, row).decompose("rzz") for row in pair)
        batch.append(first.compose(second.inverse()))
        batch[-1].save_probabilities()
    simulator = AerSimulator(method="density_matrix", noise_model=model, max_parallel_experiments=0)

    def call():
        result = simulator.run(batch).result()
        return [result.data(i)["probabilities"] for i in range(len(batch))]

    return call


def pennylane_peer(circuit, pairs):
    import pennylane as qml

    from qad_core.quantum.pennylane_io import to_pennylane

    def noisy(operations):
        for operation in operations:
            yield operation
            n = len(operation.wires)
            p = RATES.error if n == 1 else RATES.two_qubit_error
            paulis = [qml.matrix(word, wire_order=range(n)) for word in qml.pauli.pauli_group(n)]
            shares = [1 - p + p / 4**n] + [p / 4**n] * (4**n - 1)
            kraus = [np.sqrt(share) * pauli for share, pauli in zip(shares, paulis, strict=True)]
            yield qml.QubitChannel(kraus, wires=operation.wires)

    def half(row):
        for gate in to_pennylane(circuit, row):
            yield from gate.decomposition() if gate.name == "IsingZZ" else [gate]

    wires, tapes = range(circuit.n_qubits), []
    for first, second in pairs:
        undo = [qml.adjoint(gate, lazy=False) for gate in reversed(list(half(second)))]
        tapes.append(qml.tape.QuantumScript(noisy([*half(first), *undo]), [qml.probs(wires)]))
    device = qml.device("default.mixed", wires=wires)
    return lambda: device.execute(tapes)


def speed(_):
    print("| Map | Qubits | qad | Aer | Faster | default.mixed | Faster | Largest difference |")
    print("|---|---|---|---|---|---|---|---|")
    for name, qubits, sampled in (("dense", 5, 200), ("zz", 5, 200)):
        circuit = feature_circuit(name, qubits, 2, "linear" if name == "zz" else None)
        rows = np.random.default_rng(0).uniform(0, 1, (300, qubits))
        request = OverlapRequest(circuit, rows[:200], rows[200:], (1,), None, 0)
        [ours] = NoiseModel(RATES).measure(request)
        seconds = best_seconds(lambda request=request: NoiseModel(RATES).measure(request))
        cells, difference = [name, qubits, shown(seconds)], 0.0
        ones, flip = np.bitwise_count(np.arange(2**qubits)), RATES.readout_error
        for peer, count in ((aer_peer, sampled), (pennylane_peer, sampled // 10)):
            picked = np.random.default_rng(1).choice(len(ours), count, replace=False)
            call = peer(circuit, rows[np.transpose(request.pairs())[picked]])
            theirs = np.array(call()) @ (flip**ones * (1 - flip) ** (qubits - ones))
            difference = max(difference, np.abs(theirs - ours[picked]).max())
            whole = best_seconds(call, 0) * len(ours) / count
            cells += [f"{whole:,.0f} s ({count} pairs timed)", f"{whole / seconds:,.0f}×"]
        print("|", " | ".join(map(str, cells)), f"| {difference:.0e} |")


def memory(_):
    """The peak is the whole process's, so the jobs go from small to large."""
    print("| Qubits | Training rows | Other rows | Time | Peak memory |\n|---|---|---|---|---|")
    for qubits, n_train, n_query in ((8, 200, 100), (8, 500, 1500), (10, 200, 100)):
        circuit = feature_circuit("covariant", qubits)
        rows = np.random.default_rng(0).uniform(0, 1, (n_train + n_query, qubits))
        noisy_grams(circuit, rows[:2], rows[:1], noise=RATES)
        start = perf_counter()
        noisy_grams(circuit, rows[:n_train], rows[n_train:], shots=4096, noise=RATES)
        seconds = perf_counter() - start
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
        print(f"| {qubits} | {n_train} | {n_query:,} | {shown(seconds)} | {peak:.2f} GB |")


def mitigation(arguments):
    """The noise study's four maps, rows and angles, at p = 0.5% and equal total shots."""
    from qad_core.pipeline.scoring import ScorerStep
    from qad_core.runs.stages import ingest
    from qad_core.scorers.settings import ScoringSpec
    from qad_core.studies.four_maps import REFERENCE, Draw, Maps, StudyData

    data = StudyData(path=arguments.data, **REFERENCE["data"])
    maps = Maps() if arguments.tanh else Maps(**REFERENCE["quantum"])
    table, circuits, found = ingest(*data.source), maps.circuits(), defaultdict(list)
    for seed in range(arguments.seeds):
        drawn = Draw(table, data, maps, seed)
        for circuit in circuits.values():
            rows = maps.angles_of(drawn.latent(), circuit)
            train, test = rows.train, rows.query[data.n_val :]
            exact = Blocks(*grams(plan(circuit, len(train), len(test)), train, test), np.ones(100))
            request = OverlapRequest(circuit, train, test, (1, 3, 5), None, seed)
            chances = NoiseModel(RATES).measure(request)
            for recipe in ("exact", *(name for name in MITIGATIONS if name != "bit_flips")):
                blocks = exact
                if recipe != "exact":
                    how = MitigationSpec.model_validate(recipe)
                    shots, scales = how.circuit_shots(arguments.shots), how.measured_scales
                    measured = sample(chances[: len(scales)], shots, seed)
                    blocks = mitigate(measured, replace(request, scales=scales, shots=shots), how)
                scorers = (ScorerStep.scorer(name, ScoringSpec()) for name in ("qsvm", "gp"))
                quality = [
                    curve(drawn.rows.test.labels, drawn.score_blocks(blocks, scorer)).roc_auc()
                    for scorer in scorers
                ]
                found[recipe].append([*map(relative_error, blocks[:2], exact), *quality])

    shaped = {key: np.reshape(rows, (arguments.seeds, -1, 4)) for key, rows in found.items()}
    print("| Mitigation |", " | ".join(circuits), "| Removed | Of the test block | qsvm | gp |")
    print("|---" * 9 + "|")
    for recipe, values in shaped.items():
        removed = 1 - values[..., :2] / shaped["none"][..., :2]
        cells = [f"{error:.3f}" for error in values[..., 0].mean(axis=0)]
        cells += [f"{share:.1%}" for share in removed.mean(axis=(0, 1))]
        cells += [f"{auc:.3f}" for auc in values[..., 2:].mean(axis=(0, 1))]
        print(f"| {recipe} |", " | ".join(cells), "|")
    by_seed = (1 - shaped["default"][..., 0] / shaped["none"][..., 0]).mean(axis=1)
    print(f"The default removes {by_seed.min():.1%} to {by_seed.max():.1%}, by seed.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["speed", "memory", "mitigation"])
    parser.add_argument("--data", help="the card frauds, in place of the download")
    parser.add_argument("--seeds", type=int, default=30)
    parser.add_argument("--shots", type=int, default=5 * 4096, help="per kernel value")
    parser.add_argument("--tanh", action="store_true", help="qad's angles, not the study's")
    given = parser.parse_args()
    if given.part == "mitigation":
        with blas_threads(200):
            mitigation(given)
    else:
        {"speed": speed, "memory": memory}[given.part](given)
