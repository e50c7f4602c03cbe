"""The questions that a search can be confirmed for, and their answers. Nothing here computes."""

import json
import shlex
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, JsonValue, model_validator

from qad_core.base.circuit_files import is_circuit_file
from qad_core.base.errors import QadError, lookup
from qad_core.base.fields import Section
from qad_core.base.text import count, percent
from qad_core.base.trees import parse_grid, validated, with_paths
from qad_core.evaluation.verdict import TIE_MARGIN
from qad_core.runs.summary import Record

MOST_QUESTIONS = 6
ENTANGLERS = "entanglers"
"""What `compare` takes in place of a key, to hold circuits against their product twins."""
QUBITS, SHOTS, N_TRAIN = "quantum.qubits", "quantum.shots", "data.n_train"
DEVICE, NOISE = "quantum.device", "quantum.noise.error"
MAP, SCORER, TRAINING = "quantum.feature_map", "quantum.scorers", "quantum.train.loss"
MEASURING = SHOTS, DEVICE, "quantum.noise", "quantum.mitigation"
DEVICE_SHOTS = 1024
USUAL_VALUES: dict[str, list[Any]] = {
    QUBITS: [1, 2, 3, 4, 6, 8],
    SHOTS: [10, 30, 100, 300, 1000, 10_000],
    N_TRAIN: [20, 50, 100, 200, 500],
}
_NOUNS = {QUBITS: "qubit", SHOTS: "shot", N_TRAIN: "training row", "quantum.reps": "repetition"}
_NAMED_ALONE = MAP, SCORER, DEVICE, "quantum.kernel", "encoder.kind"

Values = dict[str, list[JsonValue]]


def value_words(key: str, value: Any) -> str:
    """Word a key's value, as in `4 qubits`, `iqp` or `bandwidth 0.5`."""
    if isinstance(value, Mapping) and "name" in value:
        value = value["name"]
    if key == ENTANGLERS:
        return "entanglement" if value else "no entanglement"
    if key in (TRAINING, "quantum.train") and value in ("auto", True, "none", False):
        return "a trained kernel" if value in ("auto", True) else "an untrained kernel"
    if key in _NOUNS and isinstance(value, int):
        return count(value, _NOUNS[key])
    if key == NOISE and isinstance(value, int | float):
        return f"a gate error of {percent(value)}"
    if key in _NAMED_ALONE and isinstance(value, str) and value != "none":
        return Path(value).name if is_circuit_file(value) else value
    name = "encoder" if key == "encoder.kind" else key.partition(".")[2]
    return f"{name} {value if isinstance(value, str) else json.dumps(value)}"


class Question(Section):
    kind: str
    within: Values = Field(default={}, description="Only trials with these values, by dotted key.")

    main_field: ClassVar[str | None] = None
    """The field that `KEY=A,B` fills first, when the question is given as text."""

    def axes(self) -> Values:
        """Return the grid that a sweep needs for this question."""
        return self.within

    def words(self) -> str:
        raise NotImplementedError

    def __str__(self) -> str:
        return self._within(self.within)

    def _within(self, values: Values) -> str:
        each = (" or ".join(value_words(key, value) for value in values[key]) for key in values)
        return self.words() + f", with {' and '.join(each)}" * bool(values) + "?"

    def with_paths(self, change: Callable[[str, Any], Any]) -> Self:
        """Return the question with each file that it names passed through `change`."""
        return self.model_copy(update={"within": with_paths(self.within, change)})

    @model_validator(mode="after")
    def _keys_keep_the_rows(self) -> Self:
        for key, values in self.axes().items():
            if key != N_TRAIN and not key.startswith(("quantum.", "encoder.", "scoring.")):
                raise QadError(
                    f"A question takes {N_TRAIN} and the keys under quantum, encoder and scoring, "
                    f"since its trials must share their test rows. Got {key!r}."
                )
            if not values:
                raise QadError(f"The question has no values for {key}.")
        return self


class BestQuestion(Question):
    """Does the best quantum trial beat the best classical one?"""

    kind: Literal["best"] = "best"
    against: list[str] = Field(
        default=[], description="Only these baselines, or twin:rbf. By default all."
    )

    @property
    def rival(self) -> str:
        return " or ".join(self.against) or "the best classical method"

    @property
    def subject(self) -> str:
        maps = self.within.get(MAP, [])
        return value_words(MAP, maps[0]) if len(maps) == 1 else "the best quantum kernel"

    def words(self) -> str:
        return f"Does {self.subject} beat {self.rival}"

    def __str__(self) -> str:
        rest = {k: own for k, own in self.within.items() if k != MAP or len(own) > 1}
        return self._within(rest)


