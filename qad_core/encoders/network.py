"""Train an autoencoder's network. Importing this module imports torch."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise

import numpy as np
import torch
from torch import nn
from torch.optim.adam import adam

from qad_core.encoders.encoder import Matrix
from qad_core.encoders.layers import Network

_HIDDEN = (64, 32)
_BATCH_ROWS = 256
_EPOCHS = 30
_MIN_STEPS, _MAX_STEPS = 150, 2000
_LEARNING_RATE = 3e-3
_MANY_COLUMNS = 1000


def train_network(standard: Matrix, width: int, seed: int, jet: bool) -> tuple[Network, Network]:
    """Minimise the mean squared reconstruction error with Adam, and return the two halves."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    rng = np.random.default_rng(seed)
    n_rows, n_columns = standard.shape
    sizes = [n_columns, *(max(size, 2 * width) for size in _HIDDEN), width]
    layers = nn.Sequential(_half(sizes, jet, rng), _half(sizes[::-1], jet, rng)).to(device)
    rows = torch.tensor(standard, dtype=torch.float32, device=device)

    # Adam as a function: the optimiser classes import torch's compiler, which takes seconds.
    weights: list[torch.Tensor] = list(layers.parameters())
    means, squares = ([torch.zeros_like(w) for w in weights] for _ in range(2))
    counts = [torch.zeros((), device=device) for _ in weights]
    with torch.enable_grad(), _threads(n_columns):
        for _ in range(np.clip(_EPOCHS * n_rows // _BATCH_ROWS, _MIN_STEPS, _MAX_STEPS)):
            batch = rows
            if n_rows > _BATCH_ROWS:
                batch = rows[torch.from_numpy(rng.choice(n_rows, _BATCH_ROWS, replace=False))]
            loss = nn.functional.mse_loss(layers(batch), batch)
            gradients = list(torch.autograd.grad(loss, weights))
            with torch.no_grad():
                adam(
                    weights, gradients, means, squares, [], counts,
                    fused=True, amsgrad=False, beta1=0.9, beta2=0.999,
                    lr=_LEARNING_RATE, weight_decay=0.0, eps=1e-8, maximize=False,
                )  # fmt: skip
    return _as_arrays(layers[0], jet), _as_arrays(layers[1], jet)


@contextmanager
def _threads(n_columns: int) -> Iterator[None]:
    """Narrow rows gain nothing from more threads, which stall each other on a busy machine."""
    before = torch.get_num_threads()
    torch.set_num_threads(1 if n_columns < _MANY_COLUMNS else before)
    try:
        yield
    finally:
        torch.set_num_threads(before)


class _Linear(nn.Linear):
    """A layer whose first weights come from `rng` and not from torch's global generator."""

    def __init__(self, n_in: int, n_out: int, bias: bool, rng: np.random.Generator) -> None:
        self._rng = rng
        super().__init__(n_in, n_out, bias, dtype=torch.float32)

    def reset_parameters(self) -> None:
        bound = self.in_features**-0.5
        for weight in self.parameters():
            weight.data.copy_(torch.from_numpy(self._rng.uniform(-bound, bound, weight.shape)))


def _half(sizes: list[int], jet: bool, rng: np.random.Generator) -> nn.Sequential:
    layers: list[nn.Module] = []
    for n_in, n_out in pairwise(sizes[:-1]):
        # BatchNorm cancels a bias, whose gradient is then rounding noise that Adam would follow.
        layers.append(_Linear(n_in, n_out, not jet, rng))
        layers += [nn.BatchNorm1d(n_out), nn.GELU()] if jet else [nn.ReLU()]
    return nn.Sequential(*layers, _Linear(sizes[-2], sizes[-1], True, rng))


def _as_arrays(half: nn.Module, jet: bool) -> Network:
    """Fold each BatchNorm into the layer before it."""
    weights, biases = [], []
    for layer in half.children():
        state = {key: value.cpu().double().numpy() for key, value in layer.state_dict().items()}
        if isinstance(layer, nn.Linear):
            weights.append(state["weight"].T)
            biases.append(state.get("bias", np.zeros(layer.out_features)))
        elif isinstance(layer, nn.BatchNorm1d):
            scale = state["weight"] / np.sqrt(state["running_var"] + layer.eps)
            weights[-1] = weights[-1] * scale
            biases[-1] = (biases[-1] - state["running_mean"]) * scale + state["bias"]
    return Network(tuple(weights), tuple(biases), "gelu" if jet else "relu")
