"""A saved run whose arrays are mapped, so a report reads only the part that it draws."""

import struct
from functools import cached_property
from typing import Any
from zipfile import ZipFile

import numpy as np

from qad_core.runs.store import SavedRun


class MappedRun(SavedRun):
    def manifest(self) -> dict[str, Any]:
        return self._manifest

    def arrays(self) -> dict[str, np.ndarray]:
        return self._arrays

    @cached_property
    def _manifest(self) -> dict[str, Any]:
        return super().manifest()

    @cached_property
    def _arrays(self) -> dict[str, np.ndarray]:
        # `np.load` cannot map the members of an archive, though `np.savez` stores them as they are.
        arrays: dict[str, np.ndarray] = {}
        with self._reading("scores.npz") as path, ZipFile(path) as archive, path.open("rb") as file:
            for member in archive.infolist():
                # A member's header is 30 bytes, and ends with the lengths of two fields after it.
                file.seek(member.header_offset + 26)
                file.seek(sum(struct.unpack("<HH", file.read(4))), 1)
                np.lib.format.read_magic(file)
                shape, fortran, dtype = np.lib.format.read_array_header_1_0(file)
                if dtype.hasobject:
                    raise ValueError("An array holds pickled objects.")
                mapped = np.memmap(path, dtype, "r", file.tell(), shape, "F" if fortran else "C")
                arrays[member.filename.removesuffix(".npy")] = np.asarray(mapped)
        return arrays
