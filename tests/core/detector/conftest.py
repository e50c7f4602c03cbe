import numpy as np
import pandas as pd
import pytest

from qad_core import QuantumDetector


@pytest.fixture(scope="session")
def payments():
    """Make normal rows with numbers, a category, a date, empty cells and a constant column."""

    def make(n, seed):
        rng = np.random.default_rng(seed)
        amount = rng.lognormal(3, 0.5, n)
        seconds = rng.integers(0, 60, n) * 86400 + rng.integers(8 * 3600, 18 * 3600, n)
        return pd.DataFrame(
            {
                "payment_id": [f"p-{seed}-{i}" for i in range(n)],
                "amount": amount,
                "fee": 0.02 * amount + rng.normal(0, 0.01, n),
                "age": np.where(rng.random(n) < 0.1, np.nan, rng.normal(40, 10, n)),
                "city": rng.choice(["Oslo", "Lima", "Pune"], n, p=[0.6, 0.3, 0.1]),
                "time": pd.Timestamp("2026-01-05") + pd.to_timedelta(seconds, unit="s"),
                "version": 0.1,
            }
        )

    return make


@pytest.fixture(scope="session")
def detector(payments):
    return QuantumDetector().fit(payments(600, 0))
