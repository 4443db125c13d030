"""Put units on sides so that counts meet their quotas, and trade them so that sums agree."""

from typing import Any

import numpy as np

from evensplit.arrays import Array, Floats, Ints, Mask
from evensplit.encoding.hashing import mix
from evensplit.jit import compiled, vectorised
from evensplit.structs import struct
from evensplit.units import Units

STRICT = 1e30
"""A price for wrong counts that no gain in the sums outweighs."""
FEW_UNITS = 200
_RESTARTS = 30
_EXACT = 1e-9


@struct
class Sums:
    """Vectors whose sum should vanish on each side."""

    vectors: Floats
    """One for each unit, as float32."""
    errors: Floats
    """Each side's present sum, units that cannot move included. Trades keep it up to date."""
    stakes: Floats
    """How much each side's sum matters."""


@struct
class Rules:
    trials: int
    price: float
    """Of the count cost, against the squared sums."""
    prices: Floats
    """See `count_prices`."""
    least_gain: float = 0.0
    settling: bool = False
    """Keep only trades that mend the counts, and stop when they are exact."""


def draw(units: Units, quotas: Ints, rng: np.random.Generator, vacant: Mask) -> Ints:
    """A side for each unit, by chance, as near to class × side `quotas` as the units allow.

    A `vacant` side gets a unit even if that is far more than its quota.
    """
    best: Ints = np.empty(0, np.int64)
    least = np.inf
    for _ in range(_RESTARTS if len(units) <= FEW_UNITS else 1):
        order = rng.permutation(len(units))
        if not units.are_rows:
            order = order[np.argsort(-units.sizes[order], kind="stable")]
        room, sides = quotas.astype(np.int64), np.empty(len(order), np.int64)
        _fill(order, units.bounds, units.classes, units.counts, room, rng.random(len(order)), sides)
        if units.are_rows:
            return sides
        _leave_none_empty(units, sides, vacant)
        if (cost := settle(units, sides, quotas, rng)) < least - _EXACT:
            best, least = sides, cost
        if least < _EXACT:
            break
    return best


@compiled
def _fill(
    order: Ints, bounds: Ints, classes: Ints, counts: Ints, room: Ints, luck: Floats, sides: Ints
) -> None:
    """Each unit draws among the sides where it fits, in proportion to their room for its class."""
    for turn in range(len(order)):
        unit = order[turn]
        main, needed = classes[bounds[unit]], counts[bounds[unit]]
        total, side = 0, 0
        for each in range(room.shape[1]):
            total += room[main, each] if room[main, each] >= needed else 0
            side = each if room[main, each] > room[main, side] else side
        ticket = luck[turn] * total
        for each in range(room.shape[1]):
            if room[main, each] >= needed and ticket >= 0:
                ticket -= room[main, each]
                side = each
        sides[unit] = side
        for entry in range(bounds[unit], bounds[unit + 1]):
            room[classes[entry], side] -= counts[entry]


def _leave_none_empty(units: Units, sides: Ints, vacant: Mask) -> None:
    held = np.bincount(sides, minlength=len(vacant))
    for side in np.flatnonzero((held == 0) & vacant):
        spare = np.flatnonzero(held[sides] > vacant[sides])
        if len(spare):
            unit = spare[np.argmin(units.sizes[spare])]
            held[sides[unit]] -= 1
            sides[unit] = side


def count_prices(quotas: Array) -> Floats:
    """The price of a squared row of error in each class and, last, in a side's size.

    A row counts for more in a rarer class. The size counts as much as all classes together would
    if they were of one size.
    """
    rows = np.maximum(quotas.sum(axis=1), 1.0)
    return np.append(rows.sum() / rows / len(rows), 1.0)


def settle(
    units: Units,
    sides: Ints,
    quotas: Array,
    rng: np.random.Generator,
    sums: Sums | None = None,
    prices: Floats | None = None,
) -> float:
    """Bring counts as near their quotas as trades can, at least harm to `sums`; give the cost."""
    trials = min(200 * len(units) + 1000, 200_000)
    cost, prices = 0.0, count_prices(quotas) if prices is None else prices
    for price in (1.0, 10.0, 1e2, 1e3, STRICT) if sums is not None else (STRICT,):
        cost = trade(units, sides, quotas, rng, sums, Rules(trials, price, prices, settling=True))
        if cost < _EXACT:
            break
    return cost


