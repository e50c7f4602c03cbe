import numpy as np
import pytest

from qad_core.quantum.circuit import GATES, CircuitBuilder
from qad_core.quantum.kernel import fill_grams


@pytest.fixture(scope="session")
def random_circuit():
    """Build seeded circuits of every gate: wide and shallow, narrow and deep, real and complex."""

    def build(seed, max_qubits=9):
        rng = np.random.default_rng(seed)
        n = int(rng.integers(1, max_qubits + 1))
        names = ["h", "x", "y", "z", "ry", "ry", "cx", "cz"] if seed % 3 == 0 else list(GATES)
        block = CircuitBuilder(3)
        x = block.x

        def add(name, *wires):
            i, j = rng.integers(3, size=2)
            angles = [x[i], x[i] * x[j] - 1, np.sin(x[i]), 2 - x[j], rng.uniform(-3, 3), np.pi]
            rotates = name == "p" or name[0] == "r"
            block.add(name, *map(int, wires), angle=angles[rng.integers(6)] if rotates else None)

        single = [name for name in names if len(GATES[name].axes) == 1]
        double = [name for name in names if len(GATES[name].axes) == 2]
        for _ in range(rng.integers(1, 4)):
            for wire in rng.integers(n, size=2 * n):
                add(rng.choice(single), wire)
            if n > 1 and rng.random() < 0.4:
                name = rng.choice(double)
                for wire in range(n):
                    add(name, wire, (wire + 1) % n)
            elif n > 1:
                for _ in range(rng.integers(n + 1)):
                    add(rng.choice(double), *rng.choice(n, 2, replace=False))
        return block.build(n, reps=1)

    return build


@pytest.fixture(scope="session")
def engine_grams():
    """Return an engine's training Gram above its query block; unwritten cells stay NaN."""

    def compute(engine, train, query):
        out = np.full((len(train) + len(query), len(train)), np.nan)
        fill_grams(engine, train, query, out[: len(train)], out[len(train) :])
        return out

    return compute
