"""Holding each column's distances against their thresholds, and saying what was found."""

from collections.abc import Mapping, Sequence
from dataclasses import field
from typing import Any

import numpy as np

from evensplit.arrays import Floats, Ints, Mask
from evensplit.errors import quoted
from evensplit.quality.bins import Bins, LevelBins, NumberBins, PresenceBins
from evensplit.quality.limits import Limit, Precedent, default_limit
from evensplit.quality.measures import CLOSED_SET, Distance, shares
from evensplit.result.verdict import MEASURES
from evensplit.structs import struct


@struct
class Standard:
    """What the columns of one comparison are held to."""

    chance: str
    """What to call the bound on sampling noise."""
    judged: bool
    """Whether there are rows enough for any default threshold."""
    enforced: bool
    """Whether passing a default threshold is a failure, and not just a warning."""
    column_limits: Mapping[str, float]
    earlier: Sequence[Mapping[str, Mapping[str, float]]] = ()
    """The distances of earlier checks that passed, by column and measure."""
    untimed: bool = False

    def limit(self, name: str, measure: str, found: Distance) -> Limit | None:
        """`found` has the earlier windows first and the comparison itself last."""
        if not self.judged:
            return None
        runs = [run[name][measure] for run in self.earlier if measure in run.get(name, ())]
        precedents = [
            Precedent(found.scores[:-1].tolist(), "earlier windows, each against its own past"),
            Precedent(runs, "earlier runs"),
        ]
        noise = Limit(float(found.noise[-1]), self.chance)
        return default_limit(measure, noise, precedents, self.untimed)

    def status(self, score: float, limit: Limit | None) -> str:
        if limit is None:
            return "skipped"
        if limit.admits(score):
            return "passed"
        return "failed" if self.enforced or limit.source == "column_limits" else "warning"


@struct
class Reading:
    """One column in one comparison, by the measure that says most."""

    bins: Bins
    counts: Ints
    """The two sides × bins."""
    measure: str
    limit: Limit | None
    status: str
    scores: dict[str, float] = field(default_factory=dict)

    @classmethod
    def of(
        cls, bins: Bins, counts: Ints, found: Mapping[str, Distance], standard: Standard
    ) -> "Reading":
        scores = {measure: float(each.scores[-1]) for measure, each in found.items()}
        own = standard.column_limits.get(bins.column)
        limits = {
            measure: standard.limit(bins.name, measure, each)
            if own is None
            else Limit(own, "column_limits")
            for measure, each in found.items()
        }
        excesses = {m: scores[m] - at.value for m, at in limits.items() if at is not None}
        if max(excesses.values(), default=0) > 0:
            measure = max(excesses, key=excesses.__getitem__)
        else:
            measure = max(reversed(list(scores)[:2]), key=scores.__getitem__)
        status = standard.status(scores[measure], limits[measure])
        return cls(bins, counts, measure, limits[measure], status, scores)

    @property
    def score(self) -> float:
        return self.scores[self.measure]

    @property
    def exceeds(self) -> bool:
        return self.status in ("failed", "warning")

    @property
    def rank(self) -> tuple[bool, float, float]:
        """Ascending order puts the gravest first."""
        excess = self.score - self.limit.value if self.limit and self.exceeds else 0.0
        return self.status != "failed", -excess, -self.score

    def statement(self, names: Sequence[str]) -> str:
        """The score, the threshold and its source, and the values behind them."""
        assert self.limit is not None
        measured = f"the {MEASURES[self.measure]} is {self.score:.3g}, {self.limit}."
        return f"{measured} {self._evidence(names)}".rstrip()

    def _evidence(self, names: Sequence[str]) -> str:
        def versus(pair: Floats) -> str:
            return f"{pair[0]:.1%} of {names[0]} rows and {pair[1]:.1%} of {names[1]} rows"

        bins, parts = self.bins, shares(self.counts[:, 1:])
        gains = parts[1] - parts[0]
        if self.measure == "nulls":
            return f"It is null in {versus(shares(self.counts)[:, 0])}."
        if isinstance(bins, NumberBins) and self.measure == "spike":
            at = int(np.argmax(gains * bins.single))
            return f"It is {bins.show(bins.edges[at - 1])} in {versus(parts[:, at])}."
        if isinstance(bins, NumberBins) and len(bins.edges):
            at = int(np.argmax(np.abs(np.cumsum(gains[:-1]))))
            word = "at most" if bins.single[at] else "below"
            below = parts[:, : at + 1].sum(axis=1)
            return f"It is {word} {bins.show(bins.edges[at])} in {versus(below)}."
        if isinstance(bins, LevelBins):
            at = int(np.argmax(np.abs(gains[:-1])))
            return f"It is {bins.labels[at]!r} in {versus(parts[:, at])}. {self.turnover(names)}"
        return ""

    def turnover(self, names: Sequence[str]) -> str:
        """The categories that only one side has, if the column has a small set of them."""
        bins, (old, new) = self.bins, self.counts[:, 1:-1]
        if not isinstance(bins, LevelBins) or not old.any() or not new.any():
            return ""
        if len(bins.labels) > CLOSED_SET and self.measure not in ("unseen", "vanished"):
            return ""

        def only(side: str, chosen: Mask) -> str:
            labels = [bins.labels[at] for at in np.flatnonzero(chosen)]
            return f"Only in {side} rows: {quoted(labels)}." if labels else ""

        missed = (new == 0) & (old * new.sum() >= 5 * old.sum())
        return f"{only(names[1], (old == 0) & (new > 0))} {only(names[0], missed)}".strip()

    def to_json(self, with_chart: bool) -> dict[str, Any]:
        chart, values = None, self.counts[:, 1:]
        if with_chart and values.any() and not isinstance(self.bins, PresenceBins):
            labels, bars = self.bins.chart(values)
            totals = np.maximum(self.counts.sum(axis=1, keepdims=True), 1)
            chart = {"labels": labels, "shares": (bars / totals).round(5).tolist()}
        return {
            "name": self.bins.name,
            "kind": self.bins.kind,
            "measure": self.measure,
            "score": self.score,
            "threshold": self.limit and self.limit.value,
            "source": self.limit and self.limit.source,
            "status": self.status,
            "nulls": shares(self.counts)[:, 0].tolist(),
            "chart": chart,
        }
