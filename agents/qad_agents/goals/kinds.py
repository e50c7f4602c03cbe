"""For each kind of question: the words that suggest it, and how its terms fill it."""

from collections.abc import Callable
from itertools import combinations, product
from typing import Any, NamedTuple

from qad_agents.goals.terms import (
    ANY_DEVICE,
    ENCODER,
    GATES,
    KERNEL,
    MARK,
    MITIGATION,
    PATTERN,
    TERM,
    TOLERANCE,
    Phrase,
)
from qad_core.base.circuit_files import is_circuit_file
from qad_core.base.errors import QadError
from qad_core.pipeline.spec import SVM
from qad_core.runs.questions import (
    DEVICE,
    ENTANGLERS,
    MAP,
    MEASURING,
    NOISE,
    QUBITS,
    SCORER,
    TRAINING,
)
from qad_core.scorers.supervised import SUPERVISED_BASELINES

Keys = dict[str, Any]
"""Of one question."""

CLASSICAL = (
    r"classical\w*|classic|baselines?|conventional|traditional|non-quantum|ordinary|standard|usual|"
    r"quantum advantage"
)
AGAINST = (
    r"beat\w*|outperform\w*|outdo\w*|outscore\w*|than|vs|versus|against|over|compared?|compares|"
    r"match\w*|as good as|as well as|superior to|competitive with|keep up with|loses? to|"
    r"on (?:a )?par with"
)
_WINS = (
    rf"{AGAINST}|wins?|winning|winner|better|worse|best|advantage|edge|any good|good|well|worth\w*|"
    r"ahead|helps?|useful|should|any point"
)
_HELPS = (
    r"helps?|helpful|hurts?|harms?|matters?|improve\w*|difference|better|worse|needs?|needed|"
    r"necessary|worth\w*|useful|benefit\w*|effect|gains?|buys?|adds?|contribut\w+|important|"
    r"anything|pays? off|compare|role|should"
)
_FEWEST = (
    r"how (?:few|many|much|little|small|low|large|big)|fewest|smallest|minimum|minimal|least|"
    r"lowest|enough|suffic\w+|needed|required"
)
_SURVIVES = r"surviv\w+|still|works?|holds?|robust\w*|tolerat\w+|lose|loss|degrad\w+|withstand|cope"
_WHO_WINS = (
    r"(?:who|which side) wins|"
    r"(?:(?:which|what)(?: is|'s)|find(?: me)?) the best (?:anomaly )?(?:detector|method)|"
    r"(?:which|what) (?:anomaly )?(?:detector|method) (?:is|works|does) best"
)
_DESIGNED = r"circuits?|ansatz|maps?|embeddings?|encodings?"
# With one of these named alone, the other side is the default.
_DEFAULTS = {KERNEL: "fidelity", ENCODER: "pca", TRAINING: "none"}
_MOST_COMPARED = 3


class GoalKind(NamedTuple):
    meaning: str  # for a model
    examples: tuple[str, ...]
    suggests: Callable[[Phrase], bool]
    fill: Callable[[Phrase], list[Keys]]
    """It raises a `QadError` that says what the phrase lacks."""


def _values(phrase: Phrase, *own: str) -> dict[str, list[Any]]:
    """Return the values that were named. A kind takes no mark or tolerance but its `own`."""
    values = phrase.values()
    if stray := [key for key in (MARK, TOLERANCE, GATES) if key in values and key not in own]:
        raise QadError(f"the number {values[stray[0]][0]} has no place in such a question")
    if _named(phrase, DEVICE) and not any(
        key.startswith((DEVICE, "quantum.noise")) for key in values
    ):
        values[DEVICE] = [ANY_DEVICE]
    return values


def _named(phrase: Phrase, key: str) -> bool:
    return any(term.key == key and not term.values for term in phrase.terms)


def _rivals(phrase: Phrase) -> list[str]:
    """Return the classical methods that the phrase sets against a quantum one."""
    first, second = phrase.around(AGAINST)
    # Words such as `knn` also name a part of a quantum method, as in "iqp with knn".
    as_rivals = [*second.terms]
    if _is_quantum(second) and not _is_quantum(first) and not phrase.has(CLASSICAL):
        as_rivals = [*first.terms]
    joint = "using" if phrase.has(r"compar\w+") else "with|using"
    parts = [term for side in (first, second) for term in side.following(f"(?:{joint})(?: the)?")]
    found = [
        term.rival
        for term in phrase.terms
        if term.rival
        and (
            not term.key
            # "kpca against knn" is about two scorers.
            or (term in as_rivals and term not in parts and len(phrase.values()[term.key]) == 1)
        )
    ]
    return list(dict.fromkeys(found))


