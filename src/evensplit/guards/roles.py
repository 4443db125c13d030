"""Which column plays which part."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any, Self

from evensplit.encoding.encoder import IDENTIFIER, exclusion
from evensplit.encoding.profile import Profile
from evensplit.errors import InputError
from evensplit.structs import struct

SINGLE = ("target", "time", "label_time", "weights")
SEVERAL = ("stratify", "groups", "key", "ignore", "drop")


def array_column(role: str, at: int = 0) -> str:
    """The column that holds a role given as an array."""
    return f"<{role}>" if not at else f"<{role} {at + 1}>"


@struct
class Roles:
    target: str | None = None
    time: str | None = None
    label_time: str | None = None
    weights: str | None = None
    stratify: tuple[str, ...] = ()
    groups: tuple[str, ...] = ()
    key: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    drop: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for role in ("target", "time", "stratify", "groups", "key"):
            for name in set(self.named(role)) & set(self.drop):
                raise InputError(
                    f"Column {name!r} is both {role} and in drop, so the result could not be "
                    "checked against it. Take it out of drop."
                )

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        return cls(**{role: tuple(v) if role in SEVERAL else v for role, v in stored.items()})  # type: ignore[arg-type]

    def to_json(self) -> dict[str, Any]:
        return {r: list(v) if r in SEVERAL else v for r, v in asdict(self).items() if v}

    def named(self, *roles: str) -> list[str]:
        """The columns that play any of `roles`."""
        values = [getattr(self, role) for role in roles]
        names = [name for v in values for name in (v if isinstance(v, tuple) else [v]) if name]
        return list(dict.fromkeys(names))

    def set_aside(self) -> dict[str, str]:
        """The columns whose role keeps them out of comparisons, each with that role."""
        roles = ("label_time", "weights", "groups", "key", "ignore", "drop")
        return {name: role for role in roles for name in self.named(role)}

    def to_survey(self, columns: Sequence[str]) -> list[str]:
        idle = {*self.ignore, *self.drop} - {*self.named(*SINGLE, "stratify", "groups", "key")}
        return [name for name in columns if name not in idle]

    def compared(self, columns: Sequence[str]) -> list[str]:
        aside = self.set_aside()
        return [name for name in columns if name not in aside]

    def content(self, profiles: Mapping[str, Profile]) -> list[str]:
        """The columns in which two rows must agree to be duplicates."""
        compared = set(self.compared(list(profiles)))
        return [
            name
            for name, profile in profiles.items()
            if name == self.time or (name in compared and exclusion(profile) != IDENTIFIER)
        ]
