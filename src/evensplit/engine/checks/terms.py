"""A check's options, resolved, and what it knows of earlier runs."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import field
from numbers import Real
from typing import Any, Self

from evensplit.engine.checks.discrepancy import measure_by
from evensplit.engine.table import Table
from evensplit.errors import InputError, suggestion
from evensplit.quality.limits import Limit
from evensplit.result.verdict import Verdict
from evensplit.spec.estimators import Estimator
from evensplit.spec.kernels import Kernel
from evensplit.spec.options import CheckOptions
from evensplit.structs import struct


@struct
class Baseline:
    """What "did the data change?" is asked against."""

    reference: Table | Sequence[Table] | None = None
    unseen_only: bool = False
    """Whether to compare only the rows that the reference lacks, by key or else by content."""
    since: Sequence[Table] = ()
    """Rows from before an accepted change. They count as seen, but are not compared with."""
    history: Mapping[str, Verdict] = field(default_factory=dict)
    """Earlier verdicts by run, oldest first. Those that found no change show what is usual."""
    accept: bool = False
    """Record a change as accepted. That waives neither soundness nor a limit set by hand."""
    expected: bool = False
    """Whether a missing reference means that this is the first run."""

    @property
    def tables(self) -> list[Table]:
        return [self.reference] if isinstance(self.reference, Table) else list(self.reference or ())

    @property
    def usual_distances(self) -> list[dict[str, dict[str, float]]]:
        records = [verdict.record for verdict in self.history.values()]
        return [
            record["changed"]["distances"]
            for record in records
            if record["questions"].get("changed", {}).get("status") == "passed"
            and not record["accepted"]
        ]


@struct
class Terms:
    options: CheckOptions
    kernel: Kernel
    estimator: Estimator | None
    standardize: bool
    column_limits: dict[str, float]

    @classmethod
    def of(
        cls, options: CheckOptions, columns: Collection[str], record: Mapping[str, Any] | None
    ) -> Self:
        kernel, estimator = measure_by(options.kernel, options.estimator)
        standardize = options.standardize
        if standardize is None:
            standardize = record is None or record["options"].get("standardize") is not False
        limits = _column_limits(options.column_limits, columns)
        return cls(options, kernel, estimator, standardize, limits)

    @property
    def seed(self) -> int:
        return self.options.random_state

    @property
    def max_imbalance(self) -> Limit | None:
        given = self.options.max_imbalance
        return None if given is None else Limit(float(given), "max_imbalance")

    @property
    def has_joint_limit(self) -> bool:
        return self.options.max_imbalance is not None or self.options.max_discrepancy is not None


def _column_limits(given: Any, columns: Collection[str]) -> dict[str, float]:
    if given is not None and not isinstance(given, Mapping):
        raise InputError(f"column_limits={given!r} must map columns to limits: {{'age': 0.2}}.")
    limits = {str(name): limit for name, limit in (given or {}).items()}
    for name, limit in limits.items():
        if name not in columns:
            raise InputError(
                f"column_limits names {name!r}, which is not a compared column. "
                f"{suggestion(name, columns)}"
            )
        if isinstance(limit, bool) or not isinstance(limit, Real) or not 0 <= float(limit) <= 1:
            raise InputError(
                f"column_limits gives {name!r} the limit {limit!r}. A column's distance runs "
                "from 0 to 1, so give a number in that range."
            )
    return {name: float(limit) for name, limit in limits.items()}
