"""Which values of a user's circuit are trainable weights."""

import re
from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any, NoReturn

import numpy as np

from qad_core.base.errors import QadError
from qad_core.quantum.circuit import Circuit, CircuitBuilder
from qad_core.quantum.expressions import MAX_WEIGHTS

# Such as w0 and θ[3], or _θ_3_ once Qiskit has written it as OpenQASM.
_WEIGHT_NAME = re.compile(r"_*(w|weights?|θ|theta)[\W_\d]*", re.IGNORECASE)


def weight_names(names: Sequence[str]) -> list[str]:
    """Pick the parameters that are named like weights, unless no feature would be left."""
    found = [name for name in names if _WEIGHT_NAME.fullmatch(name)]
    return found if len(found) < len(names) else []


class TracedWeights:
    """The `w` of a function `fn(x, w)`. It has a weight at every index that the function reads."""

    def __init__(self, block: CircuitBuilder) -> None:
        self._block = block
        self._numbers: dict[tuple[int, ...], int] = {}

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, slice) and key.stop is not None and 0 <= key.stop <= MAX_WEIGHTS:
            return np.array([self[i] for i in range(key.stop)[key]], dtype=object)
        index = key if isinstance(key, tuple) else (key,)
        if not all(isinstance(i, Integral) and int(i) >= 0 for i in index):
            self._refuse()
        return self._block.weight(self._numbers.setdefault(index, len(self._numbers)))

    def in_order(self, circuit: Circuit) -> Circuit:
        """Number the circuit's weights by their indices, and not by their first use."""
        places = {self._numbers[index]: place for place, index in enumerate(sorted(self._numbers))}
        nodes = (("w", places[node[1]]) if node[0] == "w" else node for node in circuit.nodes)
        return replace(circuit, nodes=tuple(nodes))

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise QadError(
            "The weights w have no size of their own. Read them as w[i], w[layer, i] or "
            "w[:24].reshape(2, 4, 3)."
        )

    __len__ = __iter__ = __array__ = _refuse
    shape = property(_refuse)  # which PennyLane's templates ask for