def _is_quantum(side: Phrase) -> bool:
    return side.has("quantum") or any(term.key in (MAP, KERNEL) for term in side.terms)


def _is_about_classical(phrase: Phrase) -> bool:
    return phrase.has(CLASSICAL) or bool(_rivals(phrase))


def _no_rivals(phrase: Phrase) -> None:
    if any(not term.key for term in phrase.terms) or phrase.has(CLASSICAL):
        raise QadError("only a question of who wins can take a classical method")


def _suggests_least(phrase: Phrase) -> bool:
    bare = any(_named(phrase, key) for key in _counted(phrase))
    if MARK in phrase.values():
        return bare or phrase.has(f"{_FEWEST}|reach\\w*|get|achieve\\w*|hit")
    return bare and phrase.has(_FEWEST) and not phrase.has(r"how much (?:\w+ ){0,4}(?:lose|loss)")


def _counted(phrase: Phrase) -> list[str]:
    others = DEVICE, MITIGATION, ENTANGLERS, MARK, TOLERANCE, GATES, NOISE, ""
    numeric = (t for t in phrase.terms if all(isinstance(v, int | float) for v in t.values))
    return list(dict.fromkeys(term.key for term in numeric if term.key not in others))


def _least(phrase: Phrase) -> list[Keys]:
    _no_rivals(phrase)
    values = _values(phrase, MARK)
    if not (marks := values.pop(MARK, None)):
        raise QadError("it needs the ROC-AUC to reach, such as 0.9")
    counted = _counted(phrase)
    keys = [key for key in counted if _named(phrase, key)] or counted[:1] * (len(counted) == 1)
    if not keys:
        raise QadError("it needs one thing to make small: qubits, shots or training rows")
    within = {key: own for key, own in values.items() if key not in keys}
    return [
        {"key": key, "values": sorted(values.get(key, [])), "mark": mark, "within": within}
        for key in keys
        for mark in marks
    ]


def _contested(phrase: Phrase) -> dict[str, list[Any]]:
    """Return the keys whose values the phrase sets against each other."""
    values = phrase.values()
    found = {key: own for key, own in values.items() if len(own) > 1 and key != MARK}
    without = values.get(PATTERN) == ["none"] and phrase.has(_HELPS) and not phrase.has("wins?")
    if (_named(phrase, ENTANGLERS) and PATTERN not in found) or (without and not found):
        return {ENTANGLERS: []} | found
    if found or not phrase.has(_HELPS):
        return found
    if _named(phrase, MITIGATION):
        return {MITIGATION: ["default", "none"]}
    alone = [key for key in _DEFAULTS if values.get(key, [_DEFAULTS[key]]) != [_DEFAULTS[key]]]
    return {key: [*values[key], _DEFAULTS[key]] for key in alone[:1] if len(alone) == 1}


def _suggests_compare(phrase: Phrase) -> bool:
    contested = _contested(phrase)
    if _is_about_classical(phrase):
        return False
    if not contested:  # "Do more qubits help?" is then told what it lacks.
        return phrase.has(rf"(?:more|fewer|extra|number of) {TERM}") and phrase.has(_HELPS)
    measuring = all(key.startswith(MEASURING) and key != MITIGATION for key in contested)
    return not (measuring and phrase.has(_SURVIVES) and not phrase.has("better|which"))


def _compare(phrase: Phrase) -> list[Keys]:
    _no_rivals(phrase)
    values, contested = _values(phrase), _contested(phrase)
    if ENTANGLERS in contested:  # Other lists then say where to look.
        contested = {ENTANGLERS: []}
        if values.get(PATTERN) == ["none"]:
            del values[PATTERN]
    if len(contested) != 1:
        raise QadError("it needs two values of one setting, such as 4 or 8 qubits")
    [(key, own)] = contested.items()
    if any(_named(phrase, other) and other not in values for other in _counted(phrase)):
        raise QadError("sides are compared by ROC-AUC; for their needs, ask how few reach 0.9")
    if len(own) > _MOST_COMPARED:
        raise QadError(f"at most {_MOST_COMPARED} values can be compared")
    if key == MITIGATION and not any(k.startswith(MEASURING) for k in values if k != key):
        values[DEVICE] = [ANY_DEVICE]  # Without noise there is nothing to mitigate.
    within = {other: each for other, each in values.items() if other != key}
    pairs = [[]] if key == ENTANGLERS else map(list, combinations(own, 2))
    return [{"key": key, "values": pair, "within": within} for pair in pairs]


