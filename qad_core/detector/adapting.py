"""A method's encoder and kernel, with a `Memory` in place of its fixed landmarks."""

import numpy as np

from qad_core.base.arrays import Floats
from qad_core.base.errors import QadError
from qad_core.context.memory import Between, Memory, Remembered, Roles
from qad_core.context.step import CYCLE, MEAN, MOVEMENT, Context, InContext
from qad_core.data.typed import TypedRows
from qad_core.detector.choice import MethodChoice
from qad_core.detector.held_out import check_rows
from qad_core.detector.model import DetectorModel
from qad_core.detector.reference import Reference
from qad_core.detector.settings import DetectorSettings
from qad_core.pipeline.method import Method, Ranking
from qad_core.pipeline.spec import DETECTOR

_WEIGHTS = {"": 1.0, MEAN: 0.5, MOVEMENT: 0.1, CYCLE: 0.7}


def fit_memory(
    context: Context, seen: InContext, settings: DetectorSettings, choice: MethodChoice | None
) -> tuple[DetectorModel, Memory, Ranking]:
    check_rows(len(rows := seen.rows))
    choice, steps = (choice or MethodChoice.of(settings)).settled(rows, settings.known_normal)
    if steps.scorer.name != DETECTOR:
        raise QadError(f"Only the detector and its twins adapt, not {choice.name}. See --adapt.")
    method = steps.fit(rows, settings.random_state)
    roles = Roles._make(each[method.columns.sources] for each in _roles(context))
    memory, found = Memory.fit(
        *_cells(method, rows), seen.times, _between(method), roles, context.length
    )
    described = settings.model_copy(update={"feature_map": choice.spec.quantum.map_name})
    reference = Reference.fit(rows, method.columns, settings.random_state)
    model = DetectorModel(described, str(choice.name), method, np.sort(found.scores), reference)
    return model, memory, Ranking(found.scores, method.leading(found.blame))


def recall(
    method: Method, memory: Memory, seen: InContext, recent: Remembered | None
) -> tuple[Ranking, Remembered]:
    before = recent or memory.nothing()
    found, after = memory.score(*_cells(method, seen.rows), seen.times, _between(method), before)
    return Ranking(found.scores, method.leading(found.blame)), after


def _cells(method: Method, rows: TypedRows) -> tuple[Floats, Floats]:
    features = method.encoding.features(method.columns.read(rows))
    return features.encoded, features.latents


def _between(method: Method) -> Between | None:
    """There is no kernel if every column was constant in training."""
    kernel = method.kernel
    return None if kernel is None else lambda rows, others: kernel.against(others)(rows)


def _roles(context: Context) -> Roles:
    """Only some columns have a cycle. Added to their other parts, it would favour them."""
    names, parts = map(np.array, zip(*context.outputs.values(), strict=True))
    first = np.r_[True, names[1:] != names[:-1]]
    weights = np.array([_WEIGHTS[part] for part in parts])
    groups = np.cumsum(first | (parts == CYCLE))
    return Roles(weights, np.cumsum(first), groups, np.isin(parts, [MEAN, MOVEMENT]))
