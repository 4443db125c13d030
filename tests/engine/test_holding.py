from collections import Counter

import numpy as np
import pyarrow as pa
import pytest

from evensplit.engine.holding import HELD_BYTES, Holder
from evensplit.engine.runner import Runner, ThreadRunner
from evensplit.engine.table import Table

ROWS = pa.table({name: np.arange(1001) * at for at, name in enumerate("abc")}, metadata={"k": "v"})


class Counting:
    def __init__(self):
        self.reads = Counter()

    def read(self, columns):
        self.reads.update(columns)
        return ROWS.select(columns)


class Damaged:
    def read(self, columns):
        raise OSError("cut short")


@pytest.mark.parametrize("runner", [Runner(), ThreadRunner()])
@pytest.mark.parametrize("cores", [1, 2, 4])
def test_slices_give_every_row_and_each_column_is_read_once(runner, cores, monkeypatch):
    monkeypatch.setattr("evensplit.engine.holding._SLICES", cores)
    source = Counting()
    table = Holder(runner).hold(Table(ROWS.schema, [source], 2**24))
    assert len(table.partitions) == cores
    for columns in (["c", "a"], ["a", "b", "c"]):
        rows = pa.concat_tables(
            runner.compute([runner.defer(p.read, columns) for p in table.partitions])
        )
        assert rows.equals(ROWS.select(columns), check_metadata=True)
    assert sum(len(each.read([])) for each in table.partitions) == len(ROWS)
    assert source.reads == dict.fromkeys("abc", 1)


def test_a_large_table_is_not_held():
    table = Table(ROWS.schema, [Counting()], HELD_BYTES)
    assert Holder(ThreadRunner()).hold(table) is table


def test_no_more_is_kept_once_the_room_is_full_whatever_the_guess():
    sources, holder = [Counting() for _ in range(10)], Holder(Runner())
    holder.room = 3 * ROWS.nbytes
    for partition in holder.hold(Table(ROWS.schema, sources, 10)).partitions * 2:
        assert partition.read(["a", "b", "c"]).equals(ROWS)
    assert [each.reads["a"] for each in sources] == [1] * 3 + [2] * 7


def test_an_error_while_reading_ahead_reaches_the_pass():
    table = Holder(ThreadRunner()).hold(Table(ROWS.schema, [Damaged()], 3003))
    with pytest.raises(OSError, match="cut short"):
        table.partitions[0].read(["a"])
