"""Runs on a machine before a job, and exits with the cause if qad cannot compute on its GPU."""

import sys

import numpy as np

from qad_core.quantum.kernel import gram


def check() -> str:
    """Compute two Grams on the card, through Triton and cuBLAS, and return the card's name."""
    import torch

    torch.cuda.init()  # Unlike `is_available`, this raises the cause.
    rows = np.random.default_rng(0).uniform(0.9, 1.1, (16, 8))
    for name in ("dense", "zz"):
        on_card, on_cpu = (gram(rows, feature_map=name, backend=b) for b in ("cuda", "statevector"))
        if not (error := np.abs(on_card - on_cpu).max()) < 1e-9:
            raise ArithmeticError(f"The card's {name} kernel differs from the CPU's by {error:g}.")
    return f"{torch.cuda.get_device_name()} with torch {torch.__version__}"


if __name__ == "__main__":
    try:
        print(check())
    except Exception as error:  # torch, Triton and the C compiler each raise their own.
        sys.exit(f"{type(error).__name__}: {error}")
