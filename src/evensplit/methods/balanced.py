"""The default method: sides that agree on smooth features and on pilot models' losses.

The rows are dealt to parts of one size, and a side is some of those parts. Trading between equal
parts favours none, so every row has the same chance of being tested. (Trading between a small
and a large side would keep unusual rows out of the small one, and flatter the model.) Features
are far fewer than test rows, so no test row gets a training twin.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from evensplit.arrays import Floats, Ints
from evensplit.methods.chunk import Chunk
from evensplit.methods.dealing import STRICT, Rules, Sums, count_prices, settle, trade
from evensplit.methods.features import Market
from evensplit.methods.landmarks import Landmarks
from evensplit.methods.pilots import PILOTS, Pilots
from evensplit.methods.request import Most

_MOST_PARTS = 20
_EVEN_ENOUGH = 1.08
_FEWEST_FEATURES, _MOST_FEATURES = 8, 448
_TEST_ROWS_PER_FEATURE = 6
_LOSS_SHARE = 0.7
_LARGE_LOSS_SHARE = 0.3
"""Many rows cancel the losses all but exactly, even at a low weight."""
_REFIT_LOSS_SHARE = 0.9
_REFIT_GAINS = (0.1, 0.05, 0.02)
"""After a refit, a trade must remove such a share of the error, so that the fits stay valid."""
_LEAST_REFIT_GAIN = 3.0
"""In rows' variances. A trade also changes its neighbours' losses, by about this much."""
_REFITS = 6
_DRAWS = 10
"""Of folds by chance, for the usual mean loss."""


def improve(chunk: Chunk, sides: Ints, first_trains: bool) -> dict[str, Any]:
    """Improve the free units' random `sides` in place."""
    dealer = _Dealer(chunk, sides)
    details: dict[str, Any] = {"features": Most(dealer.smooth.shape[1])}
    if (pilots := Pilots.of(chunk)) is None:
        sums = dealer.deal(dealer.smooth)
    else:
        details["pilots"] = PILOTS
        share = _LOSS_SHARE if pilots.lesson.is_whole else _LARGE_LOSS_SHARE
        sums = dealer.deal(dealer.with_losses(pilots.typical_losses(), share))
        if pilots.lesson.is_whole and dealer.makes_folds:
            sums = _refit(dealer, pilots, first_trains)
    dealer.write_sides(sides, sums)
    return details


def _refit(dealer: "_Dealer", pilots: Pilots, first_trains: bool) -> Sums:
    """A row's loss also depends on which of its neighbours train, which only a refit shows.

    So does the mean loss: folds can all be lucky together, and well-matched ones are. The scoring
    sides of a split therefore aim at the mean that folds drawn by chance have.
    """
    usual = None
    if first_trains:
        usual = pilots.mean_losses([dealer.folds_by_chance() for _ in range(_DRAWS)])
    for _ in range(_REFITS):
        losses = pilots.losses_in(dealer.folds(), usual)
        sums = dealer.deal(dealer.with_losses(losses, _REFIT_LOSS_SHARE), _REFIT_GAINS)
    return sums


