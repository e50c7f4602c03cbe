"""The words that a goal may hold besides its terms, and the topics that no question covers."""

import re

from qad_agents.goals.kinds import AGAINST, CLASSICAL
from qad_agents.goals.terms import TERM, Phrase

OTHER_TOPICS = {
    "questions are about ROC-AUC, and no other measure": r"f1|recall|precision|false \w+|mse|sic",
    "questions are about ROC-AUC, and not time, memory or money": (
        r"fast\w*|slow\w*|speed\w*|quick(?:er|est)|runtime|latency|memory|ram|gpus?|energy|"
        r"cheap\w*|expensive|dollars?|price|money|how long"
    ),
    "the agents measure, and do not explain": r"why|explain\w*|interpret\w*|how does \S+ work",
    "`qad detect` names rows and columns": (
        r"(?:which|what) (?:features?(?! maps?)|columns?|transactions?)"
    ),
    "`qad study noise` finds the highest error rate; a goal names one, such as 1% noise": (
        rf"how (?:much|high an?) {TERM}(?: rate)? (?:can|could|will|would)(?: \S+){{1,3}} "
        r"(?:tolerate|take|stand|withstand|handle|survive)"
    ),
    "seeds are an option, as in --set seeds=30": r"\d+ seeds",
    "labels are an option, as in --set data.n_labelled=20": r"\d+ (?:label\w+|known anomalies)",
    "only IBM's devices have calibrations here": r"ionq|rigetti|quantinuum|google|d-wave|iqm|ions?",
    "a goal can name values, but not rule them out": (
        r"(?:except|excluding|other than|apart from|besides|but|without|not|no) "
        rf"(?:the |an? )?{TERM}"
    ),
}

_KNOWN = """
a able about above accuracy accurate achieve achieves across actual actually add adding adds
advantage after again against ahead algorithm algorithms all already also am among amount an and
anomalies anomalous anomaly ansatz answer any anything approach approaches are area as ask at
attacks auc auroc away back backend basic be beat beaten beats before being benefit benefits best
better between big both build but buy buys by calibration can cancer card case cases catch change
check choice choose circuit circuits clear clearly come comes compare compared compares comparison
competitive compress compression contribute cope cost costs could count credit curve data dataset
datasets decide default degrade degrades design detect detecting detection detector detectors
determine did difference discover do does doing drop dropping drops edge effect either embedding
encoder encoders encoding encodings enough even ever evolve exact exceed exist exists far fare fares
feature few fewer fewest file find finding finds first fit fits for from gain gains gate gates get
gets give given gives go going good happen happens harm has have help helpful helps here higher hit
hold holds how hurt hurts i ideal if important improve improves in instead into intrusion intrusions
invent is it its just keep kernel kernels know large learn least less let like little look lose
loses loss lost low lower lowest make makes many map maps match matches matter matters me measured
method methods might mine minimal minimum model models more most much must my necessary need needed
needs network new number of off old on once one ones only option or our out outdo outlier outliers
outperform outperforms outscore over own par pay pays per perform performance performs pick plain
please point possible prefer pyod quality quantum rather reach reaches real realistic really
reduction regular remove removing require required requires result results robust roc role ruin
ruins run running runs same say scaling scikit score scorer scorers scores scoring search see set
setting settings should show side simple simulated simulation simulator sklearn small smallest so
some spot spotting stack start starting stay stays still suffice suffices sufficient suits superior
survive survives switch switching table take takes task tell test than that the their them then
there these they this those to today tolerate too top train trained try under up us use used useful
using vanilla versus vs want was we well were what when where whether which who widely will win
winner winning wins with without withstand wonder work works worse worth worthwhile would you
"""
_KNOWN_WORDS = frozenset(_KNOWN.split())
_THING = r"maps?|kernels?|scorers?|encoders?|circuits?|encodings?|embeddings?|ansatz"
_ARTICLE = r"(?:(?:the|an?|my|our) )?"


def unknown_words(phrase: Phrase) -> list[str]:
    words = re.findall(
        r"[^\W_]+(?:\.\d+)?", re.sub(rf"\b(?:{CLASSICAL})\b|\w+n't|'\w+", " ", phrase.text)
    )
    return list(dict.fromkeys(word for word in words if word not in _KNOWN_WORDS))


def obstacle(phrase: Phrase) -> str | None:
    """Say why any reading of this phrase would answer another question, if it would."""
    for reason, pattern in OTHER_TOPICS.items():
        if phrase.has(pattern):
            return reason
    for word in unknown_words(phrase):
        if word[0].isdigit():
            return f"the number {word} belongs to no setting"
        # In these places a word names something, and is no mere turn of phrase.
        places = [
            rf"{word} (?:feature )?(?:{_THING})",
            rf"{TERM}(?: \w+)? or {_ARTICLE}{word}|{word} (?:or|vs|versus) {_ARTICLE}{TERM}",
            rf"(?:does|is|can|would|will) {_ARTICLE}{word} (?:{AGAINST}|wins?|better|helps?)",
        ]
        if not phrase.has(rf"{word} (?:\w+ )?(?:{CLASSICAL})"):
            places.append(rf"(?:{AGAINST}|with|without) {_ARTICLE}{word}")
        if phrase.has("|".join(places)):
            return f"“{word}” is no setting or method that qad knows"
    return None
