"""How often the EEG study's interval excludes chance when the labels mean nothing.

    python benchmarks/eeg_chance.py FILE [--trials 200]

The real band powers get random labels, one for each recording or for each video. The SVM on 300
rows stands in for all methods, since it is the quickest. An honest 95% interval errs in 5% or less.
"""

import argparse
from dataclasses import replace

import numpy as np

from qad_core.numerics.blas import blas_threads
from qad_core.studies.eeg.folds import make_folds
from qad_core.studies.eeg.methods import fit_method
from qad_core.studies.eeg.recordings import read_recordings
from qad_core.studies.eeg.spec import EegSpec
from qad_core.studies.eeg.tables import judge_fits


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file")
    parser.add_argument("--trials", type=int, default=200)
    args = parser.parse_args()
    spec, rng = EegSpec(data={"path": args.file}, subset=300, svm_c=[1]), np.random.default_rng(0)
    real = read_recordings(spec)
    for split, units in (("subject", real.recordings), ("video", real.videos.codes)):
        wrong = np.zeros(2)
        for _ in range(args.trials):
            data = replace(real, labels={"random": rng.permutation(units.max() + 1)[units] % 2})
            folds = make_folds(data, spec, "random", split, all_rows=False)
            estimate, _ = judge_fits([fit_method("svm", fold, data, spec) for fold in folds], data)
            plain = replace(estimate, crossed=False, n_units=len(estimate.left_out))
            intervals = estimate.interval(), plain.interval()
            wrong += [not low <= 0.5 <= high for low, high in intervals]
        print(f"By {split}: {wrong[0]:.0f} of {args.trials}; the plain jackknife {wrong[1]:.0f}")


if __name__ == "__main__":
    with blas_threads(0):
        main()
