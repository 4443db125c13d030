"""How often the gate is right, and what it costs.

    python -m benchmarks.gate [weeks] [tables] [splits] [slices] [speed] [--tiny]

Without a study's name, all run. `--tiny` only shows that they do.
"""

import argparse
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd

import evensplit as es
from benchmarks.measuring import timed
from evensplit.api.distances import score_arrays
from tests.quality import scenarios


def weeks(tiny):
    """Weeks 12 to 51 of flights, each against the weeks before it."""
    chosen = range(12, 14) if tiny else range(12, 52)
    failed, caught = [], Counter()
    for week in chosen:
        old, new = scenarios.flights_week(week)
        if not (verdict := es.check(new, reference=old, time="time_hour")).passed:
            failed.append(f"week {week}: {verdict.findings[0]}")
        for name, (column, corrupt) in scenarios.FLIGHT_FAULTS.items():
            verdict = es.check(corrupt(new), reference=old, time="time_hour")
            caught[name] += scenarios.named_first(verdict) == column
    print(f"clean weeks that fail: {len(failed)} of {len(chosen)}", *failed, sep="\n  ")
    for name in scenarios.FLIGHT_FAULTS:
        print(f"caught, with the column named first: {caught[name]} of {len(chosen)}  {name}")


def tables(tiny):
    """The same rule on other tables with a clock."""
    for name, (load, clock, column) in scenarios.TIMED_TABLES.items():
        tally = Counter()
        for old, new in scenarios.last_windows(load(), clock, 2 if tiny else 40):
            tally["windows"] += 1
            tally[es.check(new, reference=old, time=clock).status] += 1
            for fault, value in (("-1", -1), ("null", np.nan)):
                verdict = es.check(
                    scenarios.overwrite(new, column, value), reference=old, time=clock
                )
                tally[f"40% {fault} caught"] += scenarios.named_first(verdict) == column
        print(f"{name}: {dict(tally)}")


def splits(tiny):
    """Random splits of 1,000 rows, which should pass, and sorted ones, which should not."""
    count = 3 if tiny else 1000
    for width in (1, 5, 50):
        for kind, make in scenarios.RANDOM_SPLITS.items():
            verdicts = (make(np.random.default_rng(seed), width) for seed in range(count))
            print(f"{width} columns, {kind}: {sum(not v.passed for v in verdicts)} of {count} fail")
        few = range(count // 10 + 1)
        failed = sum(
            not scenarios.sorted_split(np.random.default_rng(s), width).passed for s in few
        )
        print(f"{width} columns, sorted: {failed} of {len(few)} fail")


def slices(tiny):
    """The automatic estimate against the exact energy distance."""
    seeds = range(2 if tiny else 40)
    for width in (2,) if tiny else (2, 10, 50):
        points = np.random.default_rng(0).standard_normal((25_000, width))
        for method in ("random", "herding"):
            train, test = es.split(points, method=method).take(points)
            exact = es.energy_distance(train, test)
            scores = [score_arrays(train, test, random_state=seed) for seed in seeds]
            errors = np.abs([each.discrepancy - exact for each in scores])
            covered = np.mean(errors <= [2 * each.standard_error for each in scores])
            print(
                f"{width} columns, {method}: worst error {errors.max() / exact:.1%}, "
                f"{covered:.0%} within two standard errors, {scores[0].estimator}"
            )


def _race(label, ours, theirs, peer):
    ours_seconds, peer_seconds = (timed(call, 3)[0] for call in (ours, theirs))
    ratio = ours_seconds / peer_seconds
    print(f"{label}: {ours_seconds:.3f} s, {ratio:.2f} times {peer} ({peer_seconds:.3f} s)")


def speed(tiny):
    import twinning

    rng, rows = np.random.default_rng(0), 50_000 if tiny else 10_000_000
    points = rng.standard_normal((20_000, 10))
    _race(
        "exact energy distance, 16,000 against 4,000",
        lambda: es.energy_distance(points[4000:], points[:4000]),
        lambda: twinning.energy(points, points[:4000]),
        "twinning.energy",
    )
    table = pd.DataFrame(rng.standard_normal((rows, 10)), columns=list("abcdefghij"))
    split = es.split(table, method="random")
    new, old = table[: rows // 10], table[rows // 10 :]
    checks = {
        "a split": lambda: es.check(table, split),
        "new rows": lambda: es.check(new, reference=old),
    }
    with tempfile.TemporaryDirectory() as folder:
        table.to_parquet(path := Path(folder) / "table.parquet")
        for name, call in checks.items():
            _race(f"check {name}, {rows:,} × 10", call, lambda: pd.read_parquet(path), "pandas")


if __name__ == "__main__":
    studies = {study.__name__: study for study in (weeks, tables, splits, slices, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="*", metavar="study", help=", ".join(studies))
    parser.add_argument("--tiny", action="store_true")
    arguments = parser.parse_args()
    for study in arguments.studies or studies:
        studies[study](arguments.tiny)
