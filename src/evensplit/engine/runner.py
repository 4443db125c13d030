"""Where tasks run: at once, on Dask's threads, or on a cluster.

A *handle* is a value, or a Dask object that stands for one. Tasks take handles, and lists of
handles, as arguments; every other argument reaches them untouched.
"""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from threading import Lock
from typing import Any, TypeAlias, TypeVar
from uuid import uuid4

from threadpoolctl import ThreadpoolController

Handle: TypeAlias = Any
Value = TypeVar("Value")
_FAN_IN = 16


class Runner:
    """Runs each task as it is named. A small table is done before Dask would have loaded."""

    client: Any = None
    """Of a cluster."""

    def defer(self, function: Callable[..., Any], *arguments: Any) -> Handle:
        with serial_blas():
            return function(*arguments)

    def compute(self, handles: Sequence[Handle], phase: str = "") -> list[Any]:
        """The values, here. `phase` names the work in progress reports."""
        return list(handles)

    def keep(self, handles: Sequence[Handle], phase: str = "") -> list[Handle]:
        """Compute now, and hold the values where they are for later tasks."""
        return self.compute(handles, phase)

    def share(self, values: Sequence[Any]) -> list[Handle]:
        """Handles for large values that several tasks will use."""
        return list(values)

    def adopt(self, handles: Sequence[Handle], owner: "Runner") -> list[Handle]:
        """Handles of another runner, such as an earlier run's, made usable here."""
        client = self.client
        if owner is self or (client is not None and client is owner.client):
            return self.keep(handles)
        if client is not None and owner.client is None and all(map(is_lazy, handles)):
            return self.keep(handles)  # Recipes, such as reading a file, run anywhere.
        return self.share(owner.compute(handles))

    def map(self, function: Callable[..., Any], *columns: Sequence[Any]) -> list[Handle]:
        return [self.defer(function, *arguments) for arguments in zip(*columns, strict=True)]

    def combine(self, merge: Callable[[list[Any]], Any], handles: Sequence[Handle]) -> Handle:
        """Merge as a tree, so that no task holds more than a few values."""
        while len(handles) > 1:
            starts = range(0, len(handles), _FAN_IN)
            handles = [self.defer(merge, list(handles[at : at + _FAN_IN])) for at in starts]
        return handles[0]

    def reduce(
        self, merge: Callable[[list[Value]], Value], handles: Sequence[Handle], phase: str = ""
    ) -> Value:
        merged: Value = self.compute([self.combine(merge, handles)], phase)[0]
        return merged

    def total(self, handles: Sequence[Handle], phase: str = "") -> Any:
        return self.reduce(_added, handles, phase)


def _added(values: list[Any]) -> Any:
    return sum(values)


class ThreadRunner(Runner):
    def defer(self, function: Callable[..., Any], *arguments: Any) -> Handle:
        from dask import delayed

        # Bound apart, since Dask would otherwise search and rebuild every argument.
        lazy = {at: argument for at, argument in enumerate(arguments) if is_lazy(argument)}
        bound = [None if at in lazy else argument for at, argument in enumerate(arguments)]
        name = getattr(function, "func", function).__name__.strip("_")
        call = delayed(partial(_call, function, bound, list(lazy)), name=name, traverse=False)
        return call(*lazy.values(), dask_key_name=f"{name}-{uuid4().hex}")

    def compute(self, handles: Sequence[Handle], phase: str = "") -> list[Any]:
        lazy = [handle for handle in handles if is_lazy(handle)]
        with serial_blas():  # Set from here, since threadpoolctl lets only one thread change it.
            values = iter(self._compute(lazy, phase) if lazy else ())
        return [next(values) if is_lazy(handle) else handle for handle in handles]

    def _compute(self, handles: list[Handle], phase: str) -> Sequence[Any]:
        return on_threads(handles)


def on_threads(handles: list[Handle], **options: Any) -> Sequence[Any]:
    """Not through `dask.compute`, which would first load all of `distributed`."""
    from dask.highlevelgraph import HighLevelGraph
    from dask.threaded import get

    graph = HighLevelGraph.merge(*(handle.dask for handle in handles)).to_dict()
    values: Sequence[Any] = get(graph, [handle.key for handle in handles], **options)
    return values


def is_lazy(value: Any) -> bool:
    if type(value) is list:
        return any(map(is_lazy, value))
    kinds = (("dask.delayed", "Delayed"), ("distributed", "Future"))
    return any(isinstance(value, getattr(sys.modules.get(home), name, ())) for home, name in kinds)


def _call(function: Callable[..., Any], bound: list[Any], places: list[int], *values: Any) -> Any:
    arguments = list(bound)
    for at, value in zip(places, values, strict=True):
        arguments[at] = value
    with serial_blas():
        return function(*arguments)


@cache
def _blas() -> Any:
    return ThreadpoolController().select(user_api="blas")


_running: list[Any] = []
_running_lock = Lock()


@contextmanager
def serial_blas() -> Iterator[None]:
    """One BLAS thread while any task runs: the result must not depend on the machine's cores."""
    with _running_lock:
        _running.append(_running[0] if _running else _blas().limit(limits=1))
    try:
        yield
    finally:
        with _running_lock:
            limiter = _running.pop()
            if not _running:
                limiter.restore_original_limits()