def trade(
    units: Units,
    sides: Ints,
    quotas: Array,
    rng: np.random.Generator,
    sums: Sums | None,
    rules: Rules,
) -> float:
    """Try swaps and moves at random, and keep those that lower ‖sums‖² + price × count cost.

    `sides` changes in place; the count cost is returned.
    """
    gaps = units.tally(sides, quotas.shape) - quotas.astype(np.float64)
    gaps = np.vstack([gaps, gaps.sum(axis=0)])
    cost = float(rules.prices @ (gaps**2).sum(axis=1))
    if not len(units) or (rules.settling and cost < _EXACT):
        return cost
    if sums is None:
        none = np.empty((len(units), 0), np.float32)
        sums = Sums(none, np.empty((quotas.shape[1], 0), np.float32), np.ones(quotas.shape[1]))
    # Units of one class and size are neighbours here, and swap without changing the counts.
    kinds = units.main_class * (int(units.sizes.max()) + 1) + units.sizes
    order = np.argsort(kinds, kind="stable")
    first, last = (np.searchsorted(kinds[order], kinds[order], end) for end in ("left", "right"))
    held = np.bincount(sides, minlength=quotas.shape[1])
    like_for_like = units.are_rows and cost < _EXACT
    return _trade(
        (order, first, last),
        (units.bounds, units.classes, units.counts),
        (sums.vectors, sums.errors, sums.stakes),
        (sides, held, gaps, rules.prices),
        (rules.trials, rules.price, float(rules.least_gain), cost, rules.settling, like_for_like),
        np.uint64(rng.integers(2**63)),
    )


@compiled
def _shift(
    unit: int, source: int, goal: int, tallies: tuple[Any, ...], gaps: Floats, prices: Floats
) -> float:
    """Move a unit's counts, and give the change in their cost."""
    bounds, classes, counts = tallies
    change, size = 0.0, 0
    for entry in range(bounds[unit], bounds[unit + 1] + 1):
        last = entry == bounds[unit + 1]
        row, count = (len(gaps) - 1, size) if last else (classes[entry], counts[entry])
        change += 2 * prices[row] * count * (gaps[row, goal] - gaps[row, source] + count)
        gaps[row, source] -= count
        gaps[row, goal] += count
        size += count
    return change


@vectorised
def _sum_change(a: int, b: int, source: int, goal: int, sums: tuple[Any, ...]) -> float:
    """The change in Σ stake·‖sum‖² if `a` goes from `source` to `goal` and `b`, if any, returns."""
    vectors, errors, stakes = sums
    back = np.float32(b >= 0)
    square = at_source = at_goal = np.float32(0)
    for k in range(vectors.shape[1]):
        step = vectors[a, k] - back * vectors[max(b, 0), k]
        square += step * step
        at_source += step * errors[source, k]
        at_goal += step * errors[goal, k]
    return float(stakes[source] * (square - 2 * at_source) + stakes[goal] * (square + 2 * at_goal))


@compiled
def _trade(
    kinds: tuple[Any, ...],
    tallies: tuple[Any, ...],
    sums: tuple[Any, ...],
    state: tuple[Any, ...],
    rules: tuple[Any, ...],
    seed: np.uint64,
) -> float:
    order, first, last = kinds
    vectors, errors, _ = sums
    sides, held, gaps, prices = state
    trials, price, least_gain, cost, settling, like_for_like = rules
    for trial in range(trials):
        bits = mix(seed + np.uint64(trial))
        luck, style = (bits >> np.uint64(11)) / 2.0**53, np.int64(bits & np.uint64(7))
        at = trial % len(order)
        if like_for_like or (style < 3 and not settling):
            other = first[at] + int(luck * (last[at] - first[at]))
        else:  # A unit of similar size, more often near than far.
            other = (at + (2 * (style & 1) - 1) * int(len(order) ** luck)) % len(order)
        a, b = order[at], order[other]
        source, goal = sides[a], sides[b]
        if not like_for_like and style == 7 and held[source] > 1:
            b, goal = -1, sides[order[int(luck * len(order))]]
        if source == goal:
            continue
        change = 0.0
        if not like_for_like:
            change = _shift(a, source, goal, tallies, gaps, prices)
            change += _shift(b, goal, source, tallies, gaps, prices) if b >= 0 else 0.0
            change = 0.0 if abs(change) < _EXACT else change
        hopeless = change >= 0 if settling else change > 0 and price >= STRICT
        if not hopeless and price * change + _sum_change(a, b, source, goal, sums) < -least_gain:
            for k in range(vectors.shape[1]):
                step = vectors[a, k] - (vectors[b, k] if b >= 0 else np.float32(0))
                errors[source, k] -= step
                errors[goal, k] += step
            sides[a] = goal
            if b >= 0:
                sides[b] = source
            else:
                held[source] -= 1
                held[goal] += 1
            cost += change
            if settling and cost < _EXACT:
                break
        elif not like_for_like:
            _shift(a, goal, source, tallies, gaps, prices)
            if b >= 0:
                _shift(b, source, goal, tallies, gaps, prices)
    return cost  # type: ignore[no-any-return]
