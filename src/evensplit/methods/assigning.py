"""The one function that gives a chunk's units their sides, in memory and on a cluster alike."""

from typing import Any

import numpy as np

from evensplit.arrays import Ints
from evensplit.methods import selecting
from evensplit.methods.chunk import Chunk
from evensplit.methods.dealing import FEW_UNITS, draw, settle
from evensplit.spec.methods import Balanced, Method, Random
from evensplit.structs import struct


@struct
class Recipe:
    method: Method
    order: tuple[int, ...]
    """The sides, in the order in which a selecting method serves them."""
    strategy: str | None = None
    first_trains: bool = False
    """Whether the first side only trains, and the others only score."""


def assign(chunk: Chunk, recipe: Recipe, fill_every_side: bool) -> tuple[Ints, dict[str, Any]]:
    """Every unit's side, and what ran. A side may stay empty if other chunks will fill it."""
    result, method = chunk.fixed.copy(), recipe.method
    details: dict[str, Any] = {}
    if not len(chunk.free):
        return result, details
    units, quotas, rng = chunk.free_units, chunk.quotas, chunk.rng
    vacant = np.bincount(result + 1, minlength=quotas.shape[1] + 1)[1:] == 0
    drawn = sides = draw(units, quotas, rng, vacant & fill_every_side)
    choice = (quotas.sum(axis=0) > 0).sum() > 1 and chunk.points.shape[1] > 0
    if choice and not isinstance(method, Random):
        sides = drawn.copy()
        if isinstance(method, Balanced):
            from evensplit.methods import balanced  # Like the others, loaded on first use.

            details = balanced.improve(chunk, sides, recipe.first_trains)
        else:
            details = selecting.improve(chunk, sides, method, recipe.order, recipe.strategy)
        if not units.are_rows:
            sides = _no_further_from_quotas(chunk, sides, drawn)
    result[chunk.free] = sides
    return result, details


def _no_further_from_quotas(chunk: Chunk, sides: Ints, drawn: Ints) -> Ints:
    """Sizes come first: with few large units, only the draw's search may have found the way."""
    units, quotas = chunk.free_units, chunk.quotas
    cost = settle(units, sides, quotas, chunk.rng)
    few = len(units) <= FEW_UNITS
    emptied = len(set(sides.tolist())) < len(set(drawn.tolist())) if few else False
    worse = few and cost > settle(units, drawn, quotas, chunk.rng) + 1e-6
    return drawn if emptied or worse else sides
