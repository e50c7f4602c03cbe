"""What a trial's diagnostics say to try next, and what not to."""

from collections.abc import Iterator
from typing import Any

from qad_agents.records import Space
from qad_core.pipeline.spec import DETECTOR
from qad_core.runs.answer_summary import AgentTrial, Setting

_CONCENTRATED = 1e-3
_TELLING_LOSS = 0.02  # of ROC-AUC
_AUTO_BANDWIDTH = 0.5


def remedies(
    trial: AgentTrial, space: Space, shots: int | None, may_keep_columns: bool
) -> Iterator[tuple[Setting, str]]:
    """Yield changes to a trial, each with its reason. `shots` are those it must do with."""
    found, setting = trial.validation, trial.setting
    assert found is not None

    def step(axis: str, up: bool, why: str) -> Iterator[tuple[Setting, str]]:
        if (value := _neighbour(space[axis], setting[axis], up)) is not None:
            yield setting.changed({axis: value}), f"{why}, so {axis} {value} is next."

    if found.encoder_loss > _TELLING_LOSS and setting.scorer != DETECTOR:
        why = f"The encoder of trial {trial.number} costs the baselines {found.encoder_loss:.3f}"
        if may_keep_columns:
            keeping = setting.changed({"scorer": DETECTOR, "qubits": "auto", "bandwidth": "auto"})
            yield keeping, f"{why}, so the scorer detector, which keeps the columns, is next."
        yield from step("qubits", True, why)
    if found.concentration < _CONCENTRATED:
        alike = found.kernel_mean > 0.5
        why = f"To trial {trial.number}, all rows look equally {'alike' if alike else 'unlike'}"
        yield from step("bandwidth", alike, why)
    elif shots and found.shots_needed and found.shots_needed > shots:
        why = f"Trial {trial.number} needs {found.shots_needed:,.0f} shots, and gets {shots:,}"
        if found.kernel_mean > 0.5:  # Its values are too close to 1 to tell apart.
            yield from step("bandwidth", True, why)
        yield from step("qubits", False, why)


def is_concentrated(trial: AgentTrial) -> bool:
    """Whether its kernel found all rows equally unlike."""
    found = trial.validation
    return found is not None and found.concentration < _CONCENTRATED and found.kernel_mean < 0.5


def beyond(setting: Setting, concentrated: Setting) -> bool:
    """More qubits or a larger bandwidth only concentrate a kernel further."""
    sizes = [(setting[axis], concentrated[axis]) for axis in ("bandwidth", "qubits")]
    return (
        (setting.encoder, setting.feature_map) == (concentrated.encoder, concentrated.feature_map)
        and setting.model_extra == concentrated.model_extra
        and all("auto" not in pair and pair[0] >= pair[1] for pair in sizes)
        and any(own != other for own, other in sizes)
    )


def _neighbour(values: list[Any], value: Any, up: bool) -> Any:
    here = _AUTO_BANDWIDTH if value == "auto" else value
    beyond_here = [
        each for each in values if each != "auto" and (each > here if up else each < here)
    ]
    return (min if up else max)(beyond_here, default=None)
