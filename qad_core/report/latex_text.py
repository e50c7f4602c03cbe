"""Any text as ASCII that pdfLaTeX sets with no package."""

import re
import unicodedata

_LONG_WORD = re.compile(r"\S{33,}")  # such as a hash or a path, which may break anywhere
_BREAK = "\u200b"
_GREEK_NAMES = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau "
    "upsilon phi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega"
)
_GREEK = dict(
    zip(
        "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΥΦΨΩ",
        _GREEK_NAMES.split(),
        strict=True,
    )
)
_MATH = _GREEK | {"µ": "mu", "×": "times", "±": "pm", "·": "cdot", "≤": "le", "≥": "ge"}
_MATH |= {"≈": "approx", "→": "to", "←": "gets", "∞": "infty", "√": "surd", "‖": "|"}
_SIGNS = (
    {char: f"\\{char}" for char in "&%$#_{}"}
    # At the start of a line, these would be read as options of the `\\` before them.
    | {char: f"{{{char}}}" for char in "[*"}
    | {char: f"$\\{name}$" for char, name in _MATH.items()}
    | {char: f"$^{digit}$" for digit, char in enumerate("⁰¹²³⁴⁵⁶⁷⁸⁹")}
    | {char: f"$_{digit}$" for digit, char in enumerate("₀₁₂₃₄₅₆₇₈₉")}
    | {
        char: f"\\{name}{{}}"
        for char, name in zip("ßæøØł", ("ss", "ae", "o", "O", "l"), strict=True)
    }
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        _BREAK: r"\allowbreak{}",
        "…": r"\dots{}",
        "°": r"$^\circ$",
        "−": "$-$",
        "–": "--",
        "—": "---",
    }
)
_ACCENTS = dict(zip("\u0300\u0301\u0302\u0303\u0308\u030a\u030c\u0327", "`'^~\"rvc", strict=True))


def latex_text(text: str) -> str:
    """A character that LaTeX's own fonts lack is written by its code, as in [U+6E29]."""
    text = _LONG_WORD.sub(_breakable, unicodedata.normalize("NFC", text))
    return "".join(map(_character, text))


def _breakable(word: re.Match[str]) -> str:
    return _BREAK.join(re.findall(".{1,8}", word[0]))


def _character(char: str) -> str:
    if char in _SIGNS or char.isascii():
        return _SIGNS.get(char, char)
    letter, *marks = list(unicodedata.normalize("NFD", char))
    if letter.isascii() and letter.isalpha() and len(marks) == 1 and marks[0] in _ACCENTS:
        return f"\\{_ACCENTS[marks[0]]}{{{letter}}}"
    return f"{{[}}U+{ord(char):04X}]{_SIGNS[_BREAK]}"
