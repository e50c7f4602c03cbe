"""How much of a file is read at a time, and how much at most."""

from qad_core.base.errors import QadError

BLOCK_CELLS = 1 << 20
MAX_LINE = 8_000_000  # characters
MAX_COLUMNS = 100_000
MAX_CELLS, MAX_BYTES = 400_000_000, 3_000_000_000  # of what is held in memory


def block_rows(n_columns: int) -> int:
    return max(BLOCK_CELLS // max(n_columns, 4), 1)


def check_width(n_columns: int) -> None:
    if n_columns > MAX_COLUMNS:
        raise QadError(f"It has {n_columns:,} columns, and the limit is {MAX_COLUMNS:,}.")


def check_size(n_cells: float, n_bytes: float, share: float = 1.0) -> None:
    """Refuse a table by this share of it. A twentieth of a limit is enough to judge the rest by."""
    if max(n_cells / MAX_CELLS, n_bytes / MAX_BYTES) > max(share, 0.05):
        raise QadError(
            f"It holds more than {MAX_CELLS:,} cells or {MAX_BYTES / 1e9:g} GB, which is the limit "
            "for a table in memory. Fit on a part of it: `qad score` takes CSV and Parquet "
            "files with any number of rows."
        )
