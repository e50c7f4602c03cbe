"""Which rows train, validate and test."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split

from qad_core.base.arrays import Integers
from qad_core.base.errors import QadError
from qad_core.studies.eeg.recordings import Recordings
from qad_core.studies.eeg.spec import EegSpec

_TEST_SHARE = 0.2  # of the published split


class Fold(NamedTuple):
    label: str
    split: str
    repeat: int
    number: int
    train: Integers
    validation: Integers  # In the published split these are the test rows, and choose nothing.
    test: Integers


def make_folds(
    data: Recordings, spec: EegSpec, label: str, split: str, all_rows: bool
) -> Iterator[Fold]:
    """But for the published split, `all_rows` changes the training rows and nothing else."""
    labels = data.labels[label]
    for repeat in range(spec.repeats):
        if split == "published":
            train, test = _published(labels, None if all_rows else spec.subset, spec.seed + repeat)
            yield Fold(label, split, repeat, 0, train, test, test)
            continue
        rng = np.random.default_rng([spec.seed, repeat])
        ids = {"subject": data.subjects.codes, "video": data.videos.codes}
        groups = ids.get(split, np.arange(len(labels)))
        if groups.max() + 1 < spec.folds:
            raise QadError(
                f"{spec.folds} folds need as many {split}s, but the data has {groups.max() + 1}. "
                "Set `folds` lower; the least is 3."
            )
        place = _dealt(groups, labels, spec.folds, rng)
        for number in range(spec.folds):
            turn = (place - number) % spec.folds
            train, validation = (rng.permutation(np.flatnonzero(m)) for m in (turn > 1, turn == 1))
            train = train if all_rows else train[: spec.subset]
            parts = train, validation[: spec.subset // 2], np.flatnonzero(turn == 0)
            if any(len(np.unique(labels[part])) < 2 for part in parts):
                raise QadError(
                    f"With {spec.folds} folds by {split}, one holds a single class of the label "
                    f"{label}. Set `folds` lower, or leave out that label or split."
                )
            yield Fold(label, split, repeat, number, *parts)


def _dealt(groups: Integers, labels: Integers, n_folds: int, rng: np.random.Generator) -> Integers:
    """Return each row's fold. Groups of one class are dealt in turn, so every fold gets both."""
    share = np.bincount(groups, labels) / np.bincount(groups)
    order = np.lexsort([rng.random(len(share)), (share > 0) * 1 + (share == 1)])
    return np.argsort(order)[groups] % n_folds


def _published(labels: Integers, n_train: int | None, seed: int) -> list[Integers]:
    """Draw rows with the published code's calls, so that seed 42 gives its very rows."""
    rows = pd.Series(labels)
    each = 5 if n_train is None else round(n_train / (1 - _TEST_SHARE) / 2)
    if (fewest := np.bincount(labels, minlength=2).min()) < each:
        raise QadError(
            f"The published split needs {each:,} rows of each class, but one has {fewest:,}. "
            "Set `subset` lower."
        )
    if n_train is not None:
        drawn = [rows[rows == label].sample(each, random_state=seed) for label in (0, 1)]
        rows = pd.concat(drawn).sample(frac=1, random_state=seed)
    return train_test_split(
        rows.index.to_numpy(), test_size=_TEST_SHARE, stratify=rows, random_state=seed
    )
