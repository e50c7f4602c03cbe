"""The search so far, as a model reads it. All of it is on validation rows."""

from qad_agents.records import Case, Trial

MOST_TRIALS = 60


def trial_table(case: Case) -> str:
    plan = case.planned
    lines = [f"Data: {plan.data}.", f"Rounds done: {case.usage.rounds} of {plan.rounds}."]
    if not case.trials:
        return "\n".join([*lines, "No trials yet."])
    ranked = sorted(case.trials, key=lambda trial: -trial.roc_auc)[:MOST_TRIALS]
    header = (
        "round,encoder,feature_map,qubits,bandwidth,scorer,"
        "roc_auc,classical_roc_auc,kernel_mean,concentration"
    )
    return "\n".join([*lines, "Trials, best first:", header, *map(_row, ranked)])


def _row(trial: Trial) -> str:
    cells = [trial.round, *(value for _, value in trial.setting)]
    if found := trial.validation:
        cells += [f"{found.quantum:.4f}", f"{found.classical:.4f}", f"{found.kernel_mean:.3f}"]
        cells += [f"{found.concentration:.2g}"]
    else:
        cells += ["failed"]  # The cause may quote the user's file.
    return ", ".join(map(str, cells))
