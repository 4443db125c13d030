"""From the caller's table and arguments to the engine's."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from numbers import Integral
from typing import Any

from evensplit.engine import frames
from evensplit.engine.cluster import open_runner
from evensplit.engine.runner import Runner
from evensplit.engine.table import Table
from evensplit.errors import InputError, suggestion
from evensplit.guards.roles import SEVERAL, SINGLE, Roles, array_column
from evensplit.spec.options import Options
from evensplit.structs import struct

MAX_COLUMNS = 10_000


@struct
class Input:
    """A table whose roles are known, and which has not met a runner yet."""

    roles: Roles
    load: Callable[[Runner], Table]
    values: int | None
    """Its size, where that is known."""
    lazy: bool = False
    """Whether it is a Dask table."""
    by_name: bool = False


def prepare(table: Any, given: Options | Mapping[str, Any], like: Input | None = None) -> Input:
    """Resolve the roles in `given`. `table` may also be an engine `Table`.

    An array that will be compared with the table `like` is cut into columns if that one was.
    """
    options = given if isinstance(given, Mapping) else vars(given)
    stated = {role: options.get(role) for role in (*SINGLE, *SEVERAL)}
    if isinstance(stated["stratify"], bool):
        stated["stratify"] = None
    stated = {role: value for role, value in stated.items() if value is not None}
    if isinstance(table, Table):
        roles, arrays = _resolve(stated, table.columns, None)
        for name in arrays:
            raise InputError(f"For a stored table, {name.strip('<>')} must be a column's name.")
        return Input(roles, lambda runner: table, table.values)
    if frames.is_dask(table):
        frame = table.to_frame() if table.ndim == 1 else table
        roles, arrays = _resolve(stated, frames.dask_schema(frame).names, None)
        return Input(roles, lambda runner: frames.from_dask(runner, frame, arrays), None, True)
    by_name = any(map(_may_be_names, stated.values())) or (like is not None and like.by_name)
    arrow = frames.to_arrow(table, by_name)
    roles, arrays = _resolve(stated, arrow.column_names, arrow.num_rows)
    for name, values in arrays.items():
        column = frames.to_array(values.compute() if frames.is_dask(values) else values)
        if len(column) != arrow.num_rows:
            raise InputError(
                f"{name.strip('<>')} has {len(column):,} values, but the table has "
                f"{arrow.num_rows:,} rows. Give one value for each row."
            )
        arrow = arrow.append_column(name, column)
    load = partial(frames.partitioned, table=arrow)
    return Input(roles, load, frames.count_values(arrow), by_name=by_name)


@contextmanager
def running(scheduler: Any, *inputs: Input) -> Iterator[Runner]:
    sizes = [each.values for each in inputs]
    values = None if None in sizes else sum(filter(None, sizes))
    with open_runner(scheduler, values, lazy=any(each.lazy for each in inputs)) as runner:
        yield runner


def _is_name(value: Any) -> bool:
    return isinstance(value, str | Integral)


def _may_be_names(value: Any) -> bool:
    return _is_name(value) or (isinstance(value, list | tuple | set) and all(map(_is_name, value)))


def _resolve(
    stated: Mapping[str, Any], columns: Sequence[str], rows: int | None
) -> tuple[Roles, dict[str, Any]]:
    if not 0 < len(columns) <= MAX_COLUMNS:
        raise InputError(
            f"The table has {len(columns):,} columns; it needs 1 to {MAX_COLUMNS:,}. "
            "Many numbers that belong together can be one list column."
        )
    resolved: dict[str, Any] = {}
    arrays: dict[str, Any] = {}
    for role, value in stated.items():
        names = _names(role, value, columns, rows)
        if names is None:
            parts = [value]
            if role in SEVERAL and len(getattr(value, "shape", ())) == 2:
                parts = frames.to_arrow(value).columns
            names = [array_column(role, at) for at in range(len(parts))]
            arrays |= dict(zip(names, parts, strict=True))
        for name in names:
            if name not in columns and name not in arrays:
                raise InputError(f"{role}={name!r} is not a column. {suggestion(name, columns)}")
        if role in SINGLE and len(names) != 1:
            raise InputError(f"{role} takes one column, not {len(names)}.")
        resolved[role] = names[0] if role in SINGLE else tuple(dict.fromkeys(names))
    return Roles(**resolved), arrays


def _names(role: str, value: Any, columns: Sequence[str], rows: int | None) -> list[str] | None:
    """The columns that `value` names, or None if it holds a value for each row."""
    if _is_name(value) and not isinstance(value, bool):
        return [str(value)]
    if not hasattr(value, "__len__"):
        raise InputError(f"{role}={value!r} must be a column's name or a value for each row.")
    if role in ("ignore", "drop"):
        return sorted(map(str, value)) if isinstance(value, set) else [str(v) for v in value]
    if not _may_be_names(value):
        return None
    names = sorted(map(str, value)) if isinstance(value, set) else [str(v) for v in value]
    distinct_columns = len(set(names) & set(columns)) == len(names)
    return None if len(names) == rows and not distinct_columns else names
