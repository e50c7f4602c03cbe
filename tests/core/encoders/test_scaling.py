import numpy as np
import pytest
from sklearn.preprocessing import StandardScaler

from qad_core.encoders.scaling import Standardiser


@pytest.mark.parametrize("unit", [1.0, 1e-200, 1e200])
def test_it_matches_scikit_learn_in_any_unit(unit):
    train, test = np.random.default_rng(0).normal(3, [1, 50], (2, 40, 2))
    np.testing.assert_allclose(
        Standardiser.fit(train * unit).transform(test * unit),
        StandardScaler().fit(train).transform(test),
    )


def test_a_constant_column_is_only_centred():
    train = np.tile([0.0, 0.1, 1e9 + 0.1, 0.3], (61, 1))
    train[0, 3] = 0.1 + 0.2  # Constant but for rounding.
    standardiser = Standardiser.fit(train)
    np.testing.assert_allclose(standardiser.transform(train), 0, atol=1e-15)
    np.testing.assert_allclose(standardiser.transform(train + 2), 2)
