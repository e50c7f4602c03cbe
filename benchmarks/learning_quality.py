"""Fixed and trained kernels and the quantum autoencoder on real data, beside their twins.

    python benchmarks/learning_quality.py FOLDER [kdd] [fraud] [lhc-latent]

FOLDER is laid out as `QAD_TEST_DATA`. Each line is one `qad run` of the dataset's preset.
"""

import sys
from functools import cache
from pathlib import Path

from kernel_training import problem
from timing import show_header, show_row

from qad_core import run
from qad_core.evaluation.verdict import HEADINGS
from qad_core.runs.execution import Execution
from qad_core.runs.presets import load_spec
from qad_core.runs.stages import Stages

FILES = {
    "kdd": "kdd99/kddcup.data_10_percent.gz",
    "fraud": "ulb_fraud/creditcard_subset.csv.gz",
    "lhc-latent": "lhc_latent",
}
TRAINED, LABELS = {"quantum.train": True}, {"data.n_labelled": 30}
WEIGHTS = TRAINED | {"quantum.feature_map": problem(8)[0]}
LINES = (
    ("Fixed", "gp", {}),
    ("Trained", "gp", TRAINED),
    ("Trained, 48 weights", "gp", WEIGHTS),
    ("Autoencoder", "qae", {}),
    ("Fixed, labels", "svm", LABELS),
    ("Trained, labels", "svm", TRAINED | LABELS),
    ("Trained, 48 weights, labels", "svm", WEIGHTS | LABELS),
)


def main(folder, *names):
    for name in names or FILES:
        show_header(name, "Quantum", "Classical twin", "No entanglers", "Best classical", "Verdict")
        shared = Execution(stages=Stages(cache))
        for title, scorer, keys in LINES:
            keys = keys | {"data.path": Path(folder, FILES[name]), "quantum.scorers": scorer}
            summary = run(load_spec(name, keys), out=None, execution=shared)
            twins = {
                twin.split(":")[1]: f"{summary.results[twin].roc_auc:.3f}"
                + "*" * (gap.interval[0] > 0 or gap.interval[1] < 0)
                for twin, gap in summary.twins.items()
            }
            product, verdict = twins.pop("product"), summary.verdict
            show_row(
                *(title, f"{verdict.quantum.roc_auc:.3f}", ", ".join(twins.values()), product),
                f"{verdict.classical.roc_auc:.3f} `{verdict.classical.method}`",
                HEADINGS[verdict.outcome],
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
