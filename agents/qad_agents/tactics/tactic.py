"""What the searches for all kinds of question share. It all rests on validation rows."""

import math
import random
from collections.abc import Sequence
from functools import cached_property
from itertools import product
from typing import Any, ClassVar, NamedTuple

from qad_agents.records import Plan, Space, axis_of
from qad_agents.rules import Result, Surrogate
from qad_agents.tactics.diagnosis import beyond, is_concentrated, remedies
from qad_core.base.errors import QadError
from qad_core.base.text import count
from qad_core.base.trees import given_keys, validated
from qad_core.evaluation.interval import FEWEST_PER_CLASS
from qad_core.evaluation.verdict import TIE_MARGIN
from qad_core.pipeline.spec import DETECTOR, MethodsSpec
from qad_core.runs.answer_summary import AgentTrial, Setting
from qad_core.runs.questions import MEASURING, N_TRAIN, SHOTS

# Beyond that width, these maps and scorers take ten times as long as the others, or far longer.
COSTLY, COSTLY_ABOVE = ("iqp", "zz", "covariant", "qae"), 8
# A measured kernel costs a device, and its simulation, the square of the training rows.
MEASURED_ROWS = 100
NOISY_QUBITS = 4, 2, 3
MOST_CANDIDATES = 5000
# Fewer trials than these say too little about the rest to end a search.
ENOUGH_NEAR_THE_TOP, ENOUGH_TO_GIVE_UP = 6, 12


class Round(NamedTuple):
    settings: list[Setting]
    why: str


