"""The `quantum.noise` and `quantum.mitigation` sections of a spec."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from qad_core.base.errors import QadError, lookup
from qad_core.base.fields import Section, among, either

MAX_SHOTS = 10**12
MAX_SCALE = 25

EXTRAPOLATIONS = ("none", "linear", "richardson", "exponential")
DIAGONALS = ("none", "rows", "mean")
REPAIRS = ("none", "clip", "shift", "flip")

# What a single word for `quantum.mitigation` stands for.
MITIGATIONS: dict[str, dict[str, Any]] = {
    "default": {},
    "none": {"zne": "none", "diagonal": "none", "repair": "none"},
    "diagonal": {"zne": "none"},
    "bit_flips": {"bit_flips": "auto"},
} | {name: {"zne": name, "scales": (1, 3, 5), "diagonal": "none"} for name in EXTRAPOLATIONS[1:]}

Shots = Annotated[
    Annotated[int, Field(ge=1, le=MAX_SHOTS)] | None,
    either("a whole number of shots from 1 to 10¹², or null for none"),
]
Chance = Annotated[float, Field(ge=0, le=1), either("a probability from 0 to 1, such as 0.005")]
AutoOrChance = Annotated[Literal["auto"] | Chance, either("auto or a probability from 0 to 1")]


def mitigation_words(name: str) -> str:
    """Name a recipe in a sentence."""
    own = {"none": "no mitigation", "bit_flips": "bit-flip tolerance"}
    return own.get(name, f"{name} mitigation")


class NoiseSpec(Section):
    """Noise after each gate of both halves of the overlap circuit. A number sets `error`."""

    error: Chance = Field(default=0.0, description="Depolarising error p of a one-qubit gate.")
    two_qubit: AutoOrChance = Field(
        default="auto", description="Depolarising error of a CNOT or CZ; auto is 10p."
    )
    readout: AutoOrChance = Field(
        default="auto", description="Chance that a measured bit flips; auto is 2p."
    )
    damping: Chance = Field(default=0.0, description="Amplitude damping per gate and qubit.")
    dephasing: Chance = Field(default=0.0, description="Phase damping per gate and qubit.")
    idle: Chance = Field(
        default=0.0, description="Amplitude and phase damping of a qubit per gate that it waits."
    )

    @property
    def two_qubit_error(self) -> float:
        return 10 * self.error if self.two_qubit == "auto" else self.two_qubit

    @property
    def readout_error(self) -> float:
        return 2 * self.error if self.readout == "auto" else self.readout

    @property
    def rates(self) -> dict[str, float]:
        """The rates that are not 0, with `auto` worked out."""
        resolved = dict(self, two_qubit=self.two_qubit_error, readout=self.readout_error)
        return {key: rate for key, rate in resolved.items() if rate}

    @property
    def active(self) -> bool:
        return bool(self.rates)

    @model_validator(mode="before")
    @classmethod
    def _from_one_value(cls, given: Any) -> Any:
        if isinstance(given, dict | cls):
            return given
        return {} if given in (None, "none") else {"error": given}

    @model_validator(mode="after")
    def _possible(self) -> Self:
        if max(self.two_qubit_error, self.readout_error) > 1:
            raise QadError(
                f"An error of {self.error:g} is {self.error:.0%}, which puts the two-qubit error "
                "(10 times that) or the readout error (twice) above 1. Write 0.5% as 0.005, or "
                "set two_qubit and readout yourself."
            )
        return self


def _foldable(scales: tuple[int, ...]) -> tuple[int, ...]:
    odd = all(scale % 2 and 1 <= scale <= MAX_SCALE for scale in scales)
    if not odd or len(set(scales)) < max(len(scales), 2):
        raise QadError(
            f"Folding gives odd scales. Expected two or more different ones up to {MAX_SCALE}, "
            f"such as [1, 3, 5], got {list(scales)}."
        )
    return tuple(sorted(scales))


class MitigationSpec(Section):
    """Applied in this order, and only to a kernel with shots or noise. A word names a recipe."""

    bit_flips: Annotated[
        Literal["auto"] | Annotated[int, Field(strict=True, ge=0)],
        either("auto or a whole number of bits, such as 3"),
    ] = Field(
        default=0,
        description="Count a shot with at most this many ones as a match; auto is the fewest at "
        "which training rows match themselves in half of their shots.",
    )
    zne: Annotated[str, among("extrapolation", ("auto", *EXTRAPOLATIONS))] = Field(
        default="auto",
        description="Zero-noise extrapolation by gate folding; auto is "
        "exponential, or none for a projected kernel and with bit_flips.",
    )
    scales: Annotated[
        tuple[int, ...],
        either("a list of odd numbers, such as [1, 3, 5]"),
        AfterValidator(_foldable),
    ] = Field(default=(1, 3), description="The noise scales of zne, which share the shots.")
    diagonal: Annotated[str, among("diagonal correction", DIAGONALS)] = Field(
        default="rows",
        description="Correct by each row's measured k(x, x), or by their mean, which is the "
        "default with bit_flips.",
    )
    repair: Annotated[str, among("repair", REPAIRS)] = Field(
        default="clip", description="What becomes of negative eigenvalues."
    )

    @property
    def extrapolation(self) -> str:
        if self.zne != "auto":
            return self.zne
        return "none" if self.bit_flips else "exponential"

    @property
    def measured_scales(self) -> tuple[int, ...]:
        return (1,) if self.extrapolation == "none" else self.scales

    def for_shots_alone(self) -> Self:
        """Without noise there is nothing to extrapolate or correct, and no shot is spent on it."""
        return self.model_copy(update={"bit_flips": 0, "zne": "none", "diagonal": "none"})

    def for_expectations(self) -> Self:
        """A projected kernel has a diagonal of 1 and no negative eigenvalue, whatever was read.

        Its γ undoes a common shrinkage, so extrapolating mostly adds shot noise.
        """
        zne = "none" if self.zne == "auto" else self.zne
        return self.model_copy(
            update={"bit_flips": 0, "zne": zne, "diagonal": "none", "repair": "none"}
        )

    @property
    def label(self) -> str:
        """The word for this recipe, or else its settings."""
        named = (word for word in MITIGATIONS if self == self.model_validate(word))
        return next(named, " ".join(f"{key}={value}" for key, value in self))

    def circuit_shots(self, shots: int | None) -> int | None:
        """Share a kernel value's shots evenly among its circuits."""
        if shots is not None and shots < len(self.measured_scales):
            raise QadError(
                f"quantum.shots={shots} cannot be shared among {len(self.scales)} noise scales."
            )
        return shots and shots // len(self.measured_scales)

    def check_tolerance(self, n_qubits: int) -> None:
        if self.bit_flips != "auto" and self.bit_flips >= n_qubits:
            raise QadError(
                f"quantum.mitigation.bit_flips={self.bit_flips} makes every shot of {n_qubits} "
                f"qubits a match. Set it to auto, or to at most {n_qubits - 1}."
            )

    @model_validator(mode="before")
    @classmethod
    def _from_one_word(cls, given: Any) -> Any:
        if isinstance(given, cls):
            return given
        if not isinstance(given, dict):
            words = {"None": "none", "False": "none", "True": "default"}  # YAML's null, off and on
            given = lookup(MITIGATIONS, words.get(str(given), str(given)), "mitigation")
        # Under a tolerance, a row's own k(x, x) falls with its distance from the others as much as
        # its other values do. Dividing by it would take the signal out.
        return {"diagonal": "mean"} | given if given.get("bit_flips") else given
