"""A selection that was made to match weights or a reference is scored against that target."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from evensplit.arrays import Floats
from evensplit.encoding.columns import as_numbers
from evensplit.engine.assignment import OUTSIDE
from evensplit.engine.checks import answers
from evensplit.engine.checks.answers import Answer, Comparison, Doubt
from evensplit.engine.checks.cuts import Cut, count_cells, relabelled
from evensplit.engine.checks.rows import Rows, join
from evensplit.engine.checks.samples import sample_cells
from evensplit.engine.checks.study import Study, picture_of
from evensplit.engine.checks.terms import Terms
from evensplit.engine.table import Partition, Table
from evensplit.quality.score import Cloud, Contrast
from evensplit.spec.sides import Side
from evensplit.structs import struct

_NAMES = ("target", "selected")
_TARGET, _SELECTED = 0, 1


@struct
class Aim:
    reference: Table | None
    weights: str | None
    """A column of the reference, or else of the table."""


def is_aimed(record: Any) -> bool:
    return record is not None and bool({"weights", "reference"} & record["options"].keys())


def aim_of(rows: Rows, record: Any, given: Aim | None) -> Aim | None:
    """None if the check was not `given` what the selection aimed at."""
    if not aims_at_reference(record):
        return Aim(None, rows.roles.weights) if rows.roles.weights else None
    if given is None or given.reference is None:
        return None
    weights = given.weights or record["options"].get("reference_weights")
    if weights is not None and str(weights) not in given.reference.columns:
        return None
    return Aim(given.reference, None if weights is None else str(weights))


def aims_at_reference(record: Any) -> bool:
    return record is not None and "reference" in record["options"]


def closeness(rows: Rows, cut: Cut, aim: Aim | None, kind: str, terms: Terms) -> Answer:
    """There is no default threshold: the table may hold no rows that come close to the target."""
    if aim is None:
        why = "The rows were chosen to match weights or a reference that this check was not given."
        return Answer(doubt=Doubt("no_target", why))
    target = rows if aim.reference is None else Rows.of(rows.runner, aim.reference, rows.roles)
    both = join([target, rows], rows.roles)[0]
    if aim.reference is None:
        both = replace(both, profiles=rows.profiles)
    runner, labels = rows.runner, [OUTSIDE] * len(cut.counts)
    smaller = Side.TRAIN if cut.counts[Side.TRAIN] < cut.counts[Side.TEST] else Side.TEST
    labels[Side.TEST if kind == "selection" else smaller] = _SELECTED
    cells = runner.keep([*target.constant(_TARGET), *relabelled(runner, cut.cells, labels)])
    counts = count_cells(runner, cells, 2)
    if not counts.all():
        return Answer(doubt=answers.too_few_rows(_NAMES, counts.tolist()))
    weights = None
    if aim.weights is not None:
        own = runner.map(partial(_weights, aim.weights), target.table.partitions)
        weights = [*own, *[None] * len(rows.lengths)]
    samples = sample_cells(both, cells, [[_TARGET], [_SELECTED]], terms.seed)
    study = Study(both, cells, counts, samples, terms, copies_together=False)
    encoder = study.encoder()
    if terms.standardize and encoder.width:
        sums = runner.compute(runner.map(_target_sums, study.clouds(encoder, weights)))
        encoder = encoder.stretched(_stretch(np.sum(sums, axis=0)))
    (score,) = study.scores(encoder, [Contrast("", (_TARGET,), (_SELECTED,), aimed=True)], weights)
    findings = answers.hand_set_findings("alike", "the selection against its target", score, terms)
    sizes = (int(counts[_TARGET]), int(counts[_SELECTED]))
    found = Comparison(
        _NAMES, sizes, score, _NAMES[1], limit=terms.max_imbalance, findings=findings
    )
    picture = picture_of(encoder, dict(zip(_NAMES, samples, strict=True)))
    return Answer([found], picture=picture, excluded=encoder.excluded)


def _weights(column: str, partition: Partition) -> Floats:
    return as_numbers(partition.read([column])[column])[:, 0].astype(np.float64)


def _target_sums(cloud: Cloud) -> Floats:
    """For each column: Σw, Σw², Σwx and Σwx²."""
    cloud = cloud[cloud.cells == _TARGET]
    points, weights = cloud.points.astype(np.float64), cloud.weights
    sums = (weights.sum(), weights @ weights, weights @ points, weights @ points**2)
    return np.array(np.broadcast_arrays(*sums))


def _stretch(sums: Floats) -> Floats:
    """What gives each column unit variance in the target, unless it is constant there."""
    mass, squares, first, second = sums
    variance = (second / mass - (first / mass) ** 2) / np.maximum(1 - squares / mass**2, 1e-12)
    return 1 / np.sqrt(np.where(variance > 1e-10, variance, 1))
