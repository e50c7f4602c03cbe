"""The one folder that a client may read from, and whose `runs` it writes to."""

import os
import re
import secrets
from datetime import UTC, datetime
from pathlib import Path

from qad_core.base.errors import QadError
from qad_core.base.settings import Settings
from qad_core.runs.store import SavedRun, is_result, list_runs

RUN_ID = re.compile(r"\w[\w.-]{0,199}", re.ASCII)
_FILES = "files"


class Workspace:
    """The user may name another folder of runs, `out`, and one more file to read, `data`."""

    def __init__(self, root: Path, out: Path | None = None, data: Path | None = None) -> None:
        self.root = Path(os.path.realpath(root))
        self._out = Path(os.path.realpath(out)) if out else None
        self._data = Path(os.path.realpath(data)) if data else None

    @property
    def runs(self) -> Path:
        return self._out or self._inside(self.root / "runs", "The folder of runs")

    @property
    def jobs(self) -> Path:
        return self._inside(self.runs / ".jobs", "The folder of jobs", self._out)

    def data(self, given: object, name: str = "data.path") -> Path:
        """Return the real path of a client's file, or of a folder with the files in it."""
        if not isinstance(given, str) or not given or "\0" in given:
            raise QadError(f"{name} is a path inside the workspace {self.root}, got {given!r}.")
        named = Path(os.path.realpath(self.root / given))
        if named == self._data or self._made_by_a_tool(named):
            return named
        path = self._inside(self.root / given, f"{name} {given!r}")
        if not os.path.exists(path):  # noqa: PTH110 (Path's raises for a name that is too long)
            raise QadError(f"There is no {given!r} in the workspace {self.root}.")
        # A reader's error can quote a line of the file, so files that hold secrets are kept away.
        home = Settings().home.resolve()
        for file in [path, *(path.iterdir() if path.is_dir() else [])]:
            real = self._inside(file, f"{file.name!r} in {name} {given!r}")
            hidden = any(part.startswith(".") for part in real.relative_to(self.root).parts)
            own = real.is_relative_to(home) and home not in self.root.parents
            if own or (hidden and (file == path or file.is_symlink())):
                raise QadError(
                    f"{name} {given!r} leads to a hidden file or into qad's own state. Give "
                    "another file of the workspace."
                )
        return path

    def new_file(self, name: str) -> Path:
        """Return a path for a tool's output, in a folder of its own. No client chooses one."""
        files = self._inside(self.runs / _FILES, "The folder of files", self._out)
        return files / f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{secrets.token_hex(4)}" / name

    def saved(self, run_id: str) -> SavedRun:
        """Return the finished run with exactly this id."""
        folder = self.runs / run_id
        if not RUN_ID.fullmatch(run_id) or not is_result(folder):
            raise QadError(f"There is no finished run {run_id!r}. list_runs gives the ids.")
        for path in (folder, *folder.glob("*"), *folder.glob("*/*")):
            if path.is_symlink():
                self._inside(path, f"The run {run_id}", self._out)
        return SavedRun(folder)

    def run_ids(self) -> list[str]:
        """Return the finished runs' ids, newest first."""
        return [saved.folder.name for saved in reversed(list_runs(self.runs))]

    def _made_by_a_tool(self, real: Path) -> bool:
        """Tell whether this is a file of `new_file`, which may lie outside the workspace."""
        hidden = any(part.startswith(".") for part in real.parts[-2:])
        placed = real.parent.parent == self.runs / _FILES
        return placed and not hidden and os.path.isfile(real)  # noqa: PTH113 (as in `data`)

    def _inside(self, path: Path, what: str, top: Path | None = None) -> Path:
        real = Path(os.path.realpath(path))
        if not real.is_relative_to(top or self.root):
            raise QadError(
                f"{what} leads outside the workspace {self.root}. Use a path inside it; only the "
                "user can choose another workspace, with `qad mcp --workspace`."
            )
        return real
