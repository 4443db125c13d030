"""What was asked, and what the first pass over the table showed."""

from dataclasses import field
from typing import Any

from evensplit.encoding.profile import Profile
from evensplit.engine.assignment import KeptAssignment
from evensplit.engine.runner import Runner
from evensplit.engine.survey import Survey
from evensplit.engine.table import Table
from evensplit.guards.roles import Roles
from evensplit.spec.methods import Method
from evensplit.spec.options import CutOptions, FoldOptions
from evensplit.structs import struct


@struct
class Earlier:
    record: dict[str, Any]
    assignment: KeptAssignment


@struct
class Reference:
    table: Table
    weights: str | None


@struct
class Ask:
    table: Table
    roles: Roles
    options: CutOptions
    method: Method | None
    """None for a cut by time."""
    count: Any = None
    """For a selection: how many rows."""
    previous: Earlier | None = None
    reference: Reference | None = None

    @property
    def n_splits(self) -> int | None:
        return self.options.n_splits if isinstance(self.options, FoldOptions) else None

    @property
    def kind(self) -> str:
        return "folds" if self.n_splits else "split" if self.count is None else "selection"

    @property
    def aimed(self) -> bool:
        return self.reference is not None or self.roles.weights is not None


@struct
class Job:
    runner: Runner
    ask: Ask
    survey: Survey
    guards: dict[str, Any] = field(default_factory=dict)
    """What each guard did, for the record."""
    warnings: list[str] = field(default_factory=list)

    @property
    def rows(self) -> int:
        return self.survey.rows

    @property
    def profiles(self) -> dict[str, Profile]:
        return self.survey.profiles
