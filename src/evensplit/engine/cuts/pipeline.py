"""One cut from start to finish: profile, tag, guard, choose, verify, record."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from evensplit.arrays import Ints
from evensplit.encoding.encoder import Encoder
from evensplit.engine.assignment import KeptAssignment
from evensplit.engine.cuts import outcome, verify
from evensplit.engine.cuts.chronological import cut_by_time, fit_clocks
from evensplit.engine.cuts.history import Memory
from evensplit.engine.cuts.job import Ask, Job
from evensplit.engine.cuts.points import fit_encoder, standardizes
from evensplit.engine.cuts.tags import Tags, tag_rows, within_groups
from evensplit.engine.exchange import Records
from evensplit.engine.runner import Handle, Runner, serial_blas
from evensplit.engine.survey import survey
from evensplit.errors import GuardError, InputError
from evensplit.guards.classes import is_class_valued
from evensplit.guards.clock import Clock
from evensplit.guards.duplicates import CopyRule, copy_rule
from evensplit.guards.identity import Identity, key_kinds, refuse_changed_terms
from evensplit.guards.wrong_cut import refuse_wrong_cut
from evensplit.methods.ratio import simple_ratio
from evensplit.quotas import DEFAULT_TEST_SIZE, fold_sizes, split_sizes
from evensplit.spec.choice import plain
from evensplit.spec.methods import Random
from evensplit.spec.sides import Side
from evensplit.structs import struct

MAX_FOLDS = 10_000


@struct
class _Cut:
    ledgers: list[Handle]
    counts: Ints
    memory: Memory | None
    record: dict[str, Any]


@serial_blas()
def run_cut(runner: Runner, ask: Ask) -> tuple[dict[str, Any], KeptAssignment]:
    terms = _terms(ask)
    if ask.previous is not None:
        refuse_changed_terms(ask.previous.record["identity"], terms)
    stored = ask.previous.record["identity"] if ask.previous else None
    job = _start(runner, ask, [*stored["bond"], *stored["extra"]] if stored else [])
    kinds = key_kinds(ask.roles, job.profiles, stored)
    clocks, encoder = fit_clocks(job), fit_encoder(job)
    tags = tag_rows(job, Identity.of(ask.roles, job.profiles, stored), _stratified(job), clocks)
    rule = _copy_rule(job, tags)
    coarse = not rule.together and ask.options.duplicates == "auto"
    if coarse and ask.roles.ignore and not (ask.roles.key or stored or clocks):
        # Only the ignored columns can tell a later run which of the equal rows is which.
        job = replace(job, survey=_start(runner, ask, ask.roles.ignore).survey)
        identity = Identity.of(ask.roles, job.profiles, None, ask.roles.ignore)
        tags = tag_rows(job, identity, _stratified(job), clocks)
    identity = tags.identity
    if clocks:
        cut = _by_time(job, tags, rule, encoder, clocks["time"])
    else:
        cut = _shuffled(job, tags, rule, encoder)
    record = {
        "kind": ask.kind,
        "rows": job.rows,
        **cut.record,
        **outcome.describe(job, tags.classes, cut.counts),
        "options": ask.options.to_json(),
        "roles": ask.roles.to_json(),
        "columns": {
            "compared": [name for name in ask.table.columns if name in set(encoder.columns)],
            "excluded": ask.roles.set_aside() | encoder.excluded,
            "content": list(identity.content),
            "width": encoder.width,
            "standardize": standardizes(job),
        },
        "guards": job.guards,
        "warnings": job.warnings,
        "identity": identity.to_json() | {"terms": terms, "kinds": kinds},
    }
    absent = cut.memory.absent if cut.memory else []
    return record, KeptAssignment(runner, cut.ledgers, absent, tags.witnesses, ask.roles.drop)


def _terms(ask: Ask) -> dict[str, Any]:
    """What must not change if a later run is to keep this one's sides."""
    options, roles = ask.options, ask.roles
    dated = getattr(options, "test_start", None) is not None
    sized = _asked_size(ask) if not ask.n_splits and not dated else None
    return {
        "n_splits": plain(ask.n_splits),
        "test_size": plain(sized),
        "validation_size": plain(getattr(options, "validation_size", None) or None),
        "time": roles.time,
        "groups": list(roles.groups) or None,
        "key": list(roles.key) or None,
    }


def _asked_size(ask: Ask) -> Any:
    size = ask.count if ask.count is not None else getattr(ask.options, "test_size", None)
    return DEFAULT_TEST_SIZE if size is None else size


def _test_size(job: Job, encoder: Encoder) -> Any:
    size = _asked_size(job.ask)
    if not (isinstance(size, str) and size == "optimal"):
        return size
    return simple_ratio(sum(source != job.ask.roles.target for source in encoder.sources))


def _start(runner: Runner, ask: Ask, also: Sequence[str]) -> Job:
    if (ask.n_splits or 0) > MAX_FOLDS:
        raise InputError(f"n_splits={ask.n_splits:,} is past the limit of {MAX_FOLDS:,}.")
    needed = {*ask.roles.to_survey(ask.table.columns), *also}
    columns = [name for name in ask.table.columns if name in needed]
    job = Job(runner, ask, survey(runner, ask.table, columns, ask.roles.named("target")))
    if job.rows < 2:
        raise InputError(f"The table has {job.rows} rows, and a split needs at least 2.")
    return job


