"""A Gram's eigenvalues, and three ways to count the directions that they use.

Each count is 1 for a kernel that finds all rows alike, and N for one that finds all N different.
"""

import numpy as np

from qad_core.base.arrays import Floats


def eigenspectrum(gram: Floats) -> Floats:
    """Return the eigenvalues, largest first and summing to N. Negative ones count as 0."""
    values = np.linalg.eigvalsh(gram)[::-1].clip(min=0)
    return values * (len(values) / values.sum())


def entropy_rank(spectrum: Floats) -> float:
    """Return exp(entropy of the eigenvalues' shares): qad's *effective dimension*."""
    shares = spectrum[spectrum > 0] / spectrum.sum()
    return float(np.exp(-shares @ np.log(shares)))


def participation_ratio(spectrum: Floats) -> float:
    return float(spectrum.sum() ** 2 / (spectrum @ spectrum))


def tail_dimension(spectrum: Floats) -> float:
    """Return the sum of the means of all the spectrum's tails (Huang et al., arXiv:2011.01938)."""
    return float((spectrum[::-1].cumsum() / np.arange(1, len(spectrum) + 1)).sum())
