"""A text file, gzipped or not, as pieces of whole lines."""

import gzip
import io
import re
import zlib
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from qad_core.base.errors import QadError
from qad_core.data import limits

# How files start that are no table, or one that is read only under its own suffix.
_NO_TEXT_TABLE = {
    rb"PK\x03\x04": "a ZIP archive or a workbook. Unpack it, or give it its suffix, such as .xlsx",
    rb"PAR1|\x89HDF|MATLAB \d|\xd0\xcf": "no text. Give it its format's suffix, and do not gzip it",
    rb"BZh\d|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc": "compressed, and not with gzip. Unpack it",
    rb"%PDF|\x89PNG|\xff\xd8\xff|GIF8": "a PDF or an image, not a table",
    rb"SQLite format|\x93NUMPY|\x80[\x02-\x05]": "a database, array or pickle. Save it as Parquet",
    rb"(?i)\s*<(!doctype|\?xml|html)": "HTML or XML, not a table. A download may have failed",
    rb"version https://git-lfs": "a Git LFS pointer. Run `git lfs pull` to get the data",
    rb"\s*\[\s*[\[{]|\{\s*\n": "one JSON document. Save it as JSON lines, with a record on each",
}


class TextFile:
    def __init__(self, path: Path, encoding: str | None) -> None:
        self._path, self._encoding = path, encoding or "UTF-8"
        self.head = "".join(text for text, _ in islice(self._read(1 << 16), 4))
        if self.head.count("\0") > len(self.head) / 4:
            raise self._not_text()

    def pieces(self, width: int, skipped: int = 0) -> Iterator[tuple[str, float]]:
        """Yield about a block's lines at a time, each time with the share that has been read."""
        most = 4 * limits.block_rows(width)
        for text, share in self._read(4 * limits.BLOCK_CELLS):
            text, skipped = text[skipped:], max(skipped - len(text), 0)
            # Lines can be so short that a piece would fill up to far more than a block.
            many = text.count("\n") > most
            for part in re.findall(f"(?:.*\n|.+){{1,{most}}}", text) if many else [text]:
                yield part, share

    def _read(self, size: int) -> Iterator[tuple[str, float]]:
        try:
            with self._path.open("rb") as raw:
                packed = raw.peek().startswith(b"\x1f\x8b") or self._path.suffix.lower() == ".gz"
                data = gzip.GzipFile(fileobj=raw) if packed else raw
                for start, cause in _NO_TEXT_TABLE.items():
                    if re.match(start, data.peek(64)[:200]):
                        raise QadError(f"It is {cause}.")
                stream = io.TextIOWrapper(data, self._encoding)
                while text := stream.read(size):
                    text += stream.readline(limits.MAX_LINE)
                    if len(text) - text.rfind("\n") > limits.MAX_LINE:
                        raise QadError(
                            f"A line is over the limit of {limits.MAX_LINE:,} characters."
                        )
                    text = text.replace("\ufeff", "")  # Joined files have several byte-order marks.
                    yield text, raw.tell() / self._path.stat().st_size
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise QadError(
                f"The gzip file is truncated or damaged ({error}). Copy or download it again."
            ) from error
        except UnicodeError as error:
            raise self._not_text() from error

    def _not_text(self) -> QadError:
        return QadError(
            f"It is not {self._encoding} text. If it is text, save it as UTF-8 or give --encoding: "
            "Excel on Windows writes cp1252, or utf-16 for its Unicode text."
        )
