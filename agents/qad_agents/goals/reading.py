"""Read a goal: cut it into parts, have each one's kind named, and fill that from its terms."""

import re
from collections.abc import Callable
from typing import NamedTuple

from qad_agents.goals.kinds import KINDS
from qad_agents.goals.terms import TERM, Phrase, Term, find_terms
from qad_agents.goals.words import obstacle, unknown_words
from qad_core.base.errors import QadError
from qad_core.runs.questions import MEASURING, Question, Values, read_questions

_ASKING = (
    r"does|do|is|are|can|could|will|would|should|how|which|what|who|why|whether|if so|compare|find|"
    r"check|test|tell|show|see|explain|design|discover|write"
)
_SENTENCE_END = re.compile(r"(?<=[?!;])\s+|(?<!\bvs\.)(?<=\.)\s+", re.IGNORECASE)
_NEXT_QUESTION = re.compile(rf",? (?:and|but|then)(?: also| then|,)? (?=(?:{_ASKING})\b)", re.I)
_IS_ASKING = re.compile(rf"^(?:\w+,? )?(?:{_ASKING})\b|\b(?:whether|know|wonder)\b|\?", re.I)
_IS_STATING = re.compile(r"(?:i|we|my|our)\b", re.IGNORECASE)


class GoalReading(NamedTuple):
    questions: list[Question]
    left_out: list[str]  # each part or word, with the reason


Classifier = Callable[[str, Phrase], str | None]
"""Names the kind of one part of a goal, or None."""


def by_rules(_part: str, phrase: Phrase) -> str | None:
    return next((name for name, kind in KINDS.items() if kind.suggests(phrase)), None)


def read_goal(goal: str, classify: Classifier = by_rules) -> GoalReading:
    """Return the goal's questions, or refuse a goal that has none."""
    sentences = [_NEXT_QUESTION.split(each) for each in _SENTENCE_END.split(goal)]
    parts = [part for own in sentences for part in own if part.strip()]
    asking = [
        part
        for own in sentences
        for part in own
        # "PCA or the autoencoder, and does it win?" asks twice, but "I use iqp, and …" once.
        if _IS_ASKING.search(part) or (len(own) > 1 and not _IS_STATING.match(part))
    ] or parts
    questions: list[Question] = []
    left_out, unknown = [], []
    stated: list[Term] = []  # by sentences that ask nothing, such as "I use iqp."
    for part in sorted(parts, key=asking.__contains__):
        try:
            phrase = find_terms(part)
            if reason := obstacle(phrase):
                raise QadError(reason)
            if part in asking:
                earlier = questions[-1] if questions else None
                questions += _questions(part, _joined(stated, phrase), earlier, classify)
            else:
                stated += (term for term in phrase.terms if term.values)
        except QadError as error:
            left_out.append(f"“{part.strip()}” ({str(error).rstrip('.')})")
        else:
            unknown += unknown_words(phrase)
    if not questions:
        examples = " ".join(f"“{kind.examples[0]}”" for kind in reversed(KINDS.values()))
        raise QadError(f"Cannot read {' or '.join(left_out)}. Ask, for example: {examples}")
    if designs := [each for each in questions if each.kind == "design"]:
        others = (each for each in questions if each is not designs[0])
        left_out += (f"“{each}” (a design takes a search of its own)" for each in others)
        questions = designs[:1]
    if unknown:
        left_out.append(f"“{' '.join(dict.fromkeys(unknown))}” (words that name no setting)")
    return GoalReading(read_questions(questions), left_out)


def _questions(
    part: str, phrase: Phrase, earlier: Question | None, classify: Classifier
) -> list[Question]:
    if (kind := classify(part, phrase)) is None:
        raise QadError("it is none of the questions that the agents answer")
    named = {term.key for term in phrase.terms}
    carried = {key: own for key, own in _carried(phrase, earlier).items() if key not in named}
    filled = KINDS[kind].fill(phrase)
    return read_questions(
        keys | {"kind": kind, "within": carried | keys["within"]} for keys in filled
    )


def _joined(stated: list[Term], phrase: Phrase) -> Phrase:
    return Phrase(f"{TERM} . " * len(stated) + phrase.text, (*stated, *phrase.terms))


def _carried(phrase: Phrase, earlier: Question | None) -> Values:
    """Return the values that a phrase refers back to, as in "Does iqp win? Does it survive?"."""
    if earlier is None or not phrase.has("it|that|this one|they|either|^then|^if so"):
        return {}
    values = earlier.axes() if phrase.has("either") else earlier.within
    return {key: own for key, own in values.items() if not key.startswith(MEASURING)}
