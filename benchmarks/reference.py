"""Reproduce the three-domain reference study, and its supposed gain from entanglement.

    python benchmarks/reference.py kdd=FILE fraud=FILE lhc=FILE [--seeds 100]

A name without a file uses the downloaded dataset.
"""

import argparse

from qad_core import run
from qad_core.runs.presets import load_spec

COLUMNS = (
    "dense",
    "no CNOTs, 2 reps",
    "no CNOTs, 1 rep",
    "product twin",
    "RBF",
    "5 nearest neighbours",
    "dense, automatic angles",
)


def measure(dataset: str, path: str | None, seeds: int) -> tuple[dict[str, float], str]:
    """Return the mean test ROC-AUC for each column, and the preset's verdict."""

    def variant(**quantum):
        overrides = {"seeds": seeds, "data.path": path, "quantum": quantum}
        if quantum:
            overrides["baselines"] = ["knn"]
        return run(load_spec(f"reference-{dataset}", overrides), out=None)

    preset = variant()
    results = (
        preset.results["quantum:dense:qsvm"],
        variant(feature_map="angle").results["quantum:angle:qsvm"],
        variant(feature_map="angle", reps=1).results["quantum:angle:qsvm"],
        preset.results["twin:product:qsvm"],
        preset.results["rbf_ocsvm"],
        preset.results["knn"],
        variant(bandwidth="auto", max_angle="auto").results["quantum:dense:qsvm"],
    )
    row = {column: result.roc_auc for column, result in zip(COLUMNS, results, strict=True)}
    return row, preset.verdict.sentence


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("datasets", nargs="+", metavar="NAME[=FILE]")
    parser.add_argument("--seeds", type=int, default=100)
    args = parser.parse_args()
    print(f"| | {' | '.join(COLUMNS)} |\n|{'---|' * (len(COLUMNS) + 1)}")
    verdicts = []
    for argument in args.datasets:
        dataset, _, path = argument.partition("=")
        row, verdict = measure(dataset, path or None, args.seeds)
        print(f"| {dataset} | {' | '.join(f'{value:.3f}' for value in row.values())} |", flush=True)
        verdicts.append(f"{dataset}: {verdict}")
    print("", *verdicts, sep="\n")


if __name__ == "__main__":
    main()
