"""The circuits of two published large simulations, as a user would write them."""

import numpy as np
import pennylane as qml


def ladder(x):
    """arXiv:2405.02630."""
    for i in range(len(x)):
        qml.Hadamard(i)
        qml.RZ(x[i], i)
        qml.RY(x[i], i)
    for i in range(len(x) - 1):
        qml.CNOT([i, i + 1])
    for i in range(len(x)):
        qml.RZ(x[i], i)


def ising(x, gamma=0.1):
    """arXiv:2411.09336."""
    for i in range(len(x)):
        qml.Hadamard(i)
    for _ in range(2):
        for i in range(len(x)):
            qml.RZ(2 * gamma * x[i], i)
        for i in range(len(x) - 1):
            qml.IsingXX(np.pi * gamma**2 * (1 - x[i]) * (1 - x[i + 1]), [i, i + 1])
