"""The values that a search may try, from its questions and what the user has set or listed."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from importlib.util import find_spec
from typing import Any

from qad_agents.records import Space, axis_of
from qad_agents.request import Request
from qad_core.base.circuit_files import is_circuit_file
from qad_core.base.errors import QadError
from qad_core.pipeline.spec import GRAM_SCORERS, SVM, MethodsSpec
from qad_core.quantum.own_circuits import is_own, own_circuit
from qad_core.runs.answer_summary import AXES
from qad_core.runs.questions import (
    MAP,
    MEASURING,
    N_TRAIN,
    NOISE,
    QUBITS,
    SCORER,
    USUAL_VALUES,
    Question,
    read_questions,
    value_words,
)

_QUBITS = 8, 4, 12, 2, 6, 16
_BANDWIDTHS = "auto", 0.25, 1.0, 0.1, 2.0, 0.03, 0.5
_LEFT_OUT = {"dense_no_ent", "amplitude"}  # another name for `angle`, and a map without angles
# Those that need nothing but normal rows, and any kernel.
_SCORERS = *GRAM_SCORERS, "qkmeans", "qkmedians", "detector"
_UNSET = object()


class SearchSpace:
    def __init__(self, request: Request, questions: Sequence[Question]) -> None:
        self._folder = request.folder
        self.circuits: dict[str, Any] = {}
        self.shared = deepcopy(request.spec)
        """The keys that all trials share."""
        designing = questions[0].kind == "design"
        self.discovery = self.shared.pop("search", {}) if designing else {}
        """The keys of a discovery's own section."""
        if designing and (request.grid or {"quantum", "encoder"} & self.shared.keys()):
            raise QadError(
                "A design chooses its own circuit and columns, so it takes no --grid, and no key "
                "under quantum or encoder. Its budget is under search, as in --set search.qubits=4."
            )
        self._questions = [self._named(question) for question in questions]
        self._asked = {
            key: own for each in self._questions for key, own in _values_of(each).items()
        }
        listed = {NOISE if key == "quantum.noise" else key: v for key, v in request.grid.items()}
        self.given: Space = {}
        """The values that the user has set or listed, by axis."""
        for key in dict.fromkeys([*AXES.values(), N_TRAIN, *listed, *self._asked]):
            # Each trial sets the key itself.
            value = _take(self.shared, key) if key != N_TRAIN else _take(deepcopy(self.shared), key)
            if key in listed or value not in (_UNSET, None):
                values = listed.get(
                    key, value if key == SCORER and isinstance(value, list) else [value]
                )
                named = (self._name(key, each) for each in values)
                self.given[axis_of(key)] = list({repr(each): each for each in named}.values())
        if self.shared.get("quantum", {}).get("angles") == "minmax":
            self.given.setdefault("bandwidth", ["auto"])
        self._add_rivals()
        self._check_conflicts()

    def checks(self) -> dict[str, list[Any]]:
        """Return a grid that tries each given or asked value once, for the spec to check."""
        pairs = [(AXES.get(axis, axis), v) for axis, values in self.given.items() for v in values]
        pairs += [(k, v) for q in self._questions for k, own in _values_of(q).items() for v in own]
        # Some values go only with another key's, as gamma does with the projected kernel.
        first = {key: value for key, value in reversed(pairs) if key == "quantum.kernel"}
        cells = [first | {key: self.circuits.get(v, v) if key == MAP else v} for key, v in pairs]
        return {"cells": cells} if cells else {}

    def fit(
        self, options: Mapping[str, Any], size: Mapping[str, Any]
    ) -> tuple[Space, list[Question]]:
        """Return the space and the questions, with values that fit data of this `size`."""
        space: Space = {
            "qubits": list(dict.fromkeys(min(width, size["columns"]) for width in _QUBITS)),
            "scorer": [*[SVM] * bool(self.shared.get("data", {}).get("n_labelled")), *_SCORERS],
            "feature_map": [name for name in options[MAP]["choices"] if name not in _LEFT_OUT],
            "bandwidth": list(_BANDWIDTHS),
            "encoder": ["pca", *(["autoencoder"] if find_spec("torch") else [])],
        }
        defaults = {key: each["default"] for key, each in options.items()}
        defaults |= {N_TRAIN: size["n_train"], "quantum.mitigation": "default"}
        measured = any(key.startswith(MEASURING) for key in (*self._asked, *self.given))
        for key in [*self._asked, *[N_TRAIN] * measured]:
            space.setdefault(axis_of(key), [defaults.get(key)])
        most = {QUBITS: size["columns"], N_TRAIN: size["n_train"]}
        return space | self.given, [self._with_values(each, most) for each in self._questions]

    def _with_values(self, question: Any, most: Mapping[str, int]) -> Question:
        if question.kind != "least" or question.values:
            return question
        key, usual = question.key, USUAL_VALUES.get(question.key, [])
        listed = self.given.get(axis_of(key), [])
        if len(listed) > 1 or (listed and key != N_TRAIN):
            values = sorted(each for each in listed if isinstance(each, int | float))
        else:
            values = sorted({min(value, most.get(key, value)) for value in usual})
        if not values:
            raise QadError(f"“{question}” needs numbers to try: --grid {key}=A,B,C.")
        return question.model_copy(update={"values": values})

    def _name(self, key: str, value: Any) -> Any:
        """Read a circuit of the user's, and return the name that trials give it."""
        if key != MAP or not is_own(value):
            return value
        own = own_circuit(self._folder / value if is_circuit_file(value) else value)
        record = own.as_json()
        if self.circuits.setdefault(own.name, record) != record:
            raise QadError(f"Two different circuits are named {own.name}. Rename one.")
        return own.name

    def _named(self, question: Question) -> Question:
        return read_questions([question.with_paths(self._name)])[0]

    def _add_rivals(self) -> None:
        rivals = [name for each in self._questions for name in getattr(each, "against", ())]
        usual = self.shared.get("baselines", MethodsSpec.model_fields["baselines"].default)
        usual = usual if isinstance(usual, list | tuple) else [usual]
        if more := [name for name in rivals if name not in usual and not name.startswith("twin:")]:
            self.shared["baselines"] = [*usual, *dict.fromkeys(more)]

    def _check_conflicts(self) -> None:
        for question in self._questions:
            for key, values in _values_of(question).items():
                given = self.given.get(axis_of(key), values)
                if apart := [value for value in values if value not in given]:
                    raise QadError(
                        f"The goal asks about {value_words(key, apart[0])}, and the options keep "
                        f"{key} to {', '.join(map(str, given))}. Leave that --set or --grid out."
                    )
                if key in getattr(question, "conditions", ()):  # Its exact trials must not have it.
                    self.given.pop(key, None)


def _values_of(question: Question) -> dict[str, list[Any]]:
    """Return the values that a question names. A `least` that names none has its key alone."""
    conditions = getattr(question, "conditions", {})
    values: dict[str, list[Any]] = question.axes() | {k: [v] for k, v in conditions.items()}
    if question.kind == "least":
        values[question.key] = question.values  # type: ignore[attr-defined]
    return values


def _take(tree: dict[str, Any], key: str) -> Any:
    """Remove a dotted key from a spec's nested keys, and return its value."""
    *sections, name = key.split(".")
    for section in sections:
        if not isinstance(tree.get(section), dict):  # A section may be given as one value.
            return tree.pop(section, _UNSET) if key == NOISE and section == "noise" else _UNSET
        tree = tree[section]
    return tree.pop(name, _UNSET)
