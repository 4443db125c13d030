"""What a selecting method is asked, and what it answers."""

from collections.abc import Iterable, Mapping
from dataclasses import field
from typing import Any

import numpy as np

from evensplit.arrays import Floats, Ints
from evensplit.structs import struct


@struct
class Aim:
    """The distribution to match, where that is not simply the candidates."""

    points: Floats
    weights: Floats
    """Positive, and summing to 1."""


@struct
class Request:
    """Choose `n` of `points`, with 0 < n < len(points).

    Points are finite, roughly centred, C-ordered, and in an order that their content decides.
    They may repeat. A kernel's bandwidth is resolved before a method sees it.
    """

    points: Floats
    n: int
    rng: np.random.Generator
    aim: Aim | None = None
    outcome: Floats | None = None
    """For the methods that need the target; it is then not among the points' columns."""
    start: int | None = None
    """Where the row that the user named as a start is, if it is among these points."""
    surplus: tuple[Floats, Floats] | None = None
    """A few points placed already, and how far each is over-selected. A method may offset that."""


@struct
class Selection:
    rows: Ints
    """`n` distinct positions. A boundary method returns its training rows."""
    details: dict[str, Any] = field(default_factory=dict)
    """What ran. Across requests, counts add up and flags must all hold; see `merge_details`."""


class Most(int):
    """A detail that does not add up over blocks and chunks: the largest stands for them all."""


def merge_details(parts: Iterable[Mapping[str, Any]]) -> dict[str, Any]:
    merged: dict[str, Any] = {}
    for part in parts:
        for name, value in part.items():
            value = value.item() if isinstance(value, np.generic) else value
            if name not in merged:
                merged[name] = value
            elif isinstance(value, bool):
                merged[name] = merged[name] and value
            elif isinstance(value, Most | float):
                merged[name] = max(merged[name], value)
            elif isinstance(value, int):
                merged[name] += value
    return merged