class _Dealer:
    def __init__(self, chunk: Chunk, sides: Ints) -> None:
        units, quotas = chunk.free_units, chunk.quotas
        sizes = quotas.sum(axis=0)
        smallest = sizes[sizes > 0].min()
        # Parts must hold several units each, or they could not be of one size.
        coarse = units.sizes.max() > max(smallest / 8, 1)
        self.chunk, self.prices, self.strict = chunk, count_prices(quotas), coarse or units.are_rows
        self.counts = np.ones(len(sizes), int) if coarse else _part_counts(sizes)
        self.side_of_part = np.repeat(np.arange(len(sizes)), self.counts)
        self.parts = _cut_into_parts(chunk, sides, self.counts)

        tested = smallest * chunk.units.sizes.sum() / sizes.sum()
        count = int(np.clip(tested / _TEST_ROWS_PER_FEATURE, _FEWEST_FEATURES, _MOST_FEATURES))
        self.market = market = Market.of(chunk, self.parts, len(self.side_of_part), count)
        background = chunk.background
        landmarks = (
            background.landmarks
            if background
            else Landmarks.of(chunk.points, count, 0.0, chunk.rng)
        )
        self.smooth = market.scaled(market.kernel_features(landmarks, chunk.points))
        fair = (quotas / self.counts)[:, self.side_of_part]
        held = market.units.tally(self.parts[market.traded], fair.shape)
        self.goal = held if units.are_rows else market.quotas_left(fair, self.parts)

    def with_losses(self, losses: Floats, share: float) -> Floats:
        """Where `losses` are not centred, the first side takes their sum and the others none."""
        features, start = self.market.value_features(losses), len(self.market.traded)
        shares = np.where(self.side_of_part > 0, 1, 1 - self.counts.sum() / self.counts[0])
        features[start : start + len(shares)] += np.outer(shares / len(shares), losses.sum(axis=0))
        self.market.scaled(features, share / (1 - share))
        both = np.hstack([self.smooth, features])
        both *= (1 - share) ** 0.5
        return both

    def deal(self, features: Floats, gains: Sequence[float] = (0,)) -> Sums:
        market, moving = self.market, self.parts[self.market.traded]
        sums = market.sums(features, moving, self.side_of_part, np.ones(len(self.side_of_part)))
        # Few units need many tries each to find a good trade; many units offer them readily.
        passes = 3 if features is self.smooth else 12
        affordable = (4e6 + 1000 * (market.units.sizes.sum() - len(moving))) / (
            features.shape[1] + 32
        )
        trials = int(min(100 * len(moving), affordable) + passes * len(moving))
        for gain in gains:
            error = float((sums.errors**2).sum(axis=1).mean())
            least = max(gain * error, _LEAST_REFIT_GAIN) if gain else 0.0
            rules = Rules(trials // len(gains), STRICT if self.strict else 0.3, self.prices, least)
            trade(market.units, moving, self.goal, self.chunk.rng, sums, rules)
        self.parts[market.traded] = moving
        return sums

    @property
    def makes_folds(self) -> bool:
        """Whether the parts form a few folds like the last side, and nearly all rows can move."""
        free = len(self.chunk.free) >= 0.9 * len(self.chunk.units)
        return free and bool(2 <= self.counts.sum() / self.counts[-1] <= 10)

    def folds(self) -> Ints:
        """Each point's fold."""
        part: Ints = (np.cumsum(self.counts) - self.counts)[self.chunk.fixed]
        part[self.chunk.free] = self.parts
        return ((len(self.side_of_part) - 1 - part) // int(self.counts[-1]))[self.chunk.unit]

    def folds_by_chance(self) -> Ints:
        folds = self.folds()[np.unique(self.chunk.unit, return_index=True)[1]]
        return self.chunk.rng.permutation(folds)[self.chunk.unit]

    def write_sides(self, sides: Ints, sums: Sums) -> None:
        market, moving = self.market, self.side_of_part[self.parts[self.market.traded]]
        if not self.strict:
            errors = np.add.reduceat(sums.errors, np.cumsum(self.counts) - self.counts)
            left, merged = (
                market.quotas_left(self.chunk.quotas, sides),
                Sums(sums.vectors, errors, 1 / self.counts),
            )
            settle(market.units, moving, left, self.chunk.rng, merged, self.prices)
        sides[market.traded] = moving


def _part_counts(sizes: Ints) -> Ints:
    """How many parts each side gets: as few as make the parts nearly equal."""
    best, least = np.ones(len(sizes), int), np.inf
    for total in range(len(sizes), _MOST_PARTS + 1):
        counts = np.maximum(np.rint(sizes * total / sizes.sum()), 1).astype(int)
        each = (sizes / counts)[sizes > 0]
        if (unevenness := (each.max() - 1) / each.min()) < least:
            best, least = counts, unevenness
        if least <= _EVEN_ENOUGH:
            break
    return best


def _cut_into_parts(chunk: Chunk, sides: Ints, counts: Ints) -> Ints:
    """Deal each side's units in turn to its parts, so that those agree in classes and sizes."""
    units = chunk.free_units
    order = chunk.rng.permutation(len(units))
    if not units.are_rows:
        order = order[np.argsort(units.sizes[order], kind="stable")]
    if len(chunk.quotas) > 1:
        order = order[np.argsort(units.main_class[order].astype(np.uint16), kind="stable")]
    order = order[np.argsort(sides[order].astype(np.uint16), kind="stable")]
    parts, own = np.empty_like(sides), sides[order]
    parts[order] = (np.cumsum(counts) - counts)[own] + np.arange(len(order)) % counts[own]
    return parts
