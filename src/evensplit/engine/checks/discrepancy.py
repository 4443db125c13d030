"""Choosing an estimator, and running it over clouds of points."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np

from evensplit.arrays import Floats, Ints
from evensplit.engine.runner import Handle, Runner
from evensplit.errors import InputError
from evensplit.kernels import decay_of
from evensplit.quality import exact
from evensplit.quality.features import Features
from evensplit.quality.score import Cloud, Contrast, Draws, Estimate, Score
from evensplit.quality.slices import Slices
from evensplit.quality.subsample import Subsamples
from evensplit.spec.estimators import (
    Estimator,
    Exact,
    RandomFeatures,
    RandomSlices,
    Subsample,
    as_estimator,
)
from evensplit.spec.kernels import ENERGY, GaussianKernel, Kernel, as_kernel
from evensplit.structs import struct

EXACT_ROWS = 20_000
WANTED_ERROR = 0.0125
"""The automatic choice draws until the standard error is this share of the value, or until
rows × draws reaches _EFFORT."""
_EFFORT = 2**30
_LEAST_DRAWS, _MOST_SLICES, _MOST_FEATURES = 64, 4096, 16_384
_EXACT_TASKS = 16
_PHASE = "Measuring the discrepancy"


def measure_by(kernel: Any, estimator: Any) -> tuple[Kernel, Estimator | None]:
    """The user's kernel and estimator, which must suit each other. None means automatic."""
    kernel = ENERGY if kernel is None else as_kernel(kernel)
    estimator = None if estimator in (None, "auto") else as_estimator(estimator)
    gaussian = isinstance(kernel, GaussianKernel)
    wrong, right = (RandomSlices, RandomFeatures) if gaussian else (RandomFeatures, RandomSlices)
    if isinstance(estimator, wrong):
        raise InputError(
            f"estimator={wrong.name!r} cannot estimate the {kernel.name} kernel. "
            f"Use {right.name!r}, 'subsample' or 'exact'."
        )
    return kernel, estimator


@struct
class Measurement:
    runner: Runner
    clouds: Sequence[Handle]
    rows: Ints
    """How many points each cell has."""
    contrasts: Sequence[Contrast]
    pilot: Floats
    """A sample of the points, for their centre and scale."""
    kernel: Kernel
    """With its bandwidth resolved."""
    seed: int

    def scores(self, estimator: Estimator | None) -> list[Score]:
        """A score for each contrast. Without an estimator, small inputs are exact."""
        if isinstance(estimator, Exact) or (estimator is None and self.rows.sum() <= EXACT_ROWS):
            found, estimator = self._exact(), Exact()
        elif isinstance(estimator, Subsample):
            found = self._subsamples(estimator).estimate()
        else:
            found, estimator = self._random(estimator)
        expected = found.spread * [each.chance(self.rows) for each in self.contrasts]
        # Where all points coincide, every split is as good as any other.
        imbalance = found.discrepancy / np.where(expected <= 0, 1, expected)
        values = np.column_stack([found.discrepancy, imbalance, found.standard_error]).tolist()
        return [Score(d, i, error, self.kernel, estimator) for d, i, error in values]

    def _exact(self) -> Estimate:
        runner, cells, decay = self.runner, len(self.rows), decay_of(self.kernel)
        if self.pilot.shape[1] == 1 and not decay and len(self.clouds) == 1:
            line = runner.defer(exact.on_a_line, self.clouds[0], cells, self.contrasts)
            found: Estimate = runner.compute([line], _PHASE)[0]
            return found
        clouds = runner.map(exact.sorted_by_cell, self.clouds)
        pairs = [*((cloud, None) for cloud in clouds), *combinations(clouds, 2)]
        stripes = 1 if type(runner) is Runner else -(-_EXACT_TASKS // len(pairs))
        parts = [
            runner.defer(exact.cell_sums, a, b, cells, decay, slice(at, None, stripes))
            for a, b in pairs
            for at in range(stripes)
        ]
        masses = runner.map(partial(Cloud.masses, cell_count=cells), clouds)
        sums, mass = runner.compute(
            [runner.combine(_sum, each) for each in (parts, masses)], _PHASE
        )
        return exact.estimate(sums, mass, self.contrasts, decay)

    def _subsamples(self, estimator: Subsample) -> Draws:
        runner, width, decay = self.runner, self.pilot.shape[1], decay_of(self.kernel)
        plan = Subsamples(estimator.size, estimator.repeats, width, decay, self.seed)
        sides = [side for each in self.contrasts for side in (each.base, each.other)]
        pools = runner.combine(plan.merge, runner.map(partial(plan.summarise, sides), self.clouds))
        tasks = [
            runner.defer(plan.evaluate, repeat, 2 * at, contrast.aimed, pools)
            for at, contrast in enumerate(self.contrasts)
            for repeat in range(estimator.repeats)
        ]
        return plan.finish(runner.compute(tasks, _PHASE))

    def _random(self, estimator: Estimator | None) -> tuple[Estimate, Estimator]:
        rng, decay = np.random.default_rng(self.seed), decay_of(self.kernel)
        draw: Callable[[int], Slices | Features]
        if decay:
            draw = partial(Features.draw, pilot=self.pilot, decay=decay, rng=rng)
            at_once, most = 2048, _MOST_FEATURES
        else:
            draw = partial(Slices.draw, pilot=self.pilot, rng=rng)
            at_once, most = int(np.clip(1024 // len(self.rows), 16, 256)), _MOST_SLICES
        if estimator is None:
            effort = _EFFORT / (self.rows.sum() * (1 + self.pilot.shape[1] / 32))
            most = int(np.clip(effort, _LEAST_DRAWS, most))
        else:
            (most,) = vars(estimator).values()
        draws = self._round(draw(min(at_once, most)))
        while len(draws.blocks) < most and (estimator or not _is_settled(draws.estimate())):
            draws = draws.joined(self._round(draw(min(at_once, most - len(draws.blocks)))))
        return draws.estimate(), (RandomFeatures if decay else RandomSlices)(len(draws.blocks))

    def _round(self, plan: Slices | Features) -> Draws:
        runner = self.runner
        parts = runner.map(partial(plan.summarise, len(self.rows)), self.clouds)
        done = runner.defer(partial(plan.finish, self.contrasts), runner.combine(plan.merge, parts))
        draws: Draws = runner.compute([done], _PHASE)[0]
        return draws


def _is_settled(found: Estimate) -> bool:
    return bool((found.standard_error <= WANTED_ERROR * found.discrepancy).all())


def _sum(parts: Sequence[Floats]) -> Floats:
    return np.sum(parts, axis=0)  # type: ignore[no-any-return]