def _suggests_survives(phrase: Phrase) -> bool:
    measured = any(
        t.key.startswith(MEASURING) and (t.values or t.key == DEVICE) for t in phrase.terms
    )
    return measured and not _is_about_classical(phrase) and not phrase.has("wins?")


def _survives(phrase: Phrase) -> list[Keys]:
    _no_rivals(phrase)
    values = _values(phrase, TOLERANCE)
    tolerance = {TOLERANCE: values.pop(TOLERANCE)[0]} if TOLERANCE in values else {}
    under = {key: values.pop(key) for key in [*values] if key.startswith(MEASURING)}
    if not under.keys() - {MITIGATION}:
        raise QadError("it needs shots, an error rate or a device, such as 1,000 shots on fake_fez")
    return [
        {"under": dict(zip(under, each, strict=True)), "within": values} | tolerance
        for each in product(*under.values())
    ]


def _suggests_best(phrase: Phrase) -> bool:
    quantum = phrase.has("quantum") or bool(phrase.values())
    if _is_about_classical(phrase):
        return phrase.has(_WINS) or (quantum and phrase.has("or|and"))
    open_choice = phrase.has("(?:which|what) .* best")  # It is told what it lacks.
    return phrase.has(_WHO_WINS) or open_choice or (quantum and phrase.has(_WINS))


def _best(phrase: Phrase) -> list[Keys]:
    rivals = _rivals(phrase)
    quantum = Phrase("", tuple(term for term in phrase.terms if term.rival not in rivals))
    within = _values(quantum)
    if not _is_about_classical(phrase):
        if phrase.has(r"(?:beats?|outperforms?|than|vs|versus|against) [\w§]+"):
            raise QadError("it compares with something that is no classical method or like setting")
        if phrase.has(r"(?:which|what)") and not phrase.has(_WHO_WINS):
            raise QadError("it names no values to choose between, as in “iqp or zz?”")
    elif not (phrase.has("quantum|it|either|we|kernels?|circuits?") or within):
        raise QadError("it has no quantum side")
    if any(not term.values and term.key not in (DEVICE, MITIGATION, "") for term in quantum.terms):
        raise QadError("it names a setting without a value")
    if within.get(SCORER) == ["qsvm"] and SUPERVISED_BASELINES.keys() & rivals:
        within[SCORER] = [SVM]  # Against rivals with labels, it is the SVM that has them too.
    return [{"within": within, "against": rivals}]


def _suggests_design(phrase: Phrase) -> bool:
    verb = r"find|design|discover|invent|build|search for|come up with|evolve"
    return phrase.has(
        rf"(?:{verb})(?: me)? (?:an?|new)(?: \S+){{0,3}} (?:{_DESIGNED})|"
        rf"(?:{verb})(?: me)? the best(?: \S+){{0,3}} (?:circuits?|ansatz)"
    )


def _design(phrase: Phrase) -> list[Keys]:
    if not phrase.has(_DESIGNED):
        raise QadError("it asks for no circuit")
    _no_rivals(phrase)
    values = _values(phrase, GATES)
    budget = {
        "qubits": max(values.pop(QUBITS, [None])),
        GATES: max(values.pop(GATES, [None])),
        "couplings": values.pop(DEVICE, [None])[0],
    }
    if values.keys() - {MAP} or not all(map(is_circuit_file, values.get(MAP, ()))):
        raise QadError("a design takes only qubits, gates, a device, and files to start from")
    return [budget | {"within": values}]


# The rules take the first kind that a phrase suggests.
KINDS = {
    "design": GoalKind(
        "a request to find or invent a new circuit",
        ("Find a 6-qubit circuit for this file.",),
        _suggests_design,
        _design,
    ),
    "least": GoalKind(
        "the smallest number of qubits, shots or training rows that reaches a score",
        ("How few qubits reach 0.9?", "What is the minimum training set for an AUC of 0.95?"),
        _suggests_least,
        _least,
    ),
    "compare": GoalKind(
        "which of two quantum settings is better, or whether one feature helps",
        ("Does entanglement help?", "PCA or the autoencoder?", "Is zz better than dense?"),
        _suggests_compare,
        _compare,
    ),
    "survives": GoalKind(
        "whether it still works with noise, with limited shots or on a device",
        ("Does it still work on fake_fez with 1,000 shots?", "How much does 1% noise cost?"),
        _suggests_survives,
        _survives,
    ),
    "best": GoalKind(
        "whether quantum beats classical methods",
        ("Does iqp beat classical detectors?", "Is a quantum kernel any good on my data?"),
        _suggests_best,
        _best,
    ),
}
