"""Find the settings that a piece of a goal names, such as `iqp`, `1,000 shots` or `on IBM`."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

from qad_core.base.trees import dotted_keys, parse_grid
from qad_core.data.datasets import DATASETS
from qad_core.devices.names import calibration_for
from qad_core.pipeline.spec import DETECTOR, SCORER_NAMES, MethodsSpec
from qad_core.quantum.maps import MAPS
from qad_core.runs.questions import (
    DEVICE,
    DEVICE_SHOTS,
    ENTANGLERS,
    MAP,
    N_TRAIN,
    NOISE,
    QUBITS,
    SCORER,
    SHOTS,
    TRAINING,
    USUAL_VALUES,
)
from qad_core.scorers.estimators import CLASSES, tidy_name

ENCODER, KERNEL, MITIGATION = "encoder.kind", "quantum.kernel", "quantum.mitigation"
PATTERN = "quantum.entanglement"
MARK, TOLERANCE, GATES = "mark", "tolerance", "two_qubit_gates"
TERM = "§"
"""What stands in the text for each term that was found."""
ANY_DEVICE = "fake_fez"

_DEVICES = "fez|torino|marrakesh|kingston|brisbane|sherbrooke|kyiv|kyoto|osaka|manila"
_SMALL = "one two three four five six seven eight nine ten eleven twelve"
_SPELT = {word: n for n, word in enumerate(_SMALL.split(), 1)} | {"a single": 1, "sixteen": 16}
_SCALES = {"hundred": 100, "thousand": 1000, "million": 10**6, "k": 1000}
_NUMBER = (
    rf"(?:\d{{1,3}}(?:,\d{{3}})+|\d*\.?\d+(?:e-?\d+)?|{'|'.join(_SPELT)}|a(?= (?:hun|thou|mill)))"
    r"(?:k\b| (?:hundred|thousand|million))?(?: ?%| percent)?"
)
_OR = r"(?:,? (?:or|and|vs\.?|versus|against|than|with) |, )"
_NUMBERS = rf"(?<![\w.]){_NUMBER}(?:{_OR}{_NUMBER})*"
# Counts are whole, so "0.9 with 4 qubits" is no list of widths.
_WHOLE = rf"(?!\d*\.\d+(?![\dek]| thou| mill)|\d+ ?%|\d+ percent){_NUMBER}"
_WHOLES = rf"(?<![\w.]){_WHOLE}(?:{_OR}{_WHOLE})*"
_COUNTED = {
    QUBITS: r"qubits?",
    SHOTS: r"shots?|measurements",
    N_TRAIN: r"(?:normal )?training (?:rows|samples|examples|points|data|set(?: size)?|size)"
    r"|(?:normal )?(?:rows|samples|examples)(?: (?:to|for) train\w*)?",
    "quantum.reps": r"reps?|repetitions?|layers?",
    "scoring.neighbours": r"neighbou?rs",
    "scoring.clusters": r"clusters",
}


class Term(NamedTuple):
    """A key with the values that the goal gives it: none, if it only names the key."""

    key: str
    values: tuple[Any, ...] = ()
    rival: str | None = None  # the classical method that the same words can mean
    assumed: bool = False  # whether its values give way to any that the goal states


@dataclass(frozen=True)
class Phrase:
    """Lower-case text, with `TERM` in the place of each of its terms."""

    text: str
    terms: tuple[Term, ...]

    def has(self, pattern: str) -> bool:
        return re.search(rf"(?<!\w)(?:{pattern})(?!\w)", self.text) is not None

    def values(self) -> dict[str, list[Any]]:
        """Return the distinct values of each key that has any."""
        found: dict[str, list[Any]] = {}
        stated = {term.key for term in self.terms if term.values and not term.assumed}
        for term in self.terms:
            for value in () if term.assumed and term.key in stated else term.values:
                if value not in found.setdefault(term.key, []):
                    found[term.key].append(value)
        return found

    def around(self, pattern: str) -> tuple["Phrase", "Phrase"]:
        """Return what precedes and what follows the first match. Without one, nothing follows."""
        if not (match := re.search(rf"\b(?:{pattern})\b", self.text)):
            return self, Phrase("", ())
        first, second = self.text[: match.start()], self.text[match.end() :]
        cut = first.count(TERM)
        return Phrase(first, self.terms[:cut]), Phrase(second, self.terms[cut:])

    def following(self, pattern: str) -> list[Term]:
        """Return the terms that come directly after a match."""
        before = self.text.split(TERM)
        ending = re.compile(rf"\b(?:{pattern}) $")
        return [term for term, text in zip(self.terms, before, strict=False) if ending.search(text)]


Reader = Callable[[re.Match[str]], Term | None]


def find_terms(text: str) -> Phrase:
    """Each pattern takes only text that no earlier one has. A term of None is passed over."""
    text = " ".join(text.replace(TERM, " ").replace("’", "'").split())
    spans: list[tuple[int, int, Term | None]] = []
    left = text
    for pattern, read in _patterns():
        for match in pattern.finditer(left):
            spans.append((*match.span(), read(match)))
        left = pattern.sub(lambda match: "\0" * len(match[0]), left)
    spans.sort(key=lambda span: span[0])
    for start, end, term in reversed(spans):
        text = text[:start] + (TERM if term else "data") + text[end:]
    return Phrase(text.lower(), tuple(term for _, _, term in spans if term))


def named_datasets(goal: str, names: list[str]) -> list[str]:
    found, rest = [], goal.lower()
    for name in sorted(names, key=len, reverse=True):
        rest, times = re.subn(rf"\b{_spelt(name)}(?![a-z])", "", rest)
        found += [name] * bool(times)
    return found


@cache
def _patterns() -> list[tuple[re.Pattern[str], Reader]]:
    return [
        (re.compile(rf"(?<![\w])(?:{pattern})(?![\w%])", re.IGNORECASE), read)
        for pattern, read in (*_spelt_out(), *_with_numbers(), *_names(), *_without_numbers())
    ]


def _spelt_out() -> Iterator[tuple[str, Reader]]:
    def assignment(match: re.Match[str]) -> Term:
        [(key, values)] = parse_grid([match[0]]).items()
        return Term(NOISE if key == "quantum.noise" else _leaves().get(key, key), tuple(values))

    yield r"(?:pyod|sklearn):\w+(?:\([^()]*\))?", lambda match: Term("", (), tidy_name(match[0]))
    yield r"[a-z_.]+ ?= ?[\w./+-]*\w(?:,[\w./+-]*\w)*", assignment
    yield r"[\w./~-]+\.(?:qasm3?|json)", lambda match: Term(MAP, (match[0],))
    yield r"[\w./~-]+\.(?:csv|tsv|parquet|xlsx|npz|jsonl|gz)", lambda _: None
    names = "|".join(map(_spelt, sorted(DATASETS, key=len, reverse=True)))
    yield rf"(?:{names})s?(?: ?(?:cup)? ?'?(?:19)?99)?", lambda _: None


def _with_numbers() -> Iterator[tuple[str, Reader]]:
    def numbers(key: str) -> Reader:
        return lambda match: Term(key, _numbers(match[0]))

    def up_to(match: re.Match[str]) -> Term:
        key = next(key for key in USUAL_VALUES if re.search(_COUNTED[key], match[0], re.I))
        *least, most = _numbers(match[0])
        inside = (value for value in USUAL_VALUES[key] if max(least, default=0) < value < most)
        return Term(key, (*least, *inside, most))

    gates = r"(?:two|2)[ -]qubit gates?|cnots?(?: gates)?|entangling gates?"
    yield rf"(?:no more than )?({_WHOLE}) (?:{gates})", lambda m: Term(GATES, _numbers(m[1]))
    # In "an error of 2% and 500 shots", the list of rates ends before the shots.
    uncounted = rf"(?![\w%]|[.,]\d|[ -](?:{'|'.join(_COUNTED.values())})\b)"
    rate = r"(?:noise|errors?)(?: (?:rates?|levels?))?"
    for key, kind in (
        ("quantum.noise.readout", r"(?:readout|measurement) "),
        ("quantum.noise.two_qubit", r"(?:two-qubit|2-qubit|cnot) (?:gate )?"),
        (NOISE, r"(?:depolari[sz]ing )?(?:gate )?"),
    ):
        for pattern in (
            rf"({_NUMBERS}) {kind}{rate}",
            rf"{kind}{rate}(?: of| at| is)? ({_NUMBERS}){uncounted}",
        ):
            yield pattern, lambda match, key=key: Term(key, _numbers(match[1]))  # type: ignore[misc]
    sized = "|".join(_COUNTED[key] for key in USUAL_VALUES)
    # A step "from 4 to 8" has two values, where a range "4 to 8" has all the usual ones.
    step = rf"(?:go|going|mov\w+|increas\w+|rais\w+|drop\w*|reduc\w+) from {_WHOLE} to {_WHOLE}"
    for key, noun in _COUNTED.items():
        yield rf"{step} (?:{noun})", numbers(key)
    span = rf"(?:up to|at most|no more than|between {_NUMBER} and|{_NUMBER} to) {_NUMBER}"
    yield rf"{span} (?:{sized})", up_to
    for key, noun in _COUNTED.items():
        # The last part is for "4 qubits or 8".
        joint = r"or|vs\.?|versus|(?:better |worse )?than|beats?|or with"
        ending = rf"(?:,? (?:{joint}) {_WHOLE}(?=[?.!,]? ?$| on | for ))?"
        yield rf"{_WHOLES}[ -](?:{noun}){ending}", numbers(key)
    for leaf, key in _leaves().items():
        yield rf"{_spelt(leaf)}s?(?: of)? {_NUMBERS}", numbers(key)
    yield (
        rf"(?:within|(?:lose|losing|loss of|drop of) (?:\w+ ){{0,3}}?)\s?(?=[\d.]){_NUMBER}",
        numbers(TOLERANCE),
    )
    yield r"0?\.[5-9]\d*|[5-9]\d(?:\.\d+)?(?: ?%| percent)", numbers(MARK)


def _names() -> Iterator[tuple[str, Reader]]:
    def named(key: str, value: Any, rival: str | None = None) -> Reader:
        return lambda _: Term(key, (value,) * (value is not None), rival)

    yield r"fake_\w+|ibm_\w+", lambda match: Term(DEVICE, (calibration_for(match[0].lower()),))
    yield rf"(?:ibm(?:'s)? |fake )?({_DEVICES})", lambda m: Term(DEVICE, (f"fake_{m[1].lower()}",))
    mitigation = r"(?:error |noise )?mitigation|zne|zero[ -]noise extrapolation"
    entanglement = r"entanglement|entanglers?|entangling(?: gates| layers)?|cnots"
    patterns = r"linear|brick|ring|circular|full|all-to-all"
    names: tuple[tuple[Any, ...], ...] = (
        (r"entangled or not|(?:its |the )?product twin", ENTANGLERS, None),
        (r"(?:rbf|classical) twins?", "", None, "twin:rbf"),
        (rf"with (?:and|or) without (?:{entanglement})", ENTANGLERS, None),
        (rf"with (?:and|or) without (?:{mitigation})", MITIGATION, None),
        (
            rf"(?:without|no) (?:any )?(?:{entanglement})|unentangled|separable|"
            r"product (?:states?|kernels?|maps?|circuits?)",
            PATTERN,
            "none",
        ),
        (rf"(?:without|no) (?:any )?(?:{mitigation})|unmitigated", MITIGATION, "none"),
        *(
            (
                rf"(?:{words})(?: (?:{entanglement}))|(?:{words})(?=.*(?:{patterns})|.*\0)",
                PATTERN,
                name,
            )
            for name, words in (
                ("linear", "linear"),
                ("brick", "brick(?:work)?"),
                ("ring", "ring|circular"),
                ("full", "full|all-to-all"),
            )
        ),
        (r"linear(?=[?.!]?$)", PATTERN, "linear"),
        (rf"{entanglement}|entangled", ENTANGLERS, None),
        (mitigation, MITIGATION, None),
        (r"untrained|(?:leave|keep) it fixed|fixed(?= (?:kernel|one))", TRAINING, "none"),
        (
            r"train(?:ed|able)(?! on| with)|train(?:ing)?(?= (?:the |a )?(?:kernel|circuit|help))|"
            r"kernel (?:training|alignment)",
            TRAINING,
            "auto",
        ),
        (r"detector(?= scorer)|(?<=scorer )detector", SCORER, DETECTOR),
        (r"logistic(?: regression)?", "", None, "logistic"),
        (r"extra[ _-]?trees", "", None, "extra_trees"),
        (r"gradient[ _-]boost(?:ing|ed trees)", "", None, "gradient_boosting"),
        (r"kernel pca", SCORER, "kpca"),
        (r"quantum auto-?encoders?", SCORER, "qae"),
        (r"quantum svm", SCORER, "qsvm"),
        (r"(?:one[ -]class |rbf[ _])?(?:oc)?svms?", SCORER, "qsvm", "rbf_ocsvm"),
        (r"k-?nn|(?:k-)?nearest[ -]neighbou?rs?", SCORER, "knn", "knn"),
        (r"gaussian process", SCORER, "gp"),
        (r"q?k-?means", SCORER, "qkmeans"),
        (r"q?k-?medians", SCORER, "qkmedians"),
        (r"isolation[ _]forests?|iforest", "", None, "isolation_forest"),
        (r"lof|local outlier factor", "", None, "lof"),
        (r"rbf|gaussian(?= kernel)", "", None, "twin:rbf"),
        (r"pca|principal components?", ENCODER, "pca"),
        (r"jet[ _]auto-?encoder", ENCODER, "jet_autoencoder"),
        (r"auto-?encoders?", ENCODER, "autoencoder", "autoencoder"),
        (r"projected", KERNEL, "projected"),
        (r"fidelity", KERNEL, "fidelity"),
        (r"tanh", "quantum.angles", "tanh"),
        (r"min-?max", "quantum.angles", "minmax"),
        (r"float32|single precision", "quantum.precision", "float32"),
        (r"float64|double precision", "quantum.precision", "float64"),
        *((_spelt(name), MAP, name) for name in sorted(MAPS, key=len, reverse=True)),
        *((_spelt(name), SCORER, name) for name in SCORER_NAMES if name != DETECTOR),
    )
    for pattern, *term in names:
        yield pattern, named(*term)
    # Last, since a bare `knn` or `pca` is qad's own.
    for library, classes in CLASSES.items():
        for name in classes:
            yield name, named("", None, f"{library}:{name}")


def _without_numbers() -> Iterator[tuple[str, Reader]]:
    yield (
        r"shot noise|(?:finite|limited) (?:shots|sampling)",
        lambda _: Term(SHOTS, (DEVICE_SHOTS,), assumed=True),
    )
    for key, noun in _COUNTED.items():
        yield noun, lambda _, key=key: Term(key)  # type: ignore[misc]
    yield r"how (?:narrow|wide)|(?<=smallest )circuit|narrowest circuit", lambda _: Term(QUBITS)
    machine = r"hardware|devices?|qpus?|quantum computers?|chips?|processors?"
    somewhere = rf"ibm(?:'s)?|nisq|noisy|noise|{machine}|(?:real|actual) (?:machine|back ?end)"
    yield somewhere, lambda _: Term(DEVICE)


@cache
def _leaves() -> dict[str, str]:
    """Return the keys by their last word, where that is no everyday word."""
    everyday = "kind", "error", "noise", "kernel", "loss", "rows", "device", "baselines"
    leaves = {key.rpartition(".")[2]: key for key in (*dotted_keys(MethodsSpec), N_TRAIN)}
    return {leaf: key for leaf, key in leaves.items() if leaf not in everyday}


def _spelt(name: str) -> str:
    return re.sub("[-_]", "[-_ ]", name)


def _numbers(text: str) -> tuple[int | float, ...]:
    return tuple(map(_number, re.findall(rf"(?<![\w.]){_NUMBER}(?!\w)", text.lower())))


def _number(text: str) -> int | float:
    match = re.fullmatch(rf"(.+?) ?({'|'.join(_SCALES)})? ?(%|percent)?", text)
    assert match
    spelt, scale, share = match.groups()
    value = _SPELT.get(spelt) or (1 if spelt == "a" else float(spelt.replace(",", "")))
    value = round(value * _SCALES.get(scale, 1) / (100 if share else 1), 12)
    return int(value) if float(value).is_integer() else value
