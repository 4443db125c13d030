"""Refuse to shuffle a table whose rows are plainly tied by time or by an entity."""

import re
from collections.abc import Callable, Mapping, Sequence

import numpy as np
import pyarrow as pa

from evensplit.encoding.columns import Kind
from evensplit.encoding.encoder import UNIQUE, Encoder, exclusion
from evensplit.encoding.hashing import NULL, value_codes
from evensplit.encoding.names import names_an_entity
from evensplit.encoding.profile import Profile
from evensplit.encoding.sample import Sample
from evensplit.errors import GuardError

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_YEAR = r"(19|20)\d\d"
_DATE_FORMS = (
    rf"{_YEAR}[-/.]\d\d?[-/.]\d\d?",
    rf"{_YEAR}[-/](0[1-9]|1[0-2])",
    rf"{_YEAR}(0[1-9]|1[0-2])[0-3]\d",
    r"\d\d?[-/]\d\d?[-/](\d\d){1,2}",
    r"\d\d?\.\d\d?\.\d{4}",
    rf"\d\d?[-/ ]?{_MONTH}[-/ ,]*(\d\d){{1,2}}",
    rf"{_MONTH} +(\d\d?\w*,? )?([\d:]+ )?{_YEAR}",
)
_WRITTEN_DATE = re.compile(
    rf"\s*([a-z]{{3,9}},? )?({'|'.join(_DATE_FORMS)})([ T,:].*)?", re.IGNORECASE
)
_FEWEST_NAMED_KEYS = 5
_FEWEST_CODES = 20
_FEWEST_WORDS = 1000
_ENOUGH_PAIRS = 200


def refuse_wrong_cut(
    unexplained: Sequence[str],
    profiles: Mapping[str, Profile],
    sample: Sample,
    encoder: Encoder,
    within_groups: Callable[[str], bool],
) -> None:
    """`unexplained` are the columns that have no role, or are only part of the key."""
    problems = []
    for name in unexplained:
        profile = profiles[name]
        if exclusion(profile) == "constant":
            continue
        if _holds_dates(profile):
            problems.append(
                f"{name!r} holds dates, so a shuffled split would train on the future: pass "
                f"time={name!r} to cut by time."
            )
        elif _repeats_a_key(profile, sample, encoder) and not within_groups(name):
            assert profile.levels is not None
            problems.append(
                f"{name!r} looks like a key that repeats ({profile.levels.distinct:,} values in "
                f"{profile.rows:,} rows), so one entity would be on both sides: pass "
                f"groups={name!r} to keep each whole."
            )
    if problems:
        raise GuardError(
            f"{' '.join(problems)} If such a column does not tie rows together, name it in "
            "ignore, or pass independent=True."
        )


def _examples(profile: Profile) -> list[str]:
    assert profile.levels is not None
    values = profile.levels.rows["value"][:100].cast(pa.large_binary()).to_pylist()
    return [value[:100].decode(errors="replace") for value in values]


def _holds_dates(profile: Profile) -> bool:
    if profile.kind is not Kind.TEXT:
        return profile.kind is Kind.DATE
    assert profile.levels is not None
    dated = [bool(_WRITTEN_DATE.fullmatch(value)) for value in _examples(profile)]
    return bool(np.average(dated, weights=profile.levels.counts[: len(dated)]) >= 0.6)


def _repeats_a_key(profile: Profile, sample: Sample, encoder: Encoder) -> bool:
    levels = profile.levels
    if levels is None or levels.repeated_share < UNIQUE:
        return False
    if profile.name not in sample.rows.column_names:  # A part of the key.
        return names_an_entity(profile.name) and levels.distinct >= _FEWEST_NAMED_KEYS
    if names_an_entity(profile.name) and (profile.kind is Kind.TEXT or profile.is_whole):
        # A key that repeats only because whole rows do is the duplicate guard's business.
        differ = not sample.complete or len(_pairs(profile, sample)[0]) > 0
        return levels.distinct >= _FEWEST_NAMED_KEYS and differ
    if profile.kind is not Kind.TEXT or levels.repeated_share < 0.5:
        return False
    values = _examples(profile)
    coded = np.mean([bool(re.fullmatch(r"[\w@.:#-]*\d[\w@.:#-]*", v)) for v in values]) >= 0.8
    wordy = np.mean([value.count(" ") for value in values]) >= 4
    measured = np.mean([bool(re.fullmatch(r"\d+\.\d+", value)) for value in values]) >= 0.1
    if wordy or measured or levels.distinct < (_FEWEST_CODES if coded else _FEWEST_WORDS):
        return False
    return _may_be_alike(profile, sample, encoder)


def _pairs(profile: Profile, sample: Sample) -> tuple[np.ndarray, np.ndarray]:
    """Pairs of different rows of the sample that share a value."""
    codes = value_codes(sample.rows[profile.name], profile.kind)
    order = np.argsort(codes, kind="stable")
    same = (codes[order[1:]] == codes[order[:-1]]) & (codes[order[1:]] != NULL)
    return order[:-1][same], order[1:][same]


def _may_be_alike(profile: Profile, sample: Sample, encoder: Encoder) -> bool:
    """False once enough rows that share a value prove no more alike than strangers."""
    first, second = _pairs(profile, sample)
    if len(first) < _ENOUGH_PAIRS:
        return len(first) > 0 or not sample.complete
    others = [at for at, source in enumerate(encoder.sources) if source != profile.name]
    points = encoder.encode(sample.rows)[:, others]
    points -= points.mean(axis=0)
    products = (points[first] * points[second]).astype(np.float64)
    return bool((products.sum(axis=0) > 4.5 * np.sqrt((products**2).sum(axis=0))).any())
