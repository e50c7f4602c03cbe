"""Remove a learner's entanglers one at a time."""

from collections.abc import Iterator

import numpy as np

from qad_core.variational.learner.model import FittedWeights, LearnerModel, WeightedRows


def prune(
    model: LearnerModel,
    fit: FittedWeights,
    batch: WeightedRows,
    steps: int,
    rate: float,
    rng: np.random.Generator | None = None,
) -> Iterator[FittedWeights]:
    """Yield `fit`, and then a retrained fit with one term fewer, down to none.

    The term that goes is the one whose removal, before retraining, leaves the lowest loss on
    `batch`; or, given `rng`, any one.
    """
    yield fit
    places = np.arange(len(fit.mask))
    while fit.n_terms:
        kept = places[fit.mask] if rng is None else rng.choice(places[fit.mask], 1)
        options = (model.masked(fit, fit.mask & (places != term)) for term in kept)
        least = min(options, key=lambda option: model.score(option.parameters, batch)[1])
        fit = model.train(least, batch, steps, rate)
        yield fit
