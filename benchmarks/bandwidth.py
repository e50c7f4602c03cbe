"""Check the automatic bandwidth: across widths, and against other bandwidths.

    python benchmarks/bandwidth.py [KDD FILE]

Without a file, KDD is downloaded.
"""

import sys
from statistics import fmean

from qad_core import run
from qad_core.pipeline.spec import GRAM_SCORERS
from qad_core.runs.presets import load_spec
from qad_core.runs.summary import Summary

FACTORS = (0.25, 0.5, 1, 2, 4)


def measure(seeds: int = 10, **quantum: object) -> Summary:
    path = sys.argv[1] if len(sys.argv) > 1 else None
    quantum |= {"scorers": GRAM_SCORERS}
    given = {"seeds": seeds, "data.path": path, "quantum": quantum, "baselines": ["knn"]}
    return run(load_spec("kdd", given), out=None)


def roc_aucs(summary: Summary) -> dict[str, float]:
    results = summary.results.items()
    return {name: result.roc_auc for name, result in results if name.startswith("quantum:")}


def main() -> None:
    print("Test ROC-AUC per scorer, and the mean kernel value, with `auto` and with 1")
    for qubits in (8, 16, 20, 24):
        for bandwidth in ("auto", 1.0):
            summary = measure(qubits=qubits, bandwidth=bandwidth)
            own = {name: round(value, 4) for name, value in roc_aucs(summary).items()}
            print(qubits, bandwidth, own, f"{summary.kernels['quantum:dense'].mean:.2f}")
    print(f"Variance of the kernel values / mean ROC-AUC, at {FACTORS} times `auto`")
    for kernel in ("fidelity", "projected"):
        for name in ("dense", "zz"):
            own = {"feature_map": name, "kernel": kernel, "seeds": 3}
            auto = measure(**own).kernels[f"quantum:{name}"].bandwidth
            runs = [measure(**own, bandwidth=factor * auto) for factor in FACTORS]
            cells = (
                f"{one.kernels[f'quantum:{name}'].concentration:.3f} / "
                f"{fmean(roc_aucs(one).values()):.3f}"
                for one in runs
            )
            print(kernel, name, *cells, sep=" | ", flush=True)


if __name__ == "__main__":
    main()
