"""Other libraries' fastest ways to a training Gram and a test Gram.

Each function takes a circuit, does any set-up that could be reused, and returns the call to time.
"""

import numpy as np

from qad_core.quantum.circuit import Circuit


def _from_states(states):
    """Prepare each row once, then take two BLAS products."""

    def grams(train, test):
        kets = states(train)
        products = (bras @ kets.conj().T for bras in (kets, states(test)))
        return [product.real**2 + product.imag**2 for product in products]

    return grams


def _angles(circuit: Circuit, rows):
    return np.array([angle for _, angles in circuit.bind(rows) for angle in angles]).T


def qulacs(circuit: Circuit):
    import qulacs as ql

    built = ql.ParametricQuantumCircuit(circuit.n_qubits)
    fixed = {"h": built.add_H_gate, "sx": built.add_sqrtX_gate, "cx": built.add_CNOT_gate}
    rotations = {"rx": "RX", "ry": "RY", "rz": "RZ", "p": "RZ"}
    for name, wires, _ in circuit.gates:
        if name in fixed:
            fixed[name](*wires)
        elif name == "rzz":
            built.add_parametric_multi_Pauli_rotation_gate(list(wires), [3, 3], 0)
        else:
            getattr(built, f"add_parametric_{rotations[name]}_gate")(wires[0], 0)
    state = ql.QuantumState(circuit.n_qubits)

    def states(rows):
        out = np.empty((len(rows), 2**circuit.n_qubits), complex)
        for row, angles in enumerate((-_angles(circuit, rows)).tolist()):  # Qulacs turns backwards.
            for index, angle in enumerate(angles):
                built.set_parameter(index, angle)
            state.set_zero_state()
            built.update_quantum_state(state)
            out[row] = state.get_vector()
        return out

    return _from_states(states)


def pennylane(circuit: Circuit, name: str = "default.qubit"):
    """Broadcast over the rows."""
    import pennylane as qml

    from qad_core.quantum.pennylane_io import to_pennylane

    device = qml.device(name, wires=circuit.n_qubits)

    def states(rows):
        tape = qml.tape.QuantumScript(to_pennylane(circuit, rows), [qml.state()])
        return np.asarray(qml.execute([tape], device)[0])

    return _from_states(states)


def qmlkit(circuit: Circuit):
    import qmlkit as qk
    from qmlkit.encoding.feature_maps import FeatureMap

    class Map(FeatureMap):
        n_features, n_qubits = circuit.n_features, circuit.n_qubits
        n_angles = sum(gate.angle is not None for gate in circuit.gates)

        def angles(self, x):
            return x  # Its rows are the gates' angles, computed for all rows at once.

        def _emit(self, angles):
            built, remaining = qk.QCircuit(circuit.n_qubits), iter(angles)
            for name, wires, angle in circuit.gates:
                if name == "rzz":
                    built.cx(*wires).rz(wires[1], next(remaining)).cx(*wires)
                elif name == "sx":
                    built.rx(wires[0], np.pi / 2)
                else:
                    method = getattr(built, {"p": "phase"}.get(name, name))
                    method(*wires, *([] if angle is None else [next(remaining)]))
            return built.to_spec()

    Map.n_features = Map.n_angles

    def grams(train, test):
        kernel, train, test = (
            qk.QuantumKernel(Map()),
            _angles(circuit, train),
            _angles(circuit, test),
        )
        return kernel(train), kernel(test, train)

    return grams


def qiskit(circuit: Circuit):
    from qiskit_machine_learning.kernels import FidelityStatevectorKernel

    from qad_core.quantum.qiskit_io import to_qiskit

    converted = to_qiskit(circuit)

    def grams(train, test):
        kernel = FidelityStatevectorKernel(
            feature_map=converted, auto_clear_cache=False, enforce_psd=False
        )
        return kernel.evaluate(train), kernel.evaluate(test, train)

    return grams


PEERS = {
    "Qulacs": qulacs,
    "PennyLane": pennylane,
    "lightning.qubit": lambda circuit: pennylane(circuit, "lightning.qubit"),
    "qmlkit": qmlkit,
    "Qiskit": qiskit,
}
