"""What one reading says: the model's outputs, and the state against a client's own baseline."""

from collections import deque
from dataclasses import dataclass, field
from statistics import fmean
from typing import Annotated, Any

import numpy as np
from pydantic import Field
from scipy.special import entr, expit

from qad_core.base.errors import QadError
from qad_core.base.fields import Section
from qad_core.studies.eeg.bundle import BANDS, EegBundle, with_focus_ratio

CALIBRATION_READINGS = 15
KEPT_RECORDS = 20_000  # nearly three hours of readings
DISTRACTED_RATIO = 2.0
BAND_KEYS = tuple(band.lower() for band in BANDS)

_READINGS_PER_TIP = 20  # ten seconds, so that a tip can be read
_ADVICE = {
    "Focused & Clear": (
        "Carry on at this pace.",
        "A good moment for the harder part.",
        "Sum up what you have learnt in one sentence.",
    ),
    "Focused & Confused": (
        "Go back to the last step that made sense.",
        "Work through an example.",
        "Write down the question that is in your way.",
    ),
    "Distracted & Clear": (
        "Put away whatever else is open.",
        "Set one goal for the next five minutes.",
        "Take notes as you watch.",
    ),
    "Distracted & Confused": (
        "Take a short break.",
        "Start this part again, more slowly.",
        "Try another explanation of the same idea.",
    ),
}

Power = Annotated[float, Field(strict=True, ge=0, le=1e100)]


class BandPowers(Section):
    """Eight band powers, in the units of the training data."""

    delta: Power
    theta: Power
    alpha1: Power
    alpha2: Power
    beta1: Power
    beta2: Power
    gamma1: Power
    gamma2: Power
    sensitivity: float = Field(
        0.15,
        strict=True,
        ge=0,
        le=1,
        description="The margin over the baseline: more is fewer alerts.",
    )
    subject: str = Field("", max_length=100, description="Only for the log and the export.")
    video: str = Field("", max_length=100, description="Likewise.")


@dataclass
class Client:
    """All that is remembered of one caller. Its size is bounded."""

    calibration: list[float] = field(default_factory=list)
    records: deque[dict[str, Any]] = field(default_factory=lambda: deque(maxlen=KEPT_RECORDS))
    readings: int = 0
    focused: int = 0
    interventions: int = 0

    @property
    def baseline(self) -> float | None:
        return fmean(self.calibration) if len(self.calibration) == CALIBRATION_READINGS else None


def analyse(bundle: EegBundle, reading: BandPowers, client: Client) -> dict[str, Any]:
    """Answer a reading and count it for the client. A refused reading changes nothing."""
    bands = np.array([getattr(reading, key) for key in BAND_KEYS])
    features = with_focus_ratio(bands[None])
    if not np.isfinite(ratio := float(features[0, -1])):
        raise QadError("beta1 + beta2 must be above zero, since the focus ratio divides by it.")
    model = bundle.model
    angles = model.angles(features)
    encoded = model.simulator.encode(angles)
    pauli_z = model.simulator.expectations(model.weights, encoded)[0].tolist()
    p = float(expit(model.simulator.logits(model.parameters, encoded).item()))
    research = {
        "hilbert": dict(zip("xyz", pauli_z, strict=False)),
        "pauli_z": pauli_z,
        "svm_score": bundle.svm.scores(angles).item(),
    }

    baseline = client.baseline
    threshold = 0.5 if baseline is None else baseline + reading.sensitivity
    distracted, confused = ratio > DISTRACTED_RATIO, p > threshold
    state = f"{'Distracted' if distracted else 'Focused'} & {'Confused' if confused else 'Clear'}"
    advice = _ADVICE[state][client.readings // _READINGS_PER_TIP % len(_ADVICE[state])]
    if baseline is None:
        client.calibration.append(p)
    client.readings += 1
    client.focused += not distracted
    client.interventions += distracted or confused
    record = {"reading": client.readings, "focus_ratio": ratio, "lapse_prob": p, "state": state}
    rule = {"baseline": baseline, "threshold": threshold}
    client.records.append(record | research | rule | reading.model_dump())

    merged = np.add.reduceat(bands, [0, 1, 2, 4, 6])  # delta, theta, alpha, beta, gamma
    shares = (100 * merged[1:4] / merged[1:4].sum()).tolist()
    outside = (bands < bundle.band_range[0]) | (bands > bundle.band_range[1])
    metrics = {
        "focus_ratio": ratio,
        "lapse_probability": p,
        "confidence": 2 * abs(p - 0.5),
        "entropy": float(entr(merged / merged.sum()).sum() / np.log(2)),
        "band_power": dict(zip(("theta", "alpha", "beta"), shares, strict=True)),
        "is_calibrating": baseline is None,
        "baseline_value": baseline,
        "threshold": threshold,
        "readings": client.readings,
        "focused_readings": client.focused,
        "interventions": client.interventions,
        "outside_training_range": np.compress(outside, BAND_KEYS).tolist(),
        "research": research,
    }
    summary = {"theta_beta_ratio": ratio, "confusion_prob": p}
    return {"metrics": metrics, "analysis": {"state": state, "advice": advice, "metrics": summary}}
