"""`lhc-latent`: the autoencoder latent space of dijet events from arXiv:2301.10780."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from qad_core.base.errors import QadError
from qad_core.data.download import Remote
from qad_core.data.hdf5 import open_hdf5
from qad_core.data.table import Table, check_finite, make_table

# The sample of Zenodo 7673769 that Qibo's examples carry, at a fixed commit.
_SAMPLE = "https://raw.githubusercontent.com/qiboteam/qibo/4165fc7436/examples/qclustering/data"
_SHA256 = {
    "latentrep_QCD_sig.h5": "1683c8f028b156dae2bd9fdfd07c923754eadf2198f706aea387b8a9a07a465b",
    "latentrep_QCD_sig_testclustering.h5": (
        "a4329a823985afe0afe4783c1942ac494a462e96e024aec43be24c713873431c"
    ),
    "latentrep_RSGraviton_WW_NA_35.h5": (
        "3b36145c4262aae51964aec7e22870303583469efd48f5350fe915a2e18159a3"
    ),
}
REMOTES = tuple(
    Remote(name, f"{_SAMPLE}/{name}", f"sha256:{digest}", 642_048)
    for name, digest in _SHA256.items()
)
PATTERN = "latentrep_*.h5"


def read(folder: Path) -> Table:
    """Read the folder's files in the order of their names. Those named QCD are normal."""
    files = sorted(folder.glob(PATTERN), key=lambda file: file.name)
    parts = [_read_file(file) for file in files]
    widths = {file.name: part.shape[1] for file, part in zip(files, parts, strict=True)}
    if len(set(widths.values())) > 1:
        raise QadError(f"The files differ in their latent values per event: {widths}.")
    signal = ["qcd" not in file.name.casefold() for file in files]
    labels = np.repeat(signal, [len(part) for part in parts])
    return make_table(np.concatenate(parts), labels, _columns(parts[0].shape[1]))


def _read_file(path: Path) -> NDArray[np.floating]:
    with open_hdf5(path) as file:
        shape: tuple[int, ...] = getattr(file.get("latent_space"), "shape", ())
        if len(shape) != 3 or shape[1] != 2:
            raise QadError(f"{path.name} has no `latent_space` array of shape (event, 2, latent).")
        values = file["latent_space"][:].reshape(shape[0], 2 * shape[2])
    try:
        check_finite(values, _columns(values.shape[1]))
    except QadError as error:
        raise QadError(f"{path.name}: {error}") from error
    return values


def _columns(width: int) -> list[str]:
    return [f"jet{jet}_z{i}" for jet in (1, 2) for i in range(width // 2)]
