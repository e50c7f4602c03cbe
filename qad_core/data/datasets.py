"""The table of datasets, and the two things to do with one: fetch it and load it."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from qad_core.base.errors import QadError, lookup
from qad_core.base.files import prune_oldest, source_digest
from qad_core.data.cache import cached_table
from qad_core.data.download import Remote, download
from qad_core.data.paths import check_file, naming_file
from qad_core.data.sources import demo, fraud, kdd, lhc, lhc_latent, sanity
from qad_core.data.table import Table, without_columns

if TYPE_CHECKING:
    from qad_core.data.reading import SplitReading

OWN_FILE = "file"  # The name of the dataset that is any labelled table.
MAX_OWN_BYTES = 2 << 30  # of the parsed copies of such files, beside the latest


@dataclass(frozen=True)
class Dataset:
    """How a dataset is read, and where it comes from when no path is given."""

    description: str
    read: Callable[[Path], Table]
    remotes: tuple[Remote, ...] = ()
    """The files to download, unless the dataset is built in."""
    build: Callable[[], Table] | None = None
    """Makes a built-in dataset, with no file and no network."""
    pattern: str | None = None
    """For a dataset that is a folder: which of its files count."""


DATASETS = {
    "demo": Dataset("Breast-cancer samples, benign as normal", demo.read, build=demo.build),
    "kdd": Dataset("Network connections of KDD Cup 1999", kdd.read, kdd.REMOTES),
    "fraud": Dataset("Credit-card transactions (ULB)", fraud.read, fraud.REMOTES),
    "lhc": Dataset("Dijet events of the LHC Olympics 2020", lhc.read, lhc.REMOTES),
    "lhc-latent": Dataset(
        "Latent dijet events of arXiv:2301.10780",
        lhc_latent.read,
        lhc_latent.REMOTES,
        pattern=lhc_latent.PATTERN,
    ),
    "sanity": Dataset("Synthetic rows, easy to separate", sanity.read, build=sanity.build),
}


def fetch(name: str) -> Path:
    """Download a dataset unless a sound copy is there, and return its file or folder."""
    dataset = lookup(DATASETS, name, "dataset")
    if not dataset.remotes:
        raise QadError(f"{name!r} is built in, so there is nothing to download: `qad run {name}`.")
    folder = _download_folder(name)
    for remote in dataset.remotes:
        download(remote, folder)
    return _downloaded_source(name)


def load_table(
    name: str,
    path: Path | str | None = None,
    reading: "SplitReading | None" = None,
    ignore: Sequence[str] = (),
) -> Table:
    """Load a dataset from `path`, or else from its built-in or downloaded copy.

    With a `reading`, `path` is a user's own labelled file. `ignore` leaves columns out.
    """
    if ignore:
        from qad_core.data.columns import find_named

        whole = load_table(name, path, reading)
        return without_columns(whole, find_named(whole.columns, ignore))
    if reading is not None and path is not None:
        return own_table(Path(path).expanduser(), reading)
    dataset = lookup(DATASETS, name, "dataset")
    if path is None and dataset.build:
        return dataset.build()
    if path is None and not all(
        (_download_folder(name) / r.name).exists() for r in dataset.remotes
    ):
        fetch(name)
    source = _downloaded_source(name) if path is None else Path(path).expanduser()
    try:
        files = _files(source, dataset.pattern)
        return cached_table(_data_folder() / "tables" / name, files, lambda: dataset.read(source))
    except (QadError, OSError) as error:
        if name == "demo" and source.is_file():  # The default, so the file is the user's own.
            raise QadError(
                f"No label is given for {source}. Name the column that marks anomalies with "
                "--label. To rank rows without labels, use `qad detect`."
            ) from error
        cause = str(error).removeprefix(f"Cannot read {source}. ")
        if " --" in cause:
            cause += " Those options need --label, which reads the file as your own."
        raise QadError(f"Cannot read {source} as {name} data. {cause}") from error


def own_table(
    path: Path,
    reading: "SplitReading",
    read: Callable[[Path, "SplitReading"], Table] | None = None,
    code: str = "",
) -> Table:
    """Parse a user's file, or find it parsed. Another `read` comes with a digest of its `code`."""
    tables = _data_folder() / "tables" / OWN_FILE

    def parse() -> Table:
        from qad_core.data import own

        prune_oldest(tables.glob("*/[!.]*"), MAX_OWN_BYTES)
        return (read or own.read)(path, reading)

    with naming_file(path):
        check_file(path)
    how = _readers_digest() + code + path.suffix.lower() + reading.model_dump_json()
    with naming_file(path, OSError):
        return cached_table(tables / hashlib.sha256(how.encode()).hexdigest()[:16], [path], parse)


@cache
def _readers_digest() -> str:
    return source_digest(Path(__file__).parent)


def _files(source: Path, pattern: str | None) -> list[Path]:
    if pattern is None or not source.exists():
        check_file(source)
        return [source]
    files = sorted(source.glob(pattern))
    if not files:
        raise QadError(f"This dataset is a folder of files named {pattern}: give that folder.")
    return files


def _downloaded_source(name: str) -> Path:
    folder, dataset = _download_folder(name), DATASETS[name]
    return folder if dataset.pattern else folder / dataset.remotes[0].name


def _download_folder(name: str) -> Path:
    return _data_folder() / "downloads" / name


def _data_folder() -> Path:
    from qad_core.base.settings import Settings

    return Settings().private_folder("data")
