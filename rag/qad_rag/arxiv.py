"""Papers by arXiv id."""

import re
from pathlib import Path

from qad_core.base.errors import QadError
from qad_core.base.files import atomic_file
from qad_core.base.web import user_agent
from qad_rag.documents import MAX_BYTES
from qad_rag.settings import PaperSettings

PAUSE_SECONDS = 3.0  # arXiv asks programs for at most one request in this time.

_ID = re.compile(
    r"(?:arxiv:\s*|(?:https?://)?(?:www\.|export\.)?arxiv\.org/(?:abs|pdf)/)?"
    r"(?P<id>(?:\d{4}\.\d{4,5}|[a-z-]+(?:\.[a-z]{2})?/\d{7})(?:v\d+)?)"
    r"(?P<suffix>\.pdf)?/?",
    re.IGNORECASE | re.ASCII,
)


def parse_id(text: str) -> str | None:
    """Return the id in `2101.11020`, `arXiv:quant-ph/0001001v2` or an arxiv.org address."""
    match = _ID.fullmatch(text.strip())
    if match is None or (match["suffix"] and match.start("id") == 0):  # That names a file.
        return None
    return match["id"]


def path_of(paper: str, settings: PaperSettings) -> Path:
    return settings.folder.resolve() / "arxiv" / f"{paper.replace('/', '_')}.pdf"


def download(paper: str, settings: PaperSettings) -> None:
    """Save the paper's PDF at `path_of(paper)`, whole or not at all."""
    import requests

    url = f"{settings.arxiv_url.rstrip('/')}/pdf/{paper}"
    content = bytearray()
    try:
        with requests.get(url, headers=user_agent(), stream=True, timeout=(10, 60)) as reply:
            reply.raise_for_status()
            for piece in reply.iter_content(1 << 18):
                content += piece
                if len(content) > MAX_BYTES:
                    raise QadError(f"{url} is larger than {MAX_BYTES >> 20} MB.")
    except requests.HTTPError as error:
        raise QadError(f"{url} answered {reply.status_code}. Check the id.") from error
    except requests.RequestException as error:
        raise QadError(
            f"Cannot reach {url} ({type(error).__name__}). Try again, or add the PDF as a file."
        ) from error
    if not content.startswith(b"%PDF"):
        raise QadError(f"{url} did not answer with a PDF. Try later, or add the PDF as a file.")
    with atomic_file(path_of(paper, settings)) as temporary:
        temporary.write_bytes(content)
