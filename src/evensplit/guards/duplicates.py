"""Whether identical rows are copies, which must stay together, or equal by chance."""

from collections.abc import Iterator, Mapping

import numpy as np

from evensplit.arrays import Hashes
from evensplit.encoding.columns import Kind, as_numbers
from evensplit.encoding.encoder import FREE_TEXT, exclusion
from evensplit.encoding.hashing import factorize, value_codes
from evensplit.encoding.moments import HUGE
from evensplit.encoding.profile import Profile
from evensplit.encoding.sample import Sample
from evensplit.structs import struct

_NEGLIGIBLE = 1e-4
_FEW_COPIES = 0.05
_FEW_VALUES = 32
LONGEST_CHAIN = 8
"""Real copies join a few groups. Coincidences, which columns that depend on each other make far
likelier than `chance_copies` can tell, chain many."""


@struct
class CopyRule:
    together: bool
    across_groups: bool
    """Whether a copy in another group joins the two groups."""
    why: str
    certain: bool = True
    """Whether copies are real even if the columns depend on each other."""

    def to_json(self) -> dict[str, object]:
        treatment = "together" if self.together else "independent"
        return {"treatment": treatment, "across_groups": self.across_groups, "why": self.why}


def copy_rule(stated: str, sample: Sample, profiles: Mapping[str, Profile]) -> CopyRule:
    if stated == "auto":
        return chance_copies(sample, profiles)
    together = stated == "together"
    return CopyRule(together, together, f"duplicates={stated!r} was given.")


def chance_copies(sample: Sample, profiles: Mapping[str, Profile]) -> CopyRule:
    """Compare a row's copies with those it would have if its columns were drawn independently.

    Rows are independent if chance gives a row 3 copies or more, or at least 0.05 and half of
    those that it has. Joining groups is riskier, since a few chance pairs chain them all into
    one, so that needs under one chance pair in the whole table.
    """
    rows = max((profile.rows for profile in profiles.values()), default=1)
    counts = sample.counts.astype(np.float64)
    seen = float(counts @ (counts - 1) / max(counts.sum(), 1))
    expected, rarest = rows - 1.0, 1.0
    for codes, rich in _elements(sample, profiles):
        agreement = _agreement(codes, counts, rich)
        expected, rarest = expected * agreement, min(rarest, agreement)
        if rarest * rows < _FEW_COPIES and expected * rows < _NEGLIGIBLE:
            break
    certain = rarest * rows < _FEW_COPIES
    if expected * rows < _NEGLIGIBLE:
        return CopyRule(True, True, "Equal rows are not expected by chance here.", certain)
    facts = (
        f"A row has {seen:.2g} copies on average, and chance alone would give it {expected:.2g}."
    )
    if expected >= 3 or (expected >= _FEW_COPIES and expected >= seen / 2):
        return CopyRule(False, False, f"The table is coarse. {facts}")
    return CopyRule(True, expected * rows / 2 < 1, facts, certain)


def _elements(sample: Sample, profiles: Mapping[str, Profile]) -> Iterator[tuple[Hashes, bool]]:
    """Each column's codes, and whether its values are too rich ever to recur by chance."""
    for name in sorted(sample.rows.column_names):
        profile = profiles[name]
        if profile.kind in (Kind.VECTOR, Kind.NUMBER):
            for element in as_numbers(sample.rows[name], profile.width).T:
                values = np.where(np.isfinite(element), element.astype(np.float64) + 0.0, HUGE)
                some = np.clip(values[:64], -1e9, 1e9)
                long = np.mean(np.abs(some - some.round(4)) > 1e-6) > 0.9
                yield values.view(np.uint64), bool(long and len(np.unique(values)) > _FEW_VALUES)
        else:
            yield value_codes(sample.rows[name], profile.kind), exclusion(profile) == FREE_TEXT


def _agreement(codes: Hashes, counts: np.ndarray, rich: bool) -> float:
    """The chance that two unrelated rows agree in a column."""
    numbers, first = factorize(codes)
    by_value = np.bincount(numbers, counts)
    pairs, agreeing = counts.sum() ** 2, by_value @ by_value
    # Where values are rare, a row's own copies are most of the agreement, and prove nothing.
    own = counts @ counts if rich or counts.sum() < 10 * len(first) else 0
    return float((agreeing - own) / (pairs - own)) if pairs > own else 1.0


def join_groups(left: Hashes, right: Hashes) -> tuple[Hashes, Hashes]:
    """For linked pairs of groups: each such group, sorted, and the least one that it reaches."""
    if not len(left):
        return left, right
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    groups, ends = np.unique(np.concatenate([left, right]), return_inverse=True)
    links = coo_array((np.ones(len(left), bool), ends.reshape(2, -1)), (len(groups),) * 2)
    _, component = connected_components(links, directed=False)
    return groups, groups[np.unique(component, return_index=True)[1][component]]
