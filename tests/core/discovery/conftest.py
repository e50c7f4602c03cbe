import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def planted(tmp_path_factory):
    """Keys for a file whose normal rows have f = b·d, with a category and some empty cells."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.uniform(-1, 1, (1200, 7)), columns=list("abcdefg"))
    frame["f"] = frame.b * frame.d + rng.normal(0, 0.02, 1200)
    frame["odd"] = (np.arange(1200) < 300).astype(int)
    frame.loc[:299, "f"] = rng.permutation(frame.f[:300])
    # Draws of training rows differ in the levels and empty cells that they hold.
    frame["area"] = rng.choice(list("uvwxyz"), 1200, p=[0.5, 0.44, 0.015, 0.015, 0.015, 0.015])
    frame.loc[rng.choice(1200, 15), "a"] = np.nan
    frame.to_csv(path := tmp_path_factory.mktemp("planted") / "rows.csv", index=False)
    sizes = {"data.n_train": 80, "data.n_val": 100, "data.n_test": 150, "search.n_val": 120}
    return {"data.path": str(path), "data.label": "odd", "seeds": 3, "baselines": "knn"} | sizes
