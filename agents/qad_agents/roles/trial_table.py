"""The search so far, as a model reads it. All of it is on validation rows."""

from collections.abc import Sequence

from qad_agents.records import Case
from qad_core.runs.answer_summary import AgentTrial

MOST_TRIALS = 60
_FIGURES = "roc_auc,classical_roc_auc,kernel_mean,concentration,shots_needed,encoder_loss"


def trial_table(case: Case, trials: Sequence[AgentTrial]) -> str:
    plan = case.planned
    lines = [f"Data: {plan.data}.", f"Rounds done: {case.usage.rounds} of {plan.rounds}."]
    if not trials:
        return "\n".join([*lines, "No trials yet."])
    ranked = sorted(trials, key=lambda trial: -trial.roc_auc)[:MOST_TRIALS]
    header = ",".join(["round", *dict(trials[0].setting), _FIGURES])
    return "\n".join([*lines, "Trials, best first:", header, *map(_row, ranked)])


def _row(trial: AgentTrial) -> str:
    cells = [trial.round, *(value for _, value in trial.setting)]
    if found := trial.validation:
        cells += [f"{found.quantum:.4f}", f"{found.classical:.4f}", f"{found.kernel_mean:.3f}"]
        cells += [f"{found.concentration:.2g}", f"{found.shots_needed or 0:.0f}"]
        cells += [f"{found.encoder_loss:z.2f}"]
    else:
        cells += ["failed"]  # The cause may quote the user's file.
    return ", ".join(map(str, cells))
