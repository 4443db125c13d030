"""Do later rows differ from earlier ones by more than time has always made them differ?"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from evensplit.arrays import Floats, Ints
from evensplit.encoding.columns import Kind, as_numbers
from evensplit.encoding.encoder import exclusion
from evensplit.engine.checks import answers
from evensplit.engine.checks.answers import Answer, Comparison, Doubt
from evensplit.engine.checks.cuts import count_cells
from evensplit.engine.checks.rows import Rows
from evensplit.engine.checks.samples import sample_cells
from evensplit.engine.checks.study import FREQUENT_VALUES, Study, picture_of
from evensplit.engine.checks.terms import Terms
from evensplit.engine.checks.windows import LEAST_HISTORY, NEW, OLD, Windows, windows_of
from evensplit.engine.runner import Handle
from evensplit.quality import calendar, dependence
from evensplit.quality.bins import Bins, PresenceBins, commonest
from evensplit.quality.limits import FALSE_ALARMS, MIN_ROWS
from evensplit.quality.measures import Chance, Distance, distances
from evensplit.quality.readings import Reading, Standard
from evensplit.quality.score import Contrast
from evensplit.quality.tally import Pairs, placed
from evensplit.result.verdict import Finding, Question, Severity
from evensplit.structs import struct

_CONVINCING_ROWS = 50
"""With fewer rows a large change still fails, but finding none proves little."""
_CHOOSING_ROWS = 2000
_NOISE = "what sampling noise all but never exceeds"
_REMEDIES = {
    "changed": "Mend the source. If the change is real, accept it as the new baseline, "
    "or allow for it in column_limits.",
    "alike": "Mend the source. If the change is real, move the cut, or allow for it in "
    "column_limits.",
}


@struct
class Occasion:
    """What a drift check is made for."""

    question: Question
    names: tuple[str, str]
    is_headline: bool
    """Whether `max_imbalance` and `max_discrepancy` apply to it."""
    earlier: Sequence[dict[str, dict[str, float]]] = ()
    copies_together: bool = False


def drift(rows: Rows, cells: Sequence[Handle], terms: Terms, occasion: Occasion) -> Answer:
    """`cells` are OLD or NEW."""
    runner = rows.runner
    cells = runner.keep(cells)
    counts = count_cells(runner, cells, 2)
    if not counts.all():
        doubt = answers.too_few_rows(occasion.names, counts.tolist(), _CONVINCING_ROWS)
        unmet = answers.hand_set_findings(occasion.question, occasion.names[1], None, terms)
        return Answer(findings=unmet if occasion.is_headline else [], doubt=doubt)
    samples = sample_cells(rows, cells, [[OLD], [NEW]], terms.seed, rows.roles.time)
    study = Study(rows, cells, counts, samples, terms, occasion.copies_together)
    return _Drift(study, windows_of(rows, cells, *counts.tolist()), occasion).answer()


@struct
class _Drift:
    study: Study
    windows: Windows
    occasion: Occasion

    def answer(self) -> Answer:
        study, occasion = self.study, self.occasion
        profiles = study.rows.profiles
        dates = [name for name in study.rows.compared if profiles[name].kind is Kind.DATE]
        clocks = dict.fromkeys([*study.rows.roles.named("time"), *dates, *self._followers])
        encoder = study.encoder(without=clocks)
        (score,) = study.scores(encoder, [Contrast("", (OLD,), (NEW,))])
        readings, pairs, findings = self._read([*clocks, *study.rows.roles.named("groups", "key")])
        if occasion.is_headline:
            what, hint = " against ".join(occasion.names[::-1]), answers.widest_gap(readings)
            findings += answers.hand_set_findings(occasion.question, what, score, study.terms, hint)
        comparison = Comparison(
            occasion.names,
            (int(study.counts[OLD]), int(study.counts[NEW])),
            score,
            label=occasion.names[1],
            limit=study.terms.max_imbalance if occasion.is_headline else None,
            readings=readings,
            pairs=pairs,
            windows=len(self.windows),
            findings=findings,
            doubt=self._doubt,
            sampled=study.sampled,
        )
        picture = picture_of(encoder, dict(zip(occasion.names, study.samples, strict=True)))
        excluded = encoder.excluded | dict.fromkeys(clocks, "follows the clock")
        return Answer([comparison], picture=picture, excluded=excluded)

    @cached_property
    def _lacks_history(self) -> bool:
        timed = self.study.rows.roles.time is not None
        return timed and not len(self.windows) and len(self.occasion.earlier) < 3

    @property
    def _doubt(self) -> Doubt | None:
        names, (old, new) = self.occasion.names, self.study.counts.tolist()
        if min(old, new) < _CONVINCING_ROWS:
            doubt = answers.too_few_rows(names, (old, new), _CONVINCING_ROWS)
            return doubt if new < _CONVINCING_ROWS else replace(doubt, reason="short_history")
        if not self._lacks_history:
            return None
        return Doubt(
            "short_history",
            f"{old:,} {names[0]} rows are too little history to show how much {new:,} rows "
            f"usually drift. That takes {LEAST_HISTORY:g} times as many as are {names[1]}, "
            f"at several moments of {self.study.rows.roles.time!r}.",
        )

    def _numbers(self, name: str) -> list[Floats]:
        return [as_numbers(sample.rows[name])[:, 0] for sample in self.study.samples]

    @cached_property
    def _number_columns(self) -> list[str]:
        rows = self.study.rows
        numbers = (name for name in rows.content if rows.profiles[name].kind is Kind.NUMBER)
        return [name for name in numbers if name != rows.roles.time]

    @cached_property
    def _moments(self) -> list[Floats] | None:
        """The times of the sampled rows."""
        time = self.study.rows.roles.time
        return None if time is None else self._numbers(time)

    @cached_property
    def _followers(self) -> dict[str, float]:
        """The columns that restate a part of the date, and how much less the new rows do."""
        rows = self.study.rows
        if self._moments is None or rows.profiles[str(rows.roles.time)].kind is not Kind.DATE:
            return {}
        old_parts, new_parts = (calendar.parts_of(each[:_CHOOSING_ROWS]) for each in self._moments)
        found = {}
        for name in self._number_columns:
            if rows.profiles[name].is_whole and not exclusion(rows.profiles[name]):
                old, new = (each[:_CHOOSING_ROWS] for each in self._numbers(name))
                found[name] = calendar.lost_agreement(old, old_parts, new, new_parts)
        return {name: loss for name, loss in found.items() if loss is not None}

    def _frequent(self) -> dict[str, Floats]:
        """Each window's commonest value is among them, or no window could show a spike."""
        copies = [sample.counts for sample in self.study.samples]
        members = []
        if self._moments is not None:
            window = self.windows.of(self._moments[OLD])
            members = [np.flatnonzero(window == at + 1) for at in range(len(self.windows))]
        found = {}
        for name in self._number_columns:
            values = self._numbers(name)
            tops = [commonest(values[at], copies[at], FREQUENT_VALUES) for at in (NEW, OLD)]
            if len(tops[OLD]):
                tops += [commonest(values[OLD][at], copies[OLD][at], 1) for at in members]
            found[name] = np.concatenate(tops)
        return found

    def _pairs(self, binnings: Sequence[Bins]) -> Pairs:
        profiles = self.study.rows.profiles
        chosen = [
            at
            for at, bins in enumerate(binnings)
            if not isinstance(bins, PresenceBins) and not exclusion(profiles[bins.column])
        ][: dependence.MAX_COLUMNS]
        if len(chosen) < 2:
            return dependence.NO_PAIRS
        samples = []
        for sample in self.study.samples:
            rows = sample.rows[:_CHOOSING_ROWS]
            samples.append(
                dict(zip(chosen, placed(rows, [binnings[a] for a in chosen]), strict=True))
            )
        copies = self.study.samples[OLD].counts[:_CHOOSING_ROWS]
        return dependence.choose_pairs(samples, copies, [bins.size for bins in binnings])

    def _read(
        self, nulls_only: Sequence[str]
    ) -> tuple[list[Reading], list[dict[str, Any]], list[Finding]]:
        study, occasion, runner = self.study, self.occasion, self.study.rows.runner
        binnings = study.binnings(nulls_only, self._frequent())
        pairs, inflations = self._pairs(binnings), study.inflations(binnings)
        counts = count_cells(runner, self.windows.cells, len(self.windows) + 2)
        tally = replace(study, cells=self.windows.cells, counts=counts).tally(binnings, pairs)
        overridden = occasion.question == "alike" and study.terms.has_joint_limit
        standard = Standard(
            _NOISE,
            judged=study.counts.min() >= MIN_ROWS,
            enforced=not self._lacks_history and not overridden,
            column_limits=study.terms.column_limits,
            earlier=occasion.earlier,
            untimed=not len(self.windows),
        )
        readings = []
        for bins, counted, inflation in zip(binnings, tally.columns, inflations, strict=True):
            past, own = _against_their_past(counted)
            chance = Chance(FALSE_ALARMS / len(binnings), inflation)
            found = distances(bins, past, own, chance, drift=True)
            if bins.name in self._followers:
                loss = np.array([self._followers[bins.name]])
                found["calendar"] = Distance(loss, found["nulls"].noise)
            readings.append(Reading.of(bins, np.array([past[-1], own[-1]]), found, standard))
        changes, moved = self._read_pairs(pairs, tally.pairs, readings, inflations, standard)
        readings.sort(key=lambda each: each.rank)
        verb = "changed" if occasion.question == "changed" else "drifts more than it did"
        remedy = _REMEDIES[occasion.question]
        findings = answers.column_findings(
            occasion.question, readings, occasion.names, verb, remedy
        )
        return readings, changes, findings + moved + self._novelties(readings)

    def _read_pairs(
        self,
        pairs: Pairs,
        tables: Ints,
        readings: Sequence[Reading],
        inflations: Sequence[float],
        standard: Standard,
    ) -> tuple[list[dict[str, Any]], list[Finding]]:
        """A pair says nothing new if one of its columns has changed alone."""
        question, changes = self.occasion.question, []
        for members, counted in zip(pairs.members, tables, strict=True):
            both = [readings[at] for at in members]
            if any(each.exceeds or each.bins.column in standard.column_limits for each in both):
                continue
            chance = Chance(FALSE_ALARMS / pairs.candidates, max(inflations[at] for at in members))
            found = dependence.change(*_against_their_past(counted), chance)
            limit = standard.limit("", "dependence", found)
            changes.append((float(found.scores[-1]), limit, [each.bins for each in both]))
        changes.sort(key=lambda each: (each[1].value if each[1] else 0) - each[0])
        listed, findings = [], []
        for score, limit, (first, second) in changes:
            status = standard.status(score, limit)
            names, threshold = [first.name, second.name], limit and limit.value
            listed.append(
                {"columns": names, "score": score, "threshold": threshold, "status": status}
            )
            if limit is not None and status != "passed":
                message = (
                    f"Columns {first.name!r} and {second.name!r} no longer go together as they "
                    f"did: the change in their dependence is {score:.3g}, {limit}. Look for a "
                    f"faulty join or shuffled values. {_REMEDIES[question]}"
                )
                severity: Severity = "failure" if status == "failed" else "warning"
                findings.append(
                    answers.finding(question, first.column, severity, message, score, limit)
                )
        return listed, findings

    def _novelties(self, readings: Sequence[Reading]) -> list[Finding]:
        """Too few rows of a new category to fail, but a model has never met it."""
        return [
            Finding(
                self.occasion.question,
                each.bins.column,
                "warning",
                f"Column {each.bins.name!r} has new categories, in {each.scores['unseen']:.2%} of "
                f"its values. {text} Make sure that the model can handle them.",
                each.scores["unseen"],
            )
            for each in readings
            if each.scores.get("unseen") and not each.exceeds
            if (text := each.turnover(self.occasion.names))
        ]


def _against_their_past(counts: Ints) -> tuple[Ints, Ints]:
    """For each window, and last for the new rows: the counts of all before it, and its own."""
    return np.cumsum(counts, axis=0)[:-1], counts[1:]
