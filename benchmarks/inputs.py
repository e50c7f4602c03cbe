"""Generated inputs for `interfaces.py`. Each is written once, and `scale` multiplies its size."""

from functools import cache
from pathlib import Path

import h5py
import numpy as np
import pandas as pd

from qad_core.studies.eeg.bundle import BANDS

DOCS = Path(__file__).parents[1] / "docs"


def _generator(seed: int, size: int) -> np.random.Generator:
    return np.random.default_rng([seed, size])


def transactions(n_rows: int, seed: int) -> pd.DataFrame:
    """Twenty skewed, correlated numbers and three categories; `fraud` marks one row in ten."""
    rng, shape = _generator(seed, n_rows), _generator(seed, 0)
    fraud = rng.random(n_rows) < 0.1
    hidden = rng.normal(size=(n_rows, 6)) + shape.normal(0, 2, (4, 6))[rng.integers(4, size=n_rows)]
    values = hidden @ shape.normal(size=(6, 20))
    values += rng.normal(size=values.shape) * np.where(fraud, 2.0, 0.7)[:, None]
    values[:, :5] = np.exp(values[:, :5] / 4)
    frame = pd.DataFrame(values.round(4)).add_prefix("v")
    for name, count in (("channel", 3), ("country", 20), ("shop", 200)):
        frame[name] = np.char.add(name, (rng.zipf(1.5, n_rows) % count).astype(str))
    return frame.assign(fraud=fraud.astype(int))


@cache
def table(n_rows: int, seed: int) -> str:
    transactions(n_rows, seed).to_csv(name := f"table-{n_rows}.csv", index=False)
    return name


@cache
def events(n_events: int, seed: int) -> str:
    """Raw events in the LHC Olympics' layout: two jets of 50 particles, and 100 soft ones."""
    rng = _generator(seed, n_events)
    particles = np.zeros((n_events, 700, 3))
    particles[:, :200, 0] = rng.exponential(np.repeat([25, 1], 100), (n_events, 200))
    particles[:, :200, 1:] = rng.normal(0, np.repeat([0.2, 1.5], 100)[:, None], (n_events, 200, 2))
    particles[:, :100, 2] += np.repeat([-np.pi / 2, np.pi / 2], 50)
    rows = np.column_stack([particles.reshape(n_events, -1), rng.random(n_events) < 0.2])
    with h5py.File(name := f"events-{n_events}.h5", "w") as file:
        group = file.create_group("df")
        group.attrs.update(pandas_type="frame", nblocks=1)
        group["axis0"] = group["block0_items"] = np.arange(rows.shape[1])
        group["axis1"], group["block0_values"] = np.arange(n_events), rows
    return name


@cache
def recordings(n_rows: int, seed: int) -> str:
    """Band powers of ten subjects who watch ten videos."""
    rng = _generator(seed, n_rows)
    subject, video = rng.integers(10, size=(2, n_rows))
    confused = rng.integers(2, size=(10, 10))[subject, video]
    bands = rng.lognormal(10 + 0.2 * confused[:, None], 1, (n_rows, len(BANDS))).round()
    labels = {"user-definedlabeln": confused, "predefinedlabel": video // 5}
    frame = pd.DataFrame(bands, columns=BANDS).assign(SubjectID=subject, VideoID=video, **labels)
    frame.to_csv(name := f"eeg-{n_rows}.csv", index=False)
    return name


@cache
def papers(n_papers: int, seed: int) -> str:
    """Documents of 1,500 words, drawn from the words of qad's own pages."""
    rng, folder = _generator(seed, n_papers), Path(f"papers-{n_papers}")
    words = " ".join(page.read_text("utf-8") for page in sorted(DOCS.glob("*.md"))).split()
    folder.mkdir()
    for number in range(n_papers):
        paragraphs = (" ".join(row) + "." for row in rng.choice(words, (30, 50)))
        (folder / f"{number}.txt").write_text("\n\n".join(paragraphs), "utf-8")
    return folder.name
