"""Put the published tables of the four-map study beside qad's, or time the studies.

    python benchmarks/kernel_studies.py tables [FILE] [--seeds 30]
    python benchmarks/kernel_studies.py times [FILE]

FILE is a copy of the card frauds; without it they are downloaded.
"""

import argparse
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from pandas import DataFrame, Series
from timing import best_seconds, shown

from qad_core import study
from qad_core.data.datasets import load_table
from qad_core.runs.store import SavedRun
from qad_core.studies import find_study
from qad_core.studies.four_maps import Draw

# ROC-AUC with a one-class SVM, effective dimension, centred alignment
PUBLISHED = {
    "rbf": (0.908, 2.57, 0.096),
    "quantum:hardware_efficient": (0.898, 12.17, 0.110),
    "quantum:covariant": (0.876, 15.35, 0.104),
    "quantum:zz": (0.874, 55.67, 0.091),
    "quantum:iqp": (0.818, 62.53, 0.091),
}
PUBLISHED_BASELINES = {"isolation_forest": 0.914, "lof": 0.897}


def spread(values: Series, digits: int = 3) -> str:
    return f"{values.mean():.{digits}f} ({values.min():.{digits}f} to {values.max():.{digits}f})"


def line(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def run(name: str, preset: str, overrides: dict) -> tuple[dict[str, DataFrame], str]:
    with TemporaryDirectory() as out:
        summary = study(name, preset, overrides, out=out)
        return SavedRun(Path(summary.folder)).tables(), summary.answer


def training_spans(given: dict) -> Series:
    """Return each seed's mean range of a training component, in standard deviations."""
    spec = find_study("kernels").load("reference", given)
    table = load_table(*spec.data.source)
    draws = (Draw(table, spec.data, spec.quantum, seed) for seed in spec.seed_list)
    return Series({one.seed: np.ptp(one.latent().train, axis=0).mean() for one in draws})


def kernel_tables(given: dict) -> None:
    tables, answer = run("kernels", "reference", given)
    corrected, corrected_answer = run("kernels", "default", given)
    scores = tables["models by seed"].pivot(index="seed", columns="model")
    facts = tables["kernels by seed"].pivot(index="seed", columns="kernel")
    default = corrected["models"].set_index("model").roc_auc
    line("Model", "Published ROC-AUC", "reference", "default")
    svms = {f"{name}:qsvm": values[0] for name, values in PUBLISHED.items()}
    for model, published in (svms | PUBLISHED_BASELINES).items():
        line(model, published, spread(scores.roc_auc[model]), f"{default[model]:.3f}")
    line("Kernel", "Published dimension", "reference", "Published alignment", "reference")
    for name, (_, dimension, alignment) in PUBLISHED.items():
        ours = spread(facts.effective_dimension[name], 1), spread(facts.alignment[name])
        line(name, dimension, ours[0], alignment, ours[1])
    dimensions = facts.effective_dimension[list(PUBLISHED)]
    r = dimensions.corrwith(scores.roc_auc[list(svms)].set_axis(list(PUBLISHED), axis=1), axis=1)
    print("r of single splits:", spread(r, 2))
    published = [values[1] for values in PUBLISHED.values()]
    nearest = np.log(dimensions / published).abs().sum(axis=1).idxmin()
    print("Dimensions of the nearest split:", dimensions.loc[nearest].round(1).tolist())
    r = dimensions.corrwith(training_spans(given), method="spearman")
    print("Their rank correlation with the training range:", spread(r, 2))
    print("Models that come first on some split:", scores.roc_auc.idxmax(axis=1).nunique())
    print(f"F1: {scores.f1.mean(axis=None):.3f}")
    print(f"F1 in hindsight: {scores.f1_in_hindsight.mean(axis=None):.3f}")
    print("reference:", answer, "\ndefault:", corrected_answer, "\n")


def noise_tables(given: dict) -> None:
    tables, _ = run("noise", "reference", given | {"errors": [0.005, 0.006]})
    cells = tables["grid by seed"].set_index(["error", "mitigation", "shots", "map"]).sort_index()
    line("Map", "Error at 0.5%", "published", "default", "r at 0.6%", "exact ROC-AUC", "at 0.6%")
    for name, exact in tables["maps"].set_index("map").roc_auc.items():
        raw, late = (cells.loc[error, "none", 4096, name] for error in (0.005, 0.006))
        mitigated = (cells.loc[0.005, how, 20480, name] for how in ("published", "default"))
        errors = [one.kernel_error.mean() for one in mitigated]
        removed = (f"{error:.3f} ({1 - error / raw.kernel_error.mean():.0%})" for error in errors)
        quality = f"{exact:.3f}", f"{late.roc_auc.mean():.3f}"
        line(name, spread(raw.kernel_error), *removed, spread(late.correlation), *quality)


def less_noise(given: dict) -> None:
    """Show the recovery where the raw error is the published one."""
    grid = run(
        "noise", "reference", given | {"errors": 0.003, "quantum.maps": "hardware_efficient"}
    )
    error = grid[0]["grid"].set_index(["mitigation", "shots"]).kernel_error
    raw, mitigated = error["none", 4096], error["published", 20480]
    print(f"hardware_efficient at 0.3%: {raw:.3f} to {mitigated:.3f} ({1 - mitigated / raw:.0%})")


def advantage_tables(seeds: int) -> None:
    fits = run("advantage", "reference", {"seeds": seeds})[0]["learners by seed"]
    line("Kernel", "Published accuracy", "reference")
    for learner, published in ("zz", 0.69), ("classical", 0.52):
        line(learner, published, spread(fits.accuracy[fits.learner == learner], 2))
    print("default:", run("advantage", "default", {"seeds": seeds})[1])


def times(file: str | None) -> None:
    """Time whole commands, from the interpreter's start to the saved page."""
    qad = Path(sys.executable).with_name("qad")
    for preset in ("reference", "default"):
        for name in ("kernels", "noise", "advantage"):
            data = ["--data", file] if file and name != "advantage" else []
            with TemporaryDirectory() as out:
                command = [qad, "study", name, preset, *data, "--direct", "--out", out]
                seconds = best_seconds(
                    lambda c=command: subprocess.run(c, check=True, capture_output=True),
                    budget=0,
                    least=2 if preset == "reference" else 1,
                )
            line(name, preset, shown(seconds))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["tables", "times"])
    parser.add_argument("file", nargs="?")
    parser.add_argument("--seeds", type=int, default=30)
    args = parser.parse_args()
    if args.what == "times":
        return times(args.file)
    given = {"seeds": args.seeds, "data.path": args.file}
    kernel_tables(given)
    noise_tables(given)
    less_noise(given)
    advantage_tables(args.seeds)


if __name__ == "__main__":
    main()
