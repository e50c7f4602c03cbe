import json

import numpy as np
import pytest
from sklearn.gaussian_process.kernels import RBF, ExpSineSquared, Matern, RationalQuadratic

from qad_core import QadError, gram
from qad_core.discovery.designs import Design, DesignTerm
from qad_core.discovery.moves import DesignSpace, Mover
from qad_core.discovery.spec import discovery_keys, load_discovery
from qad_core.quantum.circuit import GATES, ROTATIONS, CircuitBuilder
from qad_core.quantum.maps import MAPS, feature_circuit

ROWS = np.random.default_rng(0).normal(size=(6, 3))


@pytest.mark.parametrize("name", [name for name in MAPS if name != "amplitude"])
def test_a_circuit_keeps_its_kernel_as_a_design(name):
    design = Design.of_circuit(feature_circuit(name, 3), "gp")
    assert Design.from_json(json.loads(json.dumps(design))) == design
    again = gram(ROWS, feature_map=design.circuit(range(3), range(3)))
    np.testing.assert_allclose(again, gram(ROWS, feature_map=name), atol=1e-12)


@pytest.mark.parametrize(
    "space",
    [
        DesignSpace(True, 9, 4, ((0, 1), (1, 3)), 3, 12, ("gp", "knn")),
        DesignSpace(True, 1, 1, (), 0, 1, ("knn",)),
        DesignSpace(False, 5, 8, (), 2, 8, ("gp",)),
    ],
)
def test_no_move_leaves_the_budget(space):
    mover, sizes = Mover(space, "seed"), set()
    for step in range(1500):
        design = mover.moved(design) if step % 100 else mover.drawn()  # noqa: F821
        pairs = [tuple(sorted(term.wires)) for term in design.terms if len(term.wires) == 2]
        assert set(pairs) <= set(space.pairs) and len(design.terms) <= space.most_terms
        assert design.wires[-1] < space.n_wires and design.columns[-1] < space.n_columns
        sizes.add(space.size(design))
        if space.quantum:
            design.circuit(design.columns, design.wires).checked()
    assert sizes == set(range(space.most_two_qubit + 1))


@pytest.mark.parametrize(
    "shape, oracle",
    [
        ("rbf", RBF(2**0.5)),
        ("laplace", Matern(2, nu=0.5)),
        ("cauchy", RationalQuadratic(2**0.5, alpha=1)),
        ("periodic", ExpSineSquared(2**0.5, periodicity=2 * np.pi)),
    ],
)
def test_the_classical_kernels_are_those_of_scikit_learn(shape, oracle):
    terms = DesignTerm("", (4,), 0.7, (0,)), DesignTerm("", (4,), -2.0, (1, 2))
    x = 3 * np.tanh(ROWS / 3)
    expected = oracle((0.7 * x[:, 0] - 2 * x[:, 1] * x[:, 2])[:, None])
    kernel = Design(shape, terms, "gp", limit=3).classical_kernel()
    np.testing.assert_allclose(kernel.between(ROWS, ROWS), expected, atol=1e-7)


def doubling_angle():
    block = CircuitBuilder(1)
    angle = block.x[0]
    for _ in range(200):
        angle = angle + angle
    block.add("ry", 0, angle=angle)
    return block.build(1)


@pytest.mark.parametrize(
    "search, message",
    [
        ({"start": [feature_circuit("dense", 7)]}, r"search.qubits=7, which is 6"),
        ({"start": feature_circuit("zz", 5)}, "search.two_qubit_gates=20"),
        ({"start": feature_circuit("dense", 3), "couplings": [[0, 1], [1, 2]]}, r"qubits \[0, 2\]"),
        ({"start": [1, 1, [["eval", 0]], [["ry", [0], 0]]]}, "not a circuit"),
        ({"start": [[1, 1, [], [["h", [0], None]]]]}, "None of its angles"),
        ({"start": [doubling_angle()]}, "more than 40 parts"),
        ({"start": "dense"}, "qad circuit"),
        ({"start": print}, "A starting circuit is"),
        ({"couplings": [[0, 6]]}, "raise search.qubits"),
        ({"couplings": "fake_manila"}, "has 5 qubits"),
        ({"couplings": "fake_fezz"}, "fake_fez"),
        ({"qubits": 17}, "search.qubits"),
        ({"seconds": 0}, "search.seconds"),
    ],
)
def test_a_search_that_cannot_work_is_refused(search, message):
    with pytest.raises(QadError, match=message):
        load_discovery(discovery_keys("demo", {"search": search}))


def test_dropping_idle_gates_keeps_the_kernel():
    rng, dropped = np.random.default_rng(0), 0
    for _ in range(150):
        terms = [DesignTerm("ry", (0,), 0.8, (0,))]
        for name in rng.choice(list(GATES), 6).tolist():
            wires = tuple(rng.choice(3, len(GATES[name].axes), replace=False).tolist())
            terms.append(
                DesignTerm(name, wires, 0.7, (1,) * (name in ROTATIONS and rng.random() < 0.7))
            )
        whole = Design("circuit", tuple(terms), "gp")
        designs = whole, whole.without_idle_gates()
        dropped += len(whole.terms) - len(designs[1].terms)
        first, second = (gram(ROWS, feature_map=d.circuit(range(3), range(3))) for d in designs)
        np.testing.assert_allclose(first, second, atol=1e-12)
    assert dropped > 200
