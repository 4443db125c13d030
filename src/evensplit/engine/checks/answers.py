"""What a comparison found, and its part of the record."""

from collections.abc import Sequence
from dataclasses import field
from math import isfinite
from typing import Any

from evensplit.engine.checks.terms import Terms
from evensplit.quality.limits import MIN_ROWS, Limit
from evensplit.quality.readings import Reading
from evensplit.quality.score import Score
from evensplit.result.verdict import Finding, Question, Severity
from evensplit.structs import struct

_LISTED_COLUMNS, _CHARTS, _LISTED_PAIRS = 200, 24, 5


@struct
class Doubt:
    """Why a question has no answer."""

    reason: str
    why: str


@struct
class Comparison:
    names: tuple[str, str]
    rows: tuple[int, int]
    score: Score
    label: str = "test"
    fold: int | None = None
    limit: Limit | None = None
    """For the imbalance."""
    readings: Sequence[Reading] = ()
    """The gravest first."""
    pairs: Sequence[dict[str, Any]] = ()
    windows: int = 0
    findings: Sequence[Finding] = ()
    doubt: Doubt | None = None
    sampled: int | None = None
    """The rows of the sample behind bins and thresholds, unless it held them all."""

    @property
    def gravity(self) -> tuple[bool, float]:
        failed = any(finding.severity == "failure" for finding in self.findings)
        return failed, self.score.imbalance

    def to_json(self, among: Sequence["Comparison"], automatic: bool) -> dict[str, Any]:
        listed = self.readings[:_LISTED_COLUMNS]
        return {
            "names": list(self.names),
            "rows": list(self.rows),
            "fold": self.fold,
            "windows": self.windows,
            "joint": headline(self.score)
            | {
                "standard_error": finite(self.score.standard_error),
                "threshold": self.limit and self.limit.value,
                "source": self.limit and self.limit.source,
                "kernel": self.score.kernel.to_json(),
                "estimator": self.score.estimator.to_json(),
                "automatic": automatic,
            },
            "scores": [{"name": each.label} | headline(each.score) for each in among],
            "columns": [each.to_json(at < _CHARTS) for at, each in enumerate(listed)],
            "column_count": len(self.readings),
            "pairs": list(self.pairs[:_LISTED_PAIRS]),
            "distances": {
                each.bins.name: {measure: round(score, 5) for measure, score in each.scores.items()}
                for each in self.readings
            },
            "sampled": {} if self.sampled is None else {"bins and thresholds": self.sampled},
        }


@struct
class Answer:
    comparisons: Sequence[Comparison] = ()
    findings: Sequence[Finding] = ()
    """Those that belong to no comparison."""
    doubt: Doubt | None = None
    picture: dict[str, Any] | None = None
    excluded: dict[str, str] = field(default_factory=dict)


def finite(value: float | None) -> float | None:
    return value if value is not None and isfinite(value) else None


def headline(score: Score | None) -> dict[str, float | None]:
    names = ("discrepancy", "imbalance")
    return {name: finite(getattr(score, name)) if score else None for name in names}


def hand_set_findings(
    question: Question, what: str, score: Score | None, terms: Terms, hint: str = ""
) -> list[Finding]:
    """A limit that was given always holds, and a missing score does not meet it."""
    findings = []
    for name, value in headline(score).items():
        given = getattr(terms.options, f"max_{name}")
        if given is not None and not (limit := Limit(float(given), f"max_{name}")).admits(value):
            if value is None:
                text = f"The {name} of {what} could not be computed, so {limit.source} is not met."
            else:
                text = f"The {name} of {what} is {value:.4g}, {limit}. {hint}".rstrip()
            remedy = "Cut again with a closer method" if question == "alike" else "Mend the rows"
            message = f"{text} {remedy}, or raise {limit.source}."
            findings.append(finding(question, None, "failure", message, value, limit))
    return findings


def finding(
    question: Question,
    column: str | None,
    severity: Severity,
    message: str,
    score: float | None,
    limit: Limit,
) -> Finding:
    return Finding(question, column, severity, message, finite(score), limit.value, limit.source)


def column_findings(
    question: Question, readings: Sequence[Reading], names: Sequence[str], verb: str, remedy: str
) -> list[Finding]:
    return [
        finding(
            question,
            each.bins.column,
            "failure" if each.status == "failed" else "warning",
            f"Column {each.bins.name!r} {verb}: {each.statement(names)} {remedy}",
            each.score,
            each.limit,
        )
        for each in readings
        if each.exceeds and each.limit is not None
    ]


def widest_gap(readings: Sequence[Reading]) -> str:
    """A pointer for a finding about whole rows."""
    if not readings:
        return ""
    top = max(readings, key=lambda each: each.score)
    return f"The column that differs most is {top.bins.name!r}, by {top.score:.3g}."


def too_few_rows(names: Sequence[str], sizes: Sequence[int], least: int = MIN_ROWS) -> Doubt:
    counts = f"{sizes[1]:,} {names[1]} rows against {sizes[0]:,} {names[0]} rows"
    return Doubt("few_rows", f"{counts} are too few to judge; each side needs {least}.")
