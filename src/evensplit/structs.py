"""Internal values that are never changed or compared."""

from dataclasses import dataclass, field
from typing import TypeVar, dataclass_transform

Struct = TypeVar("Struct")


@dataclass_transform(eq_default=False, frozen_default=True, field_specifiers=(field,))
def struct(cls: type[Struct]) -> type[Struct]:
    """A dataclass that is equal only to itself, and that mypy alone keeps frozen.

    A frozen dataclass compiles six methods at import, and this one.
    """
    return dataclass(cls, eq=False, repr=False)