class Tactic:
    """A round tunes the side or the value on which the answer turns: the `aim`.

    Each setting that it picks there is `spread` into the trials that the question needs of it.
    """

    step: ClassVar[str] = "quantum"
    """The graph's step at which the search starts."""
    tunes_the_encoder: ClassVar[bool] = False
    """Training an encoder takes longer than all the rest of a trial."""

    def __init__(self, question: Any, plan: Plan, trials: Sequence[AgentTrial]) -> None:
        self.question, self.plan, self.all_trials = question, plan, trials
        self.tried = {trial.setting for trial in trials}
        self.within: Space = {axis_of(key): own for key, own in question.within.items()}
        self.trials = [trial for trial in trials if self.is_about(trial.setting)]

    def is_about(self, setting: Setting) -> bool:
        return all(setting[axis] in own for axis, own in self.within.items())

    def aim(self) -> dict[str, Any]:
        return {}

    def spread(self, setting: Setting) -> list[Setting]:
        return [setting]

    def purpose(self) -> str:
        """Say what the next round is for."""
        raise NotImplementedError

    def settled(self) -> str:
        """Say why more trials could not change the answer, if that is so."""
        raise NotImplementedError

    def required(self, size: int, is_last: bool) -> Round | None:
        """Return the next round, if the question leaves no choice of it."""
        return None

    def figure(self, trial: AgentTrial) -> float:
        return trial.roc_auc

    def can_answer(self) -> bool:
        return any(trial.validation for trial in self.trials)

    def conditions(self) -> dict[str, list[Any]]:
        """Return the shots, noise and devices that this question's trials meet."""
        every = self.plan.space | self.question.axes()
        return {key: own for key, own in every.items() if key.startswith(MEASURING) and any(own)}

    def impossible(self, level: float) -> str:
        """Say so if no search could settle the question on this data."""
        if (n := self.plan.anomalies) is None or n >= FEWEST_PER_CLASS:
            return ""
        return f"only {n} of the anomalies can confirm, and an interval takes {FEWEST_PER_CLASS}"

    def margin(self) -> float | None:
        """Return how far the results so far are from another answer."""
        return None

    @cached_property
    def space(self) -> Space:
        space, fixed = dict(self.plan.space), self.plan.fixed
        if not self.tunes_the_encoder and "encoder" not in fixed:
            space["encoder"] = space["encoder"][:1]
        if measured := self.conditions().keys() - {"quantum.mitigation"}:
            if "scorer" not in fixed:
                space["scorer"] = [name for name in space["scorer"] if name != DETECTOR]
            if N_TRAIN not in fixed and N_TRAIN in space:
                space[N_TRAIN] = [min(MEASURED_ROWS, *space[N_TRAIN])]
            if measured - {SHOTS} and "qubits" not in fixed:
                space["qubits"] = list(
                    dict.fromkeys(min(n, max(space["qubits"])) for n in NOISY_QUBITS)
                )
        if "encoder" in self.within.keys() | self.aim().keys() and "scorer" not in fixed:
            space["scorer"] = [name for name in space["scorer"] if name != DETECTOR]
        space |= self.within | {axis: [value] for axis, value in self.aim().items()}
        own = filter(None, map(self.own_width, space["feature_map"]))
        if self.is_free("qubits"):
            space["qubits"] = list(dict.fromkeys([*space["qubits"], *own]))
        return space

    def is_free(self, axis: str) -> bool:
        return axis not in (*self.plan.fixed, *self.within, *self.aim())

    def own_width(self, feature_map: str) -> int | None:
        record = self.plan.circuits.get(feature_map)
        return record["circuit"][1] if record else None

    def allows(self, setting: Setting) -> bool:
        """Tell whether a setting is new, and all of its trials make sense."""
        trials = self.spread(setting)
        return not self.tried.issuperset(trials) and all(map(self._is_sensible, trials))

    def next_round(self, size: int) -> Round:
        """Return what the diagnostics suggest, and then what could be best."""
        n = self.n_choices(size)
        advised = {s: why for s, why in self._remedies if self.allows(s)}
        chosen = list(advised)[: (n + 1) // 2]
        why = [advised[each] for each in chosen]
        surrogate = Surrogate(self._results, self._candidates)
        more = surrogate.choose(n - len(chosen), lambda s: s not in chosen and self.allows(s))
        if more and self._results:
            why.append(f"{count(len(more), 'setting')} could be best, going by the nearest trials.")
        if more and (n_blurred := len(self._untried) - len(self._candidates)):
            why.append(f"{n_blurred:,} that would only concentrate the kernel are passed over.")
        return self.round_of([*chosen, *more], " ".join(dict.fromkeys(why)))

    def n_choices(self, size: int) -> int:
        any_one = Setting(**{axis: values[0] for axis, values in self.space.items()})
        return max(size // len(self.spread(any_one)), 1)

    def round_of(self, chosen: Sequence[Setting], why: str = "") -> Round:
        trials = dict.fromkeys(trial for setting in chosen for trial in self.spread(setting))
        return Round([t for t in trials if t not in self.tried], f"{self.purpose()} {why}".strip())

    @cached_property
    def leader(self) -> AgentTrial | None:
        """The best trial at the aim."""
        measured = (trial for trial in self._aimed if trial.validation)
        return max(measured, key=self.figure, default=None)

    @property
    def resolution(self) -> float:
        """About the half-width of the confirmation's interval: Hanley and McNeil's error."""
        best = max((trial.roc_auc for trial in self.trials), default=0.0)
        a = min(max(best, 0.5), 1.0)
        return math.sqrt(a * a * (1 - a) / (1 + a) / max(self.plan.anomalies or math.inf, 1))

    def has_remedy(self) -> bool:
        return any(self.allows(setting) for setting, _ in self._remedies)

    def no_gain(self, needed: float) -> str:
        """Say so if the aim cannot get near `needed`, or cannot get noticeably better."""
        if self.leader is None:
            return ""
        best, n = self.figure(self.leader), len(self.trials)
        hope = Surrogate(self._results, self._candidates).hope()
        if n >= ENOUGH_NEAR_THE_TOP and hope - best < max(TIE_MARGIN, self.resolution / 2):
            return f"{best:.4f} leaves less to gain than counts as a difference"
        if n >= ENOUGH_TO_GIVE_UP and hope < needed - TIE_MARGIN and not self.has_remedy():
            return f"no setting that is left promises over {hope:.3f}, and it takes {needed:.3f}"
        return ""

    @cached_property
    def _aimed(self) -> list[AgentTrial]:
        return [t for t in self.trials if all(t.setting[a] == v for a, v in self.aim().items())]

    @cached_property
    def _results(self) -> list[Result]:
        return [(trial.setting, self.figure(trial)) for trial in self.trials]

    @cached_property
    def _remedies(self) -> list[tuple[Setting, str]]:
        if self.leader is None:
            return []
        shots = min(filter(None, self.conditions().get(SHOTS, ())), default=None)
        keeps_columns = self.is_free("qubits") and DETECTOR in self.space["scorer"]
        return list(remedies(self.leader, self.space, shots, keeps_columns))

    @cached_property
    def _untried(self) -> list[Setting]:
        lists = list(self.space.values())
        if math.prod(map(len, lists)) <= MOST_CANDIDATES:
            points = list(product(*lists))
        else:
            rng = random.Random(len(self.tried))
            points = [tuple(map(rng.choice, lists)) for _ in range(MOST_CANDIDATES)]
        settings = (Setting(**dict(zip(self.space, point, strict=True))) for point in points)
        return [each for each in settings if each not in self.tried]

    @cached_property
    def _candidates(self) -> list[Setting]:
        blurred = [trial.setting for trial in self.trials if is_concentrated(trial)]
        return [each for each in self._untried if not any(beyond(each, b) for b in blurred)]

    def _is_sensible(self, setting: Setting) -> bool:
        if setting.scorer == DETECTOR and setting.encoder != self.space["encoder"][0]:
            return False  # It has an encoder of its own, so that would be the same trial.
        if self.is_free("qubits"):
            if (width := self.own_width(setting.feature_map)) and setting.qubits != "auto":
                return setting.qubits == width and self._is_valid(setting)
            wide = setting.qubits != "auto" and setting.qubits > COSTLY_ABOVE
            if wide and (setting.feature_map in COSTLY or setting.scorer in COSTLY):
                return False
        return self._is_valid(setting)

    def _is_valid(self, setting: Setting) -> bool:
        """One setting whose values do not go together would have its whole round refused."""
        tree = given_keys(self.plan.job.get("spec", {}), {}, self.plan.cell(setting))
        try:
            validated(MethodsSpec, {k: v for k, v in tree.items() if k in MethodsSpec.model_fields})
        except QadError:
            return False
        return True
