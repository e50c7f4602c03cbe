"""Parts that specs are made of."""

from collections.abc import Callable, Iterable
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, WrapValidator

from qad_core.base.errors import QadError, unknown_name

Count = Annotated[int, Field(strict=True, ge=2)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


def among(kind: str, known: Iterable[str]) -> AfterValidator:
    def check(name: str) -> str:
        if name not in known:
            raise unknown_name(kind, name, known)
        return name

    return AfterValidator(check)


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
