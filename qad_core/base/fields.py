"""Parts that specs are made of."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Annotated, Any, Literal, TypeVar, get_args, get_origin

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, WrapValidator

from qad_core.base.errors import QadError, unknown_name

Count = Annotated[int, Field(strict=True, ge=2)]

T = TypeVar("T")
ONE_OR_MORE = BeforeValidator(
    lambda given: (
        given if isinstance(given, Iterable | None) and not isinstance(given, str) else [given]
    )
)
# One value or a list, in which a repeat counts once.
Distinct = Annotated[
    tuple[T, ...], ONE_OR_MORE, AfterValidator(lambda given: tuple(dict.fromkeys(given)))
]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class _Among:
    def __init__(self, kind: str, known: Iterable[str]) -> None:
        self.kind, self.known = kind, known

    def __call__(self, name: str) -> str:
        if name not in self.known:
            if all(part.strip() in self.known for part in name.split(",")):
                raise QadError(f"{name!r} is no single {self.kind}. A list is written [{name}].")
            raise unknown_name(self.kind, name, self.known)
        return name


def among(kind: str, known: Iterable[str]) -> AfterValidator:
    return AfterValidator(_Among(kind, known))


@dataclass(frozen=True, eq=False)
class Suggested:
    """Marks the names that a field takes, among other things."""

    known: Iterable[str]


def choices(annotation: Any) -> list[str]:
    """Return the names that a field takes, from its `Literal`, `among` and `Suggested` parts."""
    if isinstance(check := getattr(annotation, "func", annotation), _Among | Suggested):
        return list(check.known)
    if get_origin(annotation) is Literal:
        return [value for value in get_args(annotation) if isinstance(value, str)]
    return [name for part in get_args(annotation) for name in choices(part)]


def either(expected: str) -> WrapValidator:
    """Give one message for a value that fits no member of a union, in place of one each."""

    def check(value: Any, validate: Callable[[Any], Any]) -> Any:
        try:
            if not isinstance(value, bool):
                return validate(value)
        except ValueError:
            pass
        raise QadError(f"Expected {expected}, got {value!r}.")

    return WrapValidator(check)


def each_once(values: tuple | int) -> tuple | int:
    if isinstance(values, tuple) and len(set(values)) < len(values):
        raise QadError(f"Each entry may appear once, got {list(map(str, values))}.")
    return values


def _some(values: tuple) -> tuple | int:
    if not values:
        raise QadError("A comparison needs at least one.")
    return each_once(values)


# One value, or a list of at least one without repeats.
Several = Annotated[tuple[T, ...], ONE_OR_MORE, AfterValidator(_some)]
AutoOrPositive = Annotated[
    Literal["auto"] | Annotated[float, Field(gt=0)], either("auto or a positive number")
]
