"""A machine's NVIDIA driver, and the build of torch that runs on it."""

import re
from typing import TYPE_CHECKING

from qad_core.base.errors import QadError

if TYPE_CHECKING:
    from qad_infra.ssh import Connection

OLDEST_DRIVER = 525  # CUDA 12 needs it.
CUDA_13_DRIVER = 580
CUDA_12_TORCH = "torch==2.10.*"  # The last whose default build is for CUDA 12; later ones use 13.


def read_driver(link: "Connection", required: bool) -> int | None:
    """Return the driver's major version. With no usable driver, raise the cause if `required`."""
    result = link.run("nvidia-smi --query-gpu=driver_version --format=csv,noheader >&2", 120)
    found = (
        re.search(r"^(\d+)\.\d+", result.stderr, re.MULTILINE) if result.exit_code == 0 else None
    )
    if found and int(found[1]) >= OLDEST_DRIVER:
        return int(found[1])
    if not required:
        return None
    if found:
        raise QadError(f"{link.name} has NVIDIA driver {found[1]}, and needs {OLDEST_DRIVER}.")
    raise link.failure("Asking the NVIDIA driver", result)
