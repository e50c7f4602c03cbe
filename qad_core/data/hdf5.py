"""HDF5 files, and the data frames that pandas stores in them, read a slice at a time."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from qad_core.base.errors import QadError

if TYPE_CHECKING:
    import h5py


def is_hdf5(path: Path) -> bool:
    """True if the file starts as HDF5 does, even when its end is missing."""
    import h5py

    return bool(h5py.is_hdf5(path))


@contextmanager
def open_hdf5(path: Path) -> Iterator["h5py.File"]:
    """Open a file to read. Inside the block, the library's errors become `QadError`."""
    import h5py
    import hdf5plugin  # noqa: F401  (registers Blosc, with which pandas compresses)

    try:
        with h5py.File(path, "r") as file:
            names: list[str] = []
            file.visit_links(names.append)
            for name in names:
                _check_inside(file, name)
            yield file
    except (OSError, KeyError, RuntimeError) as error:  # h5py has no error type of its own.
        raise QadError(
            f"{path.name} is truncated or damaged, or not HDF5 in this dataset's layout: {error}"
        ) from error


def _check_inside(file: "h5py.File", name: str) -> None:
    """HDF5 lets a member stand for another file's content, which is not the file that was named."""
    import h5py

    link = file.get(name, getlink=True)
    member = file[name] if isinstance(link, h5py.HardLink) else None
    stored_apart = isinstance(member, h5py.Dataset) and (member.external or member.is_virtual)
    if stored_apart or isinstance(link, h5py.ExternalLink):
        raise QadError(f"Its member {name!r} refers to other files. Save the table in one file.")


class Frame:
    """The one numeric frame in a file of pandas' fixed format, which keeps a block per type."""

    def __init__(self, file: "h5py.File") -> None:
        members = [file[name] for name in file]
        groups = [g for g in members if g.attrs.get("pandas_type") in (b"frame", "frame")]
        if len(groups) != 1:
            raise QadError(
                f"The file holds {len(groups)} data frames in pandas' fixed format, not one. Check "
                "that it belongs to this dataset, or save it with `to_hdf(..., format='fixed')`."
            )
        group = groups[0]
        self.names = _names(group["axis0"])
        self.n_rows = len(group["axis1"])
        self._blocks = [
            (group[f"block{i}_values"], _names(group[f"block{i}_items"]))
            for i in range(group.attrs["nblocks"])
        ]
        for values, names in self._blocks:
            if values.dtype.kind not in "biuf" or values.shape != (self.n_rows, len(names)):
                raise QadError(f"Column {names[0]!r} does not hold one number per row.")

    def read(self, start: int = 0, stop: int | None = None) -> NDArray[np.float64]:
        """Return rows `start` to `stop`, with their columns in the order of `names`."""
        position = {name: i for i, name in enumerate(self.names)}
        rows = np.empty((len(range(self.n_rows)[start:stop]), len(self.names)))
        for values, names in self._blocks:
            rows[:, [position[name] for name in names]] = values[start:stop]
        return rows


def _names(items: "h5py.Dataset") -> list[str]:
    return [name.decode() if isinstance(name, bytes) else str(name) for name in items[:]]
