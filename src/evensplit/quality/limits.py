"""Where a threshold comes from, and whether a score is within it."""

from collections.abc import Sequence

from evensplit.structs import struct

MARGIN = 1.5
"""A change must exceed the largest earlier one by this factor."""
FALSE_ALARMS = 5e-4
"""How often chance may fail the columns, and again how often the joint test."""
MIN_ROWS = 20
"""With fewer rows on a side, no default threshold applies."""
HAND_SET = ("max_imbalance", "max_discrepancy", "column_limits")
_FLOORS = {
    "unseen": 0.005,
    "vanished": 0.005,
    "renamed": 0.0005,
    "spike": 0.1,
    "dependence": 0.1,
    "calendar": 0.25,
}
_FLOOR = 0.05


@struct
class Limit:
    value: float
    source: str

    def admits(self, score: float | None) -> bool:
        """A NaN is never admitted."""
        return score is not None and score <= self.value

    def __str__(self) -> str:
        if self.source in HAND_SET:
            return f"above the threshold of {self.value:g} set by {self.source}"
        return f"above the threshold of {self.value:.3g} ({self.source})"


@struct
class Precedent:
    """Scores that were found in order."""

    scores: Sequence[float]
    what: str


def default_limit(
    measure: str, noise: Limit, precedents: Sequence[Precedent], untimed: bool = False
) -> Limit:
    """The highest of a floor, what chance explains, and a margin above what was seen before.

    `untimed` doubles a single column's floor: rows from another time always differ a little, and
    without a clock nothing shows by how much.
    """
    floor = _FLOORS.get(measure, _FLOOR) * (2 if untimed and measure != "dependence" else 1)
    limits = [Limit(floor, "the floor below which a difference does not count"), noise]
    room = max(floor, noise.value / 2)  # A few quiet precedents must not make a hair trigger.
    for each in precedents:
        if any(each.scores):
            source = (
                f"{MARGIN:g} times the largest value in {len(each.scores)} {each.what}, "
                f"plus {room:.2g}"
            )
            limits.append(Limit(MARGIN * float(max(each.scores)) + room, source))
    return max(limits, key=lambda limit: limit.value)
