"""The result of verifying one guard."""

from typing import Any, Literal

from evensplit.result.verdict import Finding
from evensplit.structs import struct

_GRAVITY = ("skipped", "passed", "warning", "failed")


@struct
class Audit:
    name: str
    status: Literal["passed", "failed", "warning", "skipped"]
    detail: str
    column: str | None = None
    score: float | None = None
    """How many rows, groups or classes break the rule, unless `threshold` says otherwise."""
    threshold: float = 0
    source: str = "a sound split has none"

    @property
    def gravity(self) -> int:
        return _GRAVITY.index(self.status)

    def findings(self) -> list[Finding]:
        if self.status in ("passed", "skipped"):
            return []
        severity: Literal["failure", "warning"] = (
            "failure" if self.status == "failed" else "warning"
        )
        facts = (self.score, self.threshold, self.source)
        return [Finding("sound", self.column, severity, self.detail, *facts)]

    def to_json(self) -> dict[str, Any]:
        return {"name": self.name, "status": self.status, "detail": self.detail}
