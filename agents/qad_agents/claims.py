"""Which of a model's sentences may be published.

Code states the verdict and its figures, so a model has no need to. A sentence that judges the two
sides is therefore withheld even if it is right: no check of free text could tell for certain.
"""

import re
import unicodedata
from collections.abc import Collection

_NUMBER = re.compile(r"(?<![\d.])(?:(?<![\w)])-)?(?:\d[\d,]*\.?\d*|\.\d+)(?:e[-+]?\d+)?")
_SMALL = (
    "two",
    "three",
    "four",
    "five",
    "six",
    "seven",
    "eight",
    "nine",
    "ten",
    "eleven",
    "twelve",
)


def _words(patterns: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{'|'.join(patterns.split())})\b")


_OTHER_QUANTITIES = _words(
    r"\w+teen (twen|thir|for|fif|six|seven|eigh|nine)ty (dozen|hundred|thousand|\w+illion)s? "
    r"percent\w* per.cent twice thrice half \w+fold perfect\w* flawless\w*"
)
_SIDES = _words(
    r"quantum\w* q?classic\w* baselines? twins? rbf\w* conventional traditional rivals? "
    r"competit\w+ sides? ocsvm lof isolation\w* raw former latter entangl\w+"
)
_VERDICTS = _words(
    r"wins? won winn\w+ los(e|es|t|er|ing) beat\w* out(perform|do|did|scor|class|shin|rank)\w* "
    r"underperform\w* surpass\w* defeat\w* dominat\w* prevail\w* triumph\w* victor\w* superior\w* "
    r"inferior\w* advantage\w* supremacy speed.?ups? tie[sd]? inconclusive conclusive\w* "
    r"significant\w* ahead behind top edges? prove[sdn]?"
)
_COMPARISONS = _words(
    r"than better best worse worst high\w+ low\w+ (great|strong|weak)\w* exceed\w* above below "
    r"over lead\w* led trail\w* match\w* equal\w* same similar\w* comparable par close gap "
    r"prefer\w* recommend\w* deploy\w* effective\w* accura\w+ excel\w* good well poor\w* fail\w* "
    r"succe\w+ improv\w+ gain\w* benefit\w* promis\w+ score[sd]? perform\w* achiev\w+ reach\w* "
    r"auc is was were are did has had"
)
_SUPERLATIVES = _words("best highest strongest")


def publishable(
    text: str, records: str, *, losers: Collection[str] = (), after_verdict: bool = False
) -> tuple[str, int]:
    """Return the sentences that pass, and how many do not.

    `records` is text from run records, and holds every number that may be used. `losers` names the
    encoders, maps and scorers that are not in the best trial.
    """
    known = [abs(value) for value, _ in _numbers(records)]
    sentences = re.split(r"(?<=[.!?])\s+", " ".join(unicodedata.normalize("NFKC", text).split()))
    sentences = list(dict.fromkeys(filter(None, sentences)))
    if re.search(r"[<>{}`]|\[/?[A-Z_]+\]", text):  # Markup may enclose any of the sentences.
        return "", len(sentences)
    kept = [each for each in sentences if _passes(each.lower(), known, losers, after_verdict)]
    return " ".join(kept), len(sentences) - len(kept)


def _passes(sentence: str, known: list[float], losers: Collection[str], final: bool) -> bool:
    plain = sentence.translate(str.maketrans("’‘“”–—‑−", "''\"\"----"))
    if not (plain.isascii() and plain.isprintable()) or re.search(r"%|://", plain):
        return False  # The words below are English.
    if " " not in plain or (len(plain) > 100 and not plain.endswith((".", "!", "?"))):
        return False  # It is no sentence, or the schema's limit cut it off.
    if _VERDICTS.search(plain) or _OTHER_QUANTITIES.search(plain):
        return False
    numbers = _numbers(plain)
    numbers += [(n, 0) for n, word in enumerate(_SMALL, 2) if re.search(rf"\b{word}\b", plain)]
    fractions = any(digits for _, digits in numbers)
    if _SIDES.search(plain) and (final or fractions or _COMPARISONS.search(plain)):
        return False
    if _SUPERLATIVES.search(plain) and set(re.findall(r"\w+", plain)) & set(losers):
        return False
    return all(_is_known(abs(value), digits, known) for value, digits in numbers)


def _numbers(text: str) -> list[tuple[float, int]]:
    """Return each number with its count of decimals."""
    found = (match.replace(",", "").rstrip(".") for match in _NUMBER.findall(text))
    return [(float(each), len(each.partition(".")[2].partition("e")[0])) for each in found]


def _is_known(value: float, digits: int, known: list[float]) -> bool:
    """A figure may be rounded, but to no fewer than two decimals."""
    return value in known or (digits >= 2 and any(round(x, digits) == value for x in known))