class _AboutKey(Question):
    key: str
    values: list[Any] = Field(default=[], description="Of that key.")

    main_field = "values"

    def with_paths(self, change: Callable[[str, Any], Any]) -> Self:
        values = with_paths(self.values, change, self.key)
        return super().with_paths(change).model_copy(update={"values": values})

    @model_validator(mode="after")
    def _key_is_free(self) -> Self:
        if self.key in self.within:
            raise QadError(f"The question is about {self.key}, so `within` cannot fix that key.")
        return self


class CompareQuestion(_AboutKey):
    """Which of two values of a key is better, each side tuned equally?"""

    kind: Literal["compare"] = "compare"
    key: str = Field(description=f"A dotted key, or {ENTANGLERS}, which takes no values.")

    @property
    def pair(self) -> list[Any]:
        return [True, False] if self.key == ENTANGLERS else self.values

    def axes(self) -> Values:
        return self.within | ({} if self.key == ENTANGLERS else {self.key: self.values})

    def words(self) -> str:
        first, second = (value_words(self.key, value) for value in self.pair)
        return f"Which is better, {first} or {second}"

    @model_validator(mode="after")
    def _two_sides(self) -> Self:
        if self.key == ENTANGLERS and self.values:
            raise QadError(f"`compare {ENTANGLERS}` takes no values.")
        if len(self.pair) != 2 or self.pair[0] == self.pair[1]:
            raise QadError(f"compare takes two different values of {self.key}, got {self.values}.")
        return self


class LeastQuestion(_AboutKey):
    """What is the smallest value of a key at which ROC-AUC reaches a mark?"""

    kind: Literal["least"] = "least"
    values: list[int | float] = Field(default=[], description="By default, all that were tried.")
    mark: float = Field(gt=0.5, lt=1, description="The ROC-AUC to reach.")

    def axes(self) -> Values:
        return self.within | {self.key: [*(self.values or USUAL_VALUES.get(self.key, []))]}

    def words(self) -> str:
        noun = _NOUNS.get(self.key)
        what = f"How few {noun}s reach" if noun else f"How small a {self.key} reaches"
        return f"{what} a ROC-AUC of {self.mark:g}"


class SurvivesQuestion(Question):
    """How much does the best trial lose when its kernel is measured?"""

    kind: Literal["survives"] = "survives"
    under: dict[str, JsonValue] = Field(
        min_length=1, description=f"Values of {', '.join(MEASURING)} and their keys."
    )
    tolerance: float = Field(
        default=TIE_MARGIN, gt=0, le=0.5, description="The loss of ROC-AUC that still survives."
    )

    main_field = "under"

    @property
    def conditions(self) -> dict[str, Any]:
        """A device cannot take unlimited shots."""
        default = {SHOTS: DEVICE_SHOTS} if DEVICE in self.under and SHOTS not in self.under else {}
        return self.under | default

    @property
    def place(self) -> str:
        return " and ".join(value_words(*item) for item in sorted(self.conditions.items()))

    def words(self) -> str:
        return f"Does the quantum kernel lose at most {self.tolerance:g} under {self.place}"

    @model_validator(mode="after")
    def _only_measuring(self) -> Self:
        if wrong := [key for key in self.under if not key.startswith(MEASURING)]:
            raise QadError(f"`under` takes {', '.join(MEASURING)}, got {wrong[0]!r}.")
        if wrong := [key for key in self.within if key.startswith(MEASURING)]:
            raise QadError(f"survives starts from exact trials, so {wrong[0]} goes in `under`.")
        return self


class DesignQuestion(Question):
    """Which circuit is best for the data? A discovery answers it, starting from those `within`."""

    kind: Literal["design"] = "design"
    qubits: int | None = Field(default=None, description="At most.")
    two_qubit_gates: int | None = Field(default=None, description="At most.")
    couplings: str | None = Field(default=None, description="A device that the circuit must fit.")

    def words(self) -> str:
        limits = {"qubit": self.qubits, "two-qubit gate": self.two_qubit_gates}
        sizes = [count(most, noun) for noun, most in limits.items() if most is not None]
        size = f" of up to {' and '.join(sizes)}" * bool(sizes)
        return f"Which circuit{size} is best" + f" for {self.couplings}" * bool(self.couplings)


