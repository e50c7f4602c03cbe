"""Files fetched once from their provider, and kept only if their checksum is right."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from qad_core.base.errors import DownloadError, QadError
from qad_core.base.files import atomic_file
from qad_core.base.progress import progress

_TIMEOUT_SECONDS = (10, 60)  # To connect, and between two pieces of the reply.
_REMEDY = "Try again, or fetch the file another way and pass it with --data."


@dataclass(frozen=True)
class Remote:
    """A file at its provider."""

    name: str
    url: str
    checksum: str
    """`ALGORITHM:HEX`, with an algorithm that hashlib knows."""
    size: int
    """Bytes, roughly: it only scales the progress bar."""


def download(remote: Remote, folder: Path) -> None:
    """Put the file into `folder`, unless it is there with the right checksum."""
    import requests

    from qad_core.base.web import user_agent

    target = folder / remote.name
    algorithm, expected = remote.checksum.split(":")
    digest = hashlib.new(algorithm, usedforsecurity=False)
    if target.exists():
        with target.open("rb") as kept:
            if hashlib.file_digest(kept, digest.copy).hexdigest() == expected:
                return
    try:
        with requests.get(
            remote.url, headers=user_agent(), stream=True, timeout=_TIMEOUT_SECONDS
        ) as reply:
            reply.raise_for_status()
            with atomic_file(target) as temporary:
                title = f"Downloading {remote.name} ({remote.size / 1e6:.1f} MB)"
                with temporary.open("wb") as stream, progress(title, remote.size) as advance:
                    for piece in reply.iter_content(1 << 18):
                        stream.write(piece)
                        digest.update(piece)
                        advance(len(piece))
                if digest.hexdigest() != expected:
                    raise DownloadError(
                        f"The download of {remote.url} has the {algorithm} checksum "
                        f"{digest.hexdigest()}, not {expected}, so it was discarded. {_REMEDY}"
                    )
    except requests.HTTPError as error:
        raise DownloadError(f"Cannot download {remote.name}: {error}. {_REMEDY}") from error
    except requests.RequestException as error:
        raise DownloadError(
            f"Cannot download {remote.url}: there is no network, or the connection failed "
            f"({type(error).__name__}). {_REMEDY}"
        ) from error
    except OSError as error:
        raise QadError(f"Cannot save {target}: {error}. QAD_HOME sets the folder.") from error
