"""Compiled passes over many rows: expectations, and the loss of a linear head with its gradient."""

from math import cos, exp, log, sin
from typing import NamedTuple

from qad_core.base.arrays import Floats, Integers
from qad_core.quantum.statevector.lanes import LANES
from qad_core.variational.program import GradientProgram
from qad_core.variational.sweeps import (
    add_image,
    backward,
    compiled,
    expectation,
    forward,
    get,
    put,
    spread,
)


class PassBuffers(NamedTuple):
    """What one thread writes to. See `sweeps` for the layouts."""

    state: Floats
    adjoint: Floats
    turns: Floats
    fused: Floats
    slopes: Floats
    values: Floats  # the probed strings, then the observables
    factors: Floats  # ∂loss/∂observable


@compiled
def read_rows(
    program: GradientProgram, space: PassBuffers, weights: Floats, rows: Floats, out: Floats
) -> None:
    """Fill `out` (n_rows, n_probed + n_observables) for encoded `rows`."""
    _set_weights(program, space.turns, weights)
    for first in range(0, len(rows), LANES):
        _read_block(program, space, rows, first)
        for lane in range(min(LANES, len(rows) - first)):
            for k in range(out.shape[1]):
                out[first + lane, k] = space.values[k * LANES + lane]


@compiled
def loss_and_gradient(
    program: GradientProgram,
    space: PassBuffers,
    parameters: Floats,
    rows: Floats,
    labels: Integers,
    shares: Floats,
    logits: Floats,
    gradient: Floats,
) -> float:
    """Return Σ share · cross-entropy over encoded `rows`, and write its `gradient`.

    `parameters` are the circuit's weights and then, for each class but the first, a coefficient
    per observable and a bias. `logits` is scratch space, one number for each of those classes.
    """
    n_weights, observables = program.n_weights, program.observables
    width, values, factors = len(observables) + 1, space.values, space.factors
    _set_weights(program, space.turns, parameters)
    _clear(space.slopes)
    for i in range(len(gradient)):
        gradient[i] = 0.0
    loss = 0.0
    for first in range(0, len(rows), LANES):
        _read_block(program, space, rows, first)
        _clear(factors)
        for lane in range(min(LANES, len(rows) - first)):
            for output in range(len(logits)):
                head = n_weights + output * width
                logit = parameters[head + width - 1]
                for k in range(width - 1):
                    logit += parameters[head + k] * values[k * LANES + lane]
                logits[output] = logit
            share = shares[first + lane]
            loss += share * cross_entropy(logits, labels[first + lane])
            for output in range(len(logits)):
                head, slope = n_weights + output * width, share * logits[output]
                gradient[head + width - 1] += slope
                for k in range(width - 1):
                    gradient[head + k] += slope * values[k * LANES + lane]
                    factors[k * LANES + lane] += slope * parameters[head + k]
        _clear(space.adjoint)
        for k in range(len(observables)):
            x, z, power = observables[k, 0], observables[k, 1], observables[k, 2]
            add_image(space.state, x, z, power, get(factors, k), space.adjoint)
        backward(
            program.steps,
            program.terms,
            space.turns,
            space.fused,
            space.state,
            space.adjoint,
            space.slopes,
        )
    for i in range(n_weights * LANES):
        gradient[i // LANES] += space.slopes[i]
    return loss


@compiled
def cross_entropy(logits: Floats, label: int) -> float:
    """Return one row's loss, and replace each logit by the loss's slope in it.

    Class 0 has the logit 0 and is left out, so that one logit gives the binary cross-entropy.
    """
    largest = 0.0
    for i in range(len(logits)):
        largest = max(largest, logits[i])
    own = logits[label - 1] if label else 0.0
    total = exp(-largest) if largest else 1.0
    for i in range(len(logits)):
        logits[i] = exp(logits[i] - largest) if logits[i] < largest else 1.0
        total += logits[i]
    for i in range(len(logits)):
        logits[i] = logits[i] / total - (i + 1 == label)
    return largest - own + log(total)


@compiled
def _clear(vectors: Floats) -> None:
    for i in range(len(vectors) // LANES):
        put(vectors, i, spread(vectors, 0.0))


@compiled
def _set_weights(program: GradientProgram, turns: Floats, weights: Floats) -> None:
    n_weights = program.n_weights
    for slot in range(n_weights + len(program.constants)):
        half = (weights[slot] if slot < n_weights else program.constants[slot - n_weights]) / 2
        put(turns, 2 * slot, spread(turns, cos(half)))
        put(turns, 2 * slot + 1, spread(turns, sin(half)))


@compiled
def _read_block(program: GradientProgram, space: PassBuffers, rows: Floats, first: int) -> None:
    """Run the rows from `first` on; lanes beyond the last row repeat it."""
    offset = 2 * (program.n_weights + len(program.constants))
    for lane in range(LANES):
        row = min(first + lane, len(rows) - 1)
        for k in range(rows.shape[1]):
            space.turns[(offset + k) * LANES + lane] = rows[row, k]
    state, values, observables = space.state, space.values, program.observables
    forward(program.steps, program.terms, space.turns, space.fused, state, space.adjoint, values)
    for k in range(len(observables)):
        x, z, power = observables[k, 0], observables[k, 1], observables[k, 2]
        put(values, program.n_probed + k, expectation(state, x, z, power))