QUESTIONS: dict[str, type[Question]] = {
    "best": BestQuestion,
    "compare": CompareQuestion,
    "least": LeastQuestion,
    "survives": SurvivesQuestion,
    "design": DesignQuestion,
}
_OfSweeps = BestQuestion | CompareQuestion | LeastQuestion | SurvivesQuestion
SweepQuestion = Annotated[_OfSweeps, Field(discriminator="kind")]
AnyQuestion = Annotated[_OfSweeps | DesignQuestion, Field(discriminator="kind")]
Asked = Iterable[Question | Mapping[str, Any] | str]


def read_questions(asked: Asked) -> list[Question]:
    """Check questions given as records, as their keys, or as texts like `best KEY=A,B`."""
    if isinstance(asked, str | Mapping | Question):
        raise QadError(f"Questions come as a list, got {asked!r}.")
    questions: list[Question] = []
    for each in asked:
        keys = _from_text(each) if isinstance(each, str) else dict(each)
        question = validated(lookup(QUESTIONS, str(keys.get("kind")), "kind of question"), keys)
        questions += [question] * (question not in questions)
    if len(questions) > MOST_QUESTIONS:
        raise QadError(f"A search answers at most {MOST_QUESTIONS} questions.")
    return questions


def _from_text(text: str) -> dict[str, Any]:
    try:
        kind, *words = shlex.split(text)
    except ValueError as error:
        raise QadError(
            f"Expected a question such as 'compare {ENTANGLERS}', got {text!r}."
        ) from error
    form = lookup(QUESTIONS, kind, "kind of question")
    keys: dict[str, Any] = {"kind": kind, "within": {}}
    if form.main_field == "values" and words:
        key, _, values = words.pop(0).partition("=")
        keys |= {"key": key, "values": parse_grid([f"{key}={values}"])[key]}
    for key, listed in parse_grid(words).items():
        one = listed[0] if len(listed) == 1 else listed
        if key in form.model_fields:
            keys[key] = listed if key == "against" else one
        elif form.main_field == "under" and key.startswith(MEASURING):
            keys.setdefault("under", {})[NOISE if key == "quantum.noise" else key] = one
        else:
            keys["within"][key] = listed
    return keys


class Contender(Record):
    """The best of one side's `trials`, as measured on the confirmation pool."""

    label: str
    value: JsonValue = None  # of the question's key
    cell: int
    method: str
    setting: str
    trials: int
    roc_auc: float
    interval: tuple[float, float] | None


class QuestionAnswer(Record):
    """`difference` is the first side's test ROC-AUC minus the second's; `least` has none."""

    kind: str
    question: AnyQuestion
    outcome: str
    reply: str  # in a few plain words
    sentence: str
    level: float  # of its intervals: above 95% where several share the error
    sides: list[Contender]
    difference: float | None = None
    interval: tuple[float, float] | None = None
    value: JsonValue = None  # the better value, or the least that reaches the mark
    device_seconds: float | None = None  # to fit once and score one seed's rows
    keep: str | None = None  # the method that the answer stands for, in its confirmation
    folder: str | None = None  # that confirmation, inside the sweep's folder
    pool_uses: int | None = None  # earlier searches that were confirmed on the same rows

    def __str__(self) -> str:
        return f"{self.reply}. {self.sentence}"

    def pool_sentence(self) -> str:
        if self.pool_uses is None:
            return ""
        if self.pool_uses == 0:
            return "No earlier search in this folder of runs has used these confirmation rows."
        return (
            f"These confirmation rows have been used {count(self.pool_uses, 'time')} before, and "
            "the interval does not allow for picking among answers."
        )

    def keeping(self, source: str) -> list[str]:
        """Return the command that saves the answer's method. `source` is the sweep."""
        if self.keep is None:
            return []
        run, method = shlex.quote(f"{source}/{self.folder}"), shlex.quote(self.keep)
        return [f"To keep {self.keep}: qad fit --from {run} --method {method} --out model.qad"]


def listed(answers: Sequence[QuestionAnswer]) -> tuple[str, str]:
    """Return what was asked and how it came out, for a list of results."""
    if len(answers) > 1:
        return count(len(answers), "question"), "several"
    return answers[0].kind, answers[0].outcome
