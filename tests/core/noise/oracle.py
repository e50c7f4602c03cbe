"""Qiskit Aer's simulation of each pair's own circuit, scheduled by Qiskit."""

import numpy as np

from qad_core.noise.settings import NoiseSpec
from qad_core.noise.source import OverlapRequest
from qad_core.quantum.circuit import GATES, CircuitBuilder
from qad_core.quantum.qiskit_io import to_qiskit

RATES = NoiseSpec(error=0.004, two_qubit=0.03, readout=0.02, damping=0.01, dephasing=0.015)


def request_for(circuit, n_train=3, n_query=2, scales=(1,), seed=0):
    rows = np.random.default_rng(seed).uniform(-2, 2, (n_train + n_query, circuit.n_features))
    return OverlapRequest(circuit, rows[:n_train], rows[n_train:], scales, None, 0)


def random_circuit(n_qubits, n_gates, seed):
    rng, block = np.random.default_rng(seed), CircuitBuilder(3)
    for name in rng.choice([n for n in GATES if len(GATES[n].axes) <= n_qubits], n_gates):
        wires = rng.choice(n_qubits, len(GATES[name].axes), replace=False).tolist()
        angle = rng.choice([0.7, block.x[0], block.x[1] * block.x[2], 2 * block.x[2]])
        block.add(str(name), *wires, angle=angle if name[0] in "rp" else None)
    return block.build(n_qubits, 1)


def aer_model(rates):
    from qiskit_aer import noise

    damped = noise.amplitude_damping_error(rates.damping).compose(
        noise.phase_damping_error(rates.dephasing)
    )
    one = noise.depolarizing_error(rates.error, 1).compose(damped)
    two = noise.depolarizing_error(rates.two_qubit_error, 2).compose(damped.tensor(damped))
    model = noise.NoiseModel()
    model.add_all_qubit_quantum_error(
        one, ["h", "x", "y", "z", "sx", "sxdg", "p", "rx", "ry", "rz"]
    )
    model.add_all_qubit_quantum_error(two, ["cx", "cz"])
    model.add_all_qubit_readout_error(
        rates.readout_error + (1 - 2 * rates.readout_error) * np.eye(2)
    )
    return model


def aer_states(circuits, rates):
    """Return each circuit's basis-state probabilities, with Aer attaching the noise to gates."""
    from qiskit_aer import AerSimulator

    model = aer_model(rates)
    for circuit in circuits:
        circuit.save_probabilities()
    simulator = AerSimulator(method="density_matrix", noise_model=model, max_parallel_threads=1)
    result = simulator.run(circuits).result()
    return np.array([result.data(i)["probabilities"] for i in range(len(circuits))])


def bound(circuit, row):
    converted = to_qiskit(circuit)
    converted.assign_parameters({p: row[p.index] for p in converted.parameters}, inplace=True)
    return converted.decompose(["rxx", "ryy", "rzz"])


def folded(half, scale):
    result = half.copy_empty_like()
    for gate in half.data:
        for operation in [gate.operation, gate.operation.inverse()] * (scale // 2):
            result.append(operation, gate.qubits)
        result.append(gate)
    return result


def with_idle_decay(half, rates):
    from qiskit.circuit import Delay
    from qiskit.transpiler import InstructionDurations, PassManager
    from qiskit.transpiler.passes import ALAPScheduleAnalysis, PadDelay
    from qiskit_aer.noise import RelaxationNoisePass

    if not rates.idle:
        return half
    durations = InstructionDurations([(name, None, 1) for name in half.count_ops()], dt=1.0)
    times = [-1 / np.log1p(-rates.idle)] * half.num_qubits
    timing = [ALAPScheduleAnalysis(durations), PadDelay(durations=durations)]
    return RelaxationNoisePass(times, times, 1.0, Delay)(PassManager(timing).run(half))


def overlap_circuits(request, rates):
    halves = [bound(request.circuit, row) for row in request.rows]
    return [
        with_idle_decay(folded(halves[first], scale), rates).compose(
            with_idle_decay(folded(halves[second].inverse(), scale), rates)
        )
        for scale in request.scales
        for first, second in zip(*request.pairs(), strict=True)
    ]


def up_to_ones(probabilities, flips):
    """Misread each bit, and return the chances of at most 0, 1, … ones along the last axis."""
    n = len(flips)
    read = probabilities.reshape(-1, *[2] * n)
    for bit, flip in enumerate(flips):
        read = (1 - flip) * read + flip * np.flip(read, n - bit)
    ones = np.bitwise_count(np.arange(2**n))
    return read.reshape(probabilities.shape) @ (ones[:, None] <= np.arange(n + 1))


def aer_tolerant_overlaps(request, rates):
    """Return (n_scales, n_pairs, n_qubits + 1), by the ones that a match may have."""
    states = aer_states(overlap_circuits(request, rates), rates)
    flips = [rates.readout_error] * request.circuit.n_qubits
    return up_to_ones(states.reshape(len(request.scales), -1, states.shape[1]), flips)


def aer_overlaps(request, rates):
    return aer_tolerant_overlaps(request, rates)[..., 0]
