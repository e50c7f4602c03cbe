"""What a user can set about a detector, checked once."""

from typing import Annotated, Any, Self

from pydantic import Field, ValidationError

from qad_core.base.errors import QadError
from qad_core.base.fields import Section
from qad_core.scorers.settings import MOST_LANDMARKS

Rate = Annotated[float, Field(gt=0, lt=1)]


class DetectorSettings(Section):
    """The parameters of `QuantumDetector`, which describes them."""

    false_alarm_rate: Rate = 0.01
    false_discovery_rate: Rate | None = None
    known_normal: bool = True
    feature_map: Any = "dense"
    reps: int | None = Field(default=None, ge=1)
    entanglement: str | None = "linear"
    max_qubits: int = Field(default=128, ge=2)
    n_landmarks: int | None = Field(default=None, ge=2, le=MOST_LANDMARKS)
    random_state: int = Field(default=0, ge=0)

    @classmethod
    def of(cls, **values: Any) -> Self:
        try:
            return cls(**values)
        except ValidationError as error:
            first = error.errors()[0]
            raise QadError(f"{first['loc'][0]}={first['input']!r}: {first['msg']}.") from None

    @property
    def rate(self) -> float:
        """The one that decides flags. No flagged row has a higher p-value."""
        return self.false_discovery_rate or self.false_alarm_rate

    def with_rates(
        self, false_alarm_rate: float | None, false_discovery_rate: float | None
    ) -> Self:
        """Return these settings with one rule for flags in place of their own, if one is given."""
        if false_alarm_rate is not None and false_discovery_rate is not None:
            raise QadError("Give a false-alarm rate or a false-discovery rate, not both.")
        if false_alarm_rate is None and false_discovery_rate is None:
            return self
        rates = {"false_discovery_rate": false_discovery_rate}
        if false_alarm_rate is not None:
            rates["false_alarm_rate"] = false_alarm_rate
        return self.of(**dict(self) | rates)
