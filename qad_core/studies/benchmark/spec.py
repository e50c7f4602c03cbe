"""A run's spec, with many files in place of one."""

from collections import Counter
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, Field

from qad_core.base.errors import QadError
from qad_core.base.fields import Count, Distinct
from qad_core.data.datasets import OWN_FILE
from qad_core.data.reading import SplitReading
from qad_core.pipeline.spec import MethodsSpec
from qad_core.runs.presets import load_spec
from qad_core.runs.spec import RunSpec, Seeded, Seeds

MAX_DATASETS = 1000

_SIZE = "null is a run's default, lowered to fit each file."


class BenchmarkData(SplitReading):
    # Absolute, so that a saved benchmark can be repeated from any folder.
    path: Distinct[Annotated[Path, AfterValidator(lambda path: path.expanduser().absolute())]] = (
        Field(default=(), description="Files, or folders of them. Each file is one dataset.")
    )
    n_train: Count | None = Field(default=None, description=_SIZE)
    n_val: Count | None = Field(default=None, description=_SIZE)
    n_test: Count | None = Field(default=None, description=_SIZE)
    n_labelled: int = Field(default=0, ge=0, description="Anomalies that both sides learn from.")
    anomaly_rate: float = Field(default=0.1, gt=0, lt=1, description="In validation and test rows.")
    digest: str | None = Field(default=None, description="A benchmark's data_hash, as for a run.")

    def files(self) -> dict[str, Path]:
        """Return each dataset's file by its name, or by its path where names repeat."""
        if not self.path or self.label is None:
            raise QadError(
                "A benchmark needs files, and the column that marks their anomalies: "
                "qad benchmark FOLDER_OR_FILES --label COLUMN (data.path and data.label in a spec)."
            )
        found = list(dict.fromkeys(file for path in self.path for file in _files_in(path)))
        if not 2 <= len(found) <= MAX_DATASETS:
            raise QadError(
                f"A benchmark takes 2 to {MAX_DATASETS:,} files, and got {len(found):,}. For one, "
                "use `qad run --data FILE`."
            )
        stems = Counter(file.stem for file in found)
        return {file.stem if stems[file.stem] == 1 else str(file): file for file in found}


class BenchmarkSpec(MethodsSpec, Seeded):
    seeds: Seeds = Field(default=5, description="For each dataset: a count, or a list.")
    data: BenchmarkData = BenchmarkData()

    def on(self, file: Path) -> RunSpec:
        """Return the spec that `qad run` would use on this file."""
        data: dict[str, Any] = self.data.model_dump(exclude={"digest"}, exclude_none=True)
        return load_spec(dict(self) | {"data": data | {"name": OWN_FILE, "path": file}})


def _files_in(path: Path) -> list[Path]:
    if not path.exists():
        raise QadError(f"Cannot read {path}. It does not exist.")
    if not path.is_dir():
        return [path]
    return sorted(file for file in path.iterdir() if file.is_file() and file.name[0] != ".")
