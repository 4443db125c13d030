"""How rows become points for one job, and the distribution that a selection should match."""

from dataclasses import replace
from typing import Any

import numpy as np

from evensplit.arrays import Floats, Ints
from evensplit.encoding.columns import Kind, as_numbers
from evensplit.encoding.encoder import Encoder
from evensplit.encoding.hashing import find
from evensplit.encoding.moments import FINITE
from evensplit.encoding.profile import Profile, layout_by_content, level_hashes
from evensplit.encoding.sample import Sample
from evensplit.engine.cuts.job import Job, Reference
from evensplit.engine.exchange import Records
from evensplit.engine.frames import take_rows
from evensplit.engine.survey import sample, survey
from evensplit.engine.table import Partition, Table
from evensplit.errors import InputError, NothingToCompareError, quoted
from evensplit.guards.classes import is_class_valued
from evensplit.methods.request import Aim
from evensplit.spec.methods import Balanced, Method
from evensplit.structs import struct

_AIM_ROWS = 2**18
_AIM_VALUES = 2**25


@struct
class Target:
    name: str
    kind: Kind
    levels: Any
    """The sorted hashes of a class-valued target's levels, else None."""
    center: float = 0.0

    def values(self, column: Any) -> Floats:
        if self.levels is None:
            numbers = as_numbers(column)[:, 0] - self.center
            return np.where(np.isfinite(numbers), numbers, np.nan)
        classes = find(level_hashes(column, self.kind), self.levels)
        return np.where(classes < 0, np.nan, classes)


@struct
class Pointer:
    """Reads from a partition what a method needs."""

    encoder: Encoder
    dtype: type
    target: Target | None = None
    weights: str | None = None

    def read(self, partition: Partition, positions: Ints | None = None) -> Records:
        extra = [self.target.name if self.target else None, self.weights]
        rows = partition.read(list(dict.fromkeys([*self.encoder.columns, *filter(None, extra)])))
        rows = rows if positions is None else take_rows(rows, positions)
        records = {"points": self.encoder.encode(rows, self.dtype)}
        if self.target is not None:
            records["outcome"] = self.target.values(rows[self.target.name])
        if self.weights is not None:
            records["weight"] = as_numbers(rows[self.weights])[:, 0]
        return records


def standardizes(job: Job) -> bool:
    stated, method = job.ask.options.standardize, job.ask.method
    return stated if stated is not None else method is None or method.standardizes


def fit_encoder(job: Job) -> Encoder:
    ask, profiles = job.ask, job.profiles
    names = ask.roles.compared(list(profiles))
    if ask.reference is not None:
        theirs = _survey_reference(job, ask.reference, names)
        profiles = {name: Profile.merge([profiles[name], theirs[name]]) for name in names}
    encoder = Encoder.fit(profiles, names, standardizes(job))
    if ask.options.standardize is False:
        for name in encoder.columns:
            if profiles[name].kind is Kind.TEXT and name != ask.roles.target:
                raise InputError(
                    f"standardize=False takes distances in the columns' own units, and {name!r} "
                    "is text. Name it in ignore, or leave standardize out."
                )
    return encoder


def _survey_reference(job: Job, reference: Reference, names: list[str]) -> dict[str, Profile]:
    if missing := [name for name in names if name not in reference.table.columns]:
        raise InputError(
            f"The reference lacks {quoted(missing)}. It needs every column that is compared; "
            "name the others in ignore."
        )
    weights = [reference.weights] if reference.weights else []
    found = survey(job.runner, reference.table, [*names, *weights])
    if not found.rows:
        raise InputError("The reference has no rows.")
    for name in names:
        if (ours := job.profiles[name].width) != (theirs := found.profiles[name].width):
            raise InputError(f"{name!r} is {ours} wide in the table and {theirs} in the reference.")
    for name in weights:
        _check_weights("reference_weights", found.profiles[name])
    return found.profiles


