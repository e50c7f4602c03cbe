"""Files as pages of clean text."""

import re
import unicodedata
from collections import Counter
from pathlib import Path

from qad_core.base.errors import QadError

SUFFIXES = (".pdf", ".md", ".markdown", ".rst", ".txt")
MAX_BYTES = 200 * 2**20
MAX_CHARACTERS = 20_000_000

_OWN_PAGES = ("methods.md", "kernels.md")
# Control, direction and invisible tag characters can drive a terminal or hide words from a reader.
_UNPRINTABLE = re.compile(
    "\x1b\\[[0-9;]*m|[\x00-\x08\x0b-\x1f\x7f-\x9f\u200b\u202a-\u202e\u2066-\u2069\ue000-\uf8ff"
    "\U000e0000-\U000e007f]"
)
_LIGATURES = {code: unicodedata.normalize("NFKC", chr(code)) for code in range(0xFB00, 0xFB07)}
_BROKEN_WORD = re.compile(
    "(?<!\\w)(\\w*)[\x02\ufffe](\\w*)"
)  # PDFium's mark for a line-end hyphen.
_MARGIN_LINES = 3


def own_pages() -> list[Path]:
    """qad's methods pages: inside the package when installed from a wheel, else in `docs/`."""
    package = Path(__file__).resolve().parent
    folder = package / "pages" if (package / "pages").is_dir() else package.parents[1] / "docs"
    return [folder / name for name in _OWN_PAGES if (folder / name).is_file()]


def is_pdf(path: Path) -> bool:
    return path.suffix.lower() == ".pdf"


def read_bytes(path: Path) -> bytes:
    if path.suffix.lower() not in SUFFIXES:
        raise QadError(f"Its name does not end in one of {', '.join(SUFFIXES)}.")
    if not path.is_file():
        raise QadError("There is no such file.")
    if path.stat().st_size > MAX_BYTES:
        raise QadError(f"It is larger than {MAX_BYTES >> 20} MB. Split it.")
    return path.read_bytes()


def read_pages(path: Path, content: bytes) -> list[str]:
    """Return the text of each page of a PDF, or a text file as one page with its lines kept."""
    pages = _pdf_pages(content) if is_pdf(path) else [_text(content)]
    if sum(map(len, pages)) > MAX_CHARACTERS:
        raise QadError(f"It holds more than {MAX_CHARACTERS:,} characters. Split it.")
    pages = [_UNPRINTABLE.sub("", unicodedata.normalize("NFC", page)) for page in pages]
    if not any(page.strip() for page in pages):
        scanned = " It is probably a scan: add a text layer, for instance with ocrmypdf."
        raise QadError("It holds no text." + (scanned if is_pdf(path) else ""))
    return pages


def _text(content: bytes) -> str:
    try:
        return re.sub("\r\n?", "\n", content.decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        raise QadError(f"It is not UTF-8 text (byte {error.start}). Save it as UTF-8.") from error


def _pdf_pages(content: bytes) -> list[str]:
    import pypdfium2

    try:
        with pypdfium2.PdfDocument(content) as pdf:
            pages = [page.get_textpage().get_text_bounded().translate(_LIGATURES) for page in pdf]
    except pypdfium2.PdfiumError as error:
        raise QadError(f"It is broken, locked or no PDF: {error}") from error
    words = set(re.findall(r"\w+", " ".join(pages).lower()))

    def mend(match: re.Match[str]) -> str:
        # "expres-sivity" is one word if the document spells it so elsewhere; "real-world" is not.
        whole = match[1] + match[2]
        return whole if whole.lower() in words else f"{match[1]}-{match[2]}"

    return _without_margins([_BROKEN_WORD.sub(mend, page).splitlines() for page in pages])


def _without_margins(pages: list[list[str]]) -> list[str]:
    """Join each page's lines, less the headers and footers that most pages repeat."""

    def margins(lines: list[str]) -> dict[int, str]:
        if len(lines) <= 2 * _MARGIN_LINES:  # A slide is all margin.
            return {}
        edges = [*range(_MARGIN_LINES), *range(len(lines) - _MARGIN_LINES, len(lines))]
        return {at: re.sub(r"\d+", "", lines[at]).strip() for at in edges}

    counts = Counter(text for lines in pages for text in set(margins(lines).values()))
    repeated = {text for text, count in counts.items() if count > max(2, len(pages) / 2)}
    texts = []
    for lines in pages:
        dropped = {at for at, text in margins(lines).items() if text in repeated}
        texts.append(" ".join(line.strip() for at, line in enumerate(lines) if at not in dropped))
    return texts