def _stratified(job: Job) -> Sequence[str]:
    """A cut by time only counts the target's classes."""
    ask, target = job.ask, job.ask.roles.target
    if ask.options.stratify is True and target is None:
        raise InputError("stratify=True means the target, but there is none. Name a column.")
    wanted = ask.options.stratify is not False and not ask.aimed
    implied = (
        target
        and wanted
        and (ask.options.stratify is True or is_class_valued(job.profiles[target]))
    )
    return list(dict.fromkeys([*ask.roles.stratify, *([target] if target and implied else [])]))


def _copy_rule(job: Job, tags: Tags) -> CopyRule:
    stated, earlier = job.ask.options.duplicates, job.ask.previous
    rule = copy_rule(stated, tags.sample, job.profiles)
    if earlier is not None and stated == "auto":  # Copies that were parted cannot be joined now.
        then = earlier.record["guards"]["duplicates"]
        together = rule.together and then["treatment"] == "together"
        across = rule.across_groups and then["across_groups"]
        if (together, across) != (rule.together, rule.across_groups):
            rule = CopyRule(together, across, "The earlier run let equal rows part.")
    job.guards["duplicates"] = rule.to_json()
    return rule


def _ledgers(job: Job, tags: Tags, labels: Sequence[Handle]) -> list[Handle]:
    apart = bool(tags.identity.key or tags.identity.extra)
    return job.runner.keep(
        job.runner.map(partial(_ledger, apart), tags.parts, labels), "Labelling rows"
    )


def _ledger(apart: bool, tags: Records, labels: Records) -> Records:
    ledger = labels | {name: tags[name] for name in ("identity", "group") if name in tags}
    return ledger | {"content": tags["bond"]} if apart else ledger


def _shuffled(job: Job, tags: Tags, rule: CopyRule, encoder: Encoder) -> _Cut:
    from evensplit.engine.cuts.shuffled import cut_shuffled  # A cut by time loads no method.

    ask = job.ask
    if not ask.options.independent:
        explained = ask.roles.named("target", "stratify", "groups", "ignore")
        suspects = [*tags.identity.content, *(ask.roles.key if len(ask.roles.key) > 1 else ())]
        unexplained = [name for name in suspects if name not in explained]
        refuse_wrong_cut(
            unexplained, job.profiles, tags.sample, encoder, partial(within_groups, job, tags)
        )
    if ask.n_splits is None:
        sizes = split_sizes(
            job.rows, _test_size(job, encoder), getattr(ask.options, "validation_size", None)
        )
    elif ask.n_splits <= job.rows:
        sizes = fold_sizes(job.rows, ask.n_splits)
    else:
        raise GuardError(f"n_splits={ask.n_splits} exceeds the {job.rows} rows. Use fewer.")
    cut = cut_shuffled(job, tags, rule, encoder, sizes)
    ledgers, name = _ledgers(job, tags, cut.labels), "fold" if ask.n_splits else "side"
    counts = outcome.count_sides(job, tags, ledgers, [name])
    wanted = [Side.TEST] if ask.n_splits else [Side(side) for side in sizes.nonzero()[0].tolist()]
    outcome.refuse_empty_sides(job, counts, wanted)
    outcome.warn_of_sizes(job, counts, sizes)
    outcome.warn_of_missing_classes(job, tags.classes, counts, cut.lone_classes)
    verify.verify_units(job, tags.parts, ledgers, [name], cut.rule)
    if cut.memory is not None:
        verify.verify_kept_sides(job, cut.memory, ledgers, name)
    if cut.method.get("equidistant"):
        job.warnings.append(
            "With as many dimensions as rows, all Mahalanobis distances are equal, so this split "
            "is no better than chance. Reduce the dimension first, or use the Euclidean metric."
        )
    by_chance = isinstance(ask.method, Random)
    what = "whole groups" if ask.roles.groups else "rows"
    how = "drawn by chance" if by_chance else "chosen so that the sides are alike"
    how = "chosen to cover the data's extent" if ask.method and ask.method.boundary else how
    how = "chosen to match the weights or reference" if ask.aimed else how
    record = {
        "cut": "random" if by_chance else "representative",
        "why": f"No time column was named, so {what} were {how}.",
        "method": cut.method,
        "engine": {"chunks": cut.chunks},
    }
    return _Cut(ledgers, counts, cut.memory, record)


def _by_time(job: Job, tags: Tags, rule: CopyRule, encoder: Encoder, clock: Clock) -> _Cut:
    ask = job.ask
    cut = cut_by_time(job, tags, clock, None if ask.n_splits else _test_size(job, encoder))
    ledgers = _ledgers(job, tags, cut.labels)
    names = [f"side_{fold}" for fold in range(ask.n_splits)] if ask.n_splits else ["side"]
    counts = outcome.count_sides(job, tags, ledgers, names)
    validated = "validation_start" in job.guards["time"]["cuts"][0]
    outcome.refuse_empty_sides(job, counts, [Side.TRAIN, Side.TEST] + [Side.VALIDATION] * validated)
    outcome.check_classes_in_time(job, tags, counts, clock, cut.live)
    verify.verify_order(job, tags.parts, ledgers, names, cut.gap)
    verify.verify_units(job, tags.parts, ledgers, names, rule)
    record = {
        "cut": "time",
        "why": f"time={clock.name!r} was given, so all training rows come before the test rows.",
        "method": {"name": "chronological"},
        "engine": {"chunks": 0},
    }
    return _Cut(ledgers, counts, cut.memory, record)