def _check_weights(argument: str, profile: Profile) -> bool:
    """Whether the weights differ from each other."""
    moments = profile.moments if profile.kind is Kind.NUMBER else None
    if moments is None or moments.counts[0, FINITE] < profile.rows:
        raise InputError(f"{argument} ({profile.name!r}) must be a finite number in every row.")
    if moments.low[0] < 0 or moments.high[0] == 0:
        raise InputError(
            f"{argument} ({profile.name!r}) run from {moments.low[0]:g} to {moments.high[0]:g}. "
            "None may be negative, and some must be positive."
        )
    return bool(moments.low[0] < moments.high[0])


def fit_pointer(
    job: Job, method: Method, encoder: Encoder, own: Sample
) -> tuple[Pointer, Aim | None]:
    """Also the distribution to match, if that is not the table's, of which `own` is a sample."""
    ask = job.ask
    if not encoder.width:
        raise NothingToCompareError(
            f"No column is left to compare ({_reasons(job, encoder)}), so method={method.name!r} "
            "has nothing to work with. Use method='random'."
        )
    dtype = np.float64 if method.precise else np.float32
    pointer = Pointer(encoder, dtype, _target(job, method, encoder))
    if ask.reference is not None:
        table, weights = ask.reference.table, ask.reference.weights
    elif (weights := ask.roles.weights) and _check_weights("weights", job.profiles[weights]):
        table, pointer = ask.table, replace(pointer, weights=weights)
    else:
        return pointer, None
    aim, stretch = _aim(job, table, weights, encoder, own)
    return replace(pointer, encoder=encoder.stretched(stretch)), aim


def _reasons(job: Job, encoder: Encoder) -> str:
    left_out = job.ask.roles.set_aside() | encoder.excluded
    return ", ".join(f"{name!r}: {why}" for name, why in list(left_out.items())[:5])


def _target(job: Job, method: Method, encoder: Encoder) -> Target | None:
    name = job.ask.roles.target
    if name is None or not (method.needs_target or isinstance(method, Balanced)):
        return None
    profile = job.profiles[name]
    moments = profile.moments if profile.kind is Kind.NUMBER else None
    if method.needs_target:
        if moments is None or moments.counts[0, FINITE] < profile.rows:
            raise InputError(
                f"method={method.name!r} needs a finite number in every row of {name!r}."
            )
        if set(encoder.sources) == {name}:
            raise InputError(f"method={method.name!r} needs a column to compare besides {name!r}.")
    elif is_class_valued(profile):
        assert profile.levels is not None
        return Target(name, profile.kind, profile.levels.hashes)
    return None if moments is None else Target(name, profile.kind, None, float(moments.mean[0]))


def _aim(
    job: Job, table: Table, weights: str | None, encoder: Encoder, own: Sample
) -> tuple[Aim, Floats]:
    """A bounded sample of the aim, and the factors that give it unit variance."""
    known = {name: job.profiles[name] for name in encoder.columns}
    limit = min(_AIM_ROWS, _AIM_VALUES // encoder.width)
    drawn = sample(job.runner, table, layout_by_content(known, known), limit, 0, weights)
    points, shares = encoder.encode(drawn.rows, np.float64), drawn.counts / drawn.counts.sum()
    job.guards["aim"] = {"distinct_rows": len(points), "sampled": not drawn.complete}
    stretch = np.ones(encoder.width)
    if standardizes(job):
        bias = 1 - (shares @ shares if weights else 1 / drawn.counts.sum())
        spread = np.sqrt(shares @ (points - shares @ points) ** 2 / max(bias, 1e-12))
        fallback = encoder.encode(own.rows, np.float64).std(axis=0, ddof=int(len(own.hashes) > 1))
        spread = np.where(np.ptp(points, axis=0) > 0, spread, fallback)
        stretch /= np.where(spread > 1e-9, spread, 1)
    return Aim((points * stretch).astype(np.float32), shares), stretch
