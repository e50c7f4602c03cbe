"""Time the detector's scoring beside FAISS's exact search of the same rows, and time wide fits.

    python benchmarks/detector_search.py [--rows 18000,100000] [--columns 10,60,200] [--wide 1555]

The rows are normal noise, in which a search can rule out least. "Found" is the share of the true
nearest rows, in the detector's own space, that its search returns. FAISS brings an OpenBLAS that
does not know newer CPUs. If the line about it names an old one, set OPENBLAS_CORETYPE, to SkylakeX
or Haswell for instance.
"""

import argparse
from functools import partial
from time import perf_counter

import faiss
import numpy as np
from threadpoolctl import threadpool_info
from timing import best_seconds, show_header, show_row, shown

from qad_core import QuantumDetector
from qad_core.numerics.search import Index
from qad_core.scorers.settings import CANDIDATES

QUERIES, WIDE_ROWS = 16_384, 800


def exact_index(rows: np.ndarray) -> faiss.IndexFlatL2:
    index = faiss.IndexFlatL2(rows.shape[1])
    index.add(rows.astype(np.float32))
    return index


def share_found(detector: QuantumDetector, queries: np.ndarray) -> float:
    method = detector.model_.method
    latents = method.encoding.features(queries).latents
    true = exact_index(method.landmarks).search(latents.astype(np.float32), CANDIDATES)[1]
    found = Index(method.landmarks, method.search).nearest(latents)
    return (true[:, :, None] == found[:, None]).any(axis=2).mean()


def beside_faiss(n_rows: int, n_columns: int) -> None:
    rng = np.random.default_rng(0)
    rows, queries = rng.normal(size=(n_rows, n_columns)), rng.normal(size=(QUERIES, n_columns))
    start = perf_counter()
    detector = QuantumDetector().fit(rows)
    fit = perf_counter() - start
    own = QUERIES / best_seconds(partial(detector.anomaly_scores, queries))
    some = queries[:4096].astype(np.float32)  # One of FAISS's blocks.
    peer = len(some) / best_seconds(partial(exact_index(rows).search, some, CANDIDATES))
    sizes = f"{detector.model_.n_landmarks:,}", str(n_columns), shown(fit)
    rates = f"{own:,.0f}", f"{peer:,.0f}", f"{own / peer:.1f}"
    show_row(*sizes, *rates, f"{share_found(detector, queries[:500]):.0%}")


def numbers(text: str) -> list[int]:
    return [int(each) for each in text.split(",") if each]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=numbers, default="18000,100000")
    parser.add_argument("--columns", type=numbers, default="10,60,200")
    parser.add_argument("--wide", type=numbers, default="1555,5000")
    options = parser.parse_args()
    for library in threadpool_info():
        if "faiss" in library["filepath"] and library["user_api"] == "blas":
            print(f"FAISS {faiss.__version__}, with OpenBLAS for {library['architecture']}")
    rng = np.random.default_rng(0)
    QuantumDetector().fit(rng.normal(size=(2100, 3)))  # Loads the compiled code.
    show_header("Training rows", "Columns", "Fit", "Rows a second", "FAISS", "Ratio", "Found")
    for n_rows in options.rows:
        for n_columns in options.columns:
            beside_faiss(n_rows, n_columns)
    for n_columns in options.wide:
        fit = partial(QuantumDetector().fit, rng.normal(size=(WIDE_ROWS, n_columns)))
        print(f"Fit on {WIDE_ROWS} rows of {n_columns:,} columns: {shown(best_seconds(fit, 0, 1))}")


if __name__ == "__main__":
    main()
