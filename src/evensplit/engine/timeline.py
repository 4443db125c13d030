"""Exact order statistics of times that stay on the workers."""

from collections.abc import Sequence
from functools import partial
from typing import Any, Self

import numpy as np

from evensplit.arrays import Array, Ints
from evensplit.engine.runner import Handle, Runner
from evensplit.structs import struct

_PROBES = 2048


@struct
class Timeline:
    runner: Runner
    parts: list[Handle]
    """Each partition's ticks, sorted."""

    @classmethod
    def of(cls, runner: Runner, ticks: Sequence[Handle]) -> Self:
        return cls(runner, runner.keep(runner.map(_sorted, ticks), "Ordering times"))

    def _ask(self, question: Any) -> list[Any]:
        return self.runner.compute(self.runner.map(question, self.parts))

    def __len__(self) -> int:
        return sum(self._ask(len))

    def count_before(self, ticks: Any, or_at: bool = False) -> Ints:
        counts: Ints = np.sum(self._ask(partial(_count_before, ticks, or_at)), axis=0)
        return counts

    def tick_at(self, ranks: Any) -> Array:
        """The ticks at these places, from 0, in the order of the whole table.

        Each round takes evenly spaced ticks from the range that holds a rank, and counts up to
        them, which narrows that range about a thousandfold.
        """
        ranks = np.asarray(ranks)
        probes = np.unique(np.concatenate(self._ask(partial(_spaced, None))))
        while True:
            upto, before = self.count_before(probes, or_at=True), self.count_before(probes)
            at = np.searchsorted(upto, ranks, "right")
            missed = at[before[at] > ranks]
            if not len(missed):
                return probes[at]  # type: ignore[no-any-return]
            ranges = [(probes[each - 1], probes[each]) for each in np.unique(missed)]
            finer = self._ask(partial(_spaced, ranges))
            probes = np.unique(np.concatenate([probes[at], probes[np.maximum(at - 1, 0)], *finer]))


def _sorted(ticks: Array) -> Array:
    return np.sort(ticks)


def _count_before(probes: Any, or_at: bool, ticks: Array) -> Ints:
    return np.searchsorted(ticks, probes, "right" if or_at else "left")  # type: ignore[no-any-return]


def _spaced(ranges: list[tuple[Any, Any]] | None, ticks: Array) -> Array:
    """Some of the ticks in each range, its first and last among them."""
    inside = [ticks] if ranges is None else [ticks[slice(*ticks.searchsorted(r))] for r in ranges]
    limit = max(_PROBES // len(inside), 16)
    return np.concatenate(
        [part for each in inside for part in (each[:: len(each) // limit + 1], each[-1:])]
    )
