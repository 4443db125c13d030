"""A second core for work that must otherwise go step by step."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Result = TypeVar("Result")


def run_ahead(steps: Iterable[Callable[[], Result]], most: int = 1) -> Iterator[Result]:
    """The steps' results, in order. One helper runs them, up to `most` ahead of the caller."""
    with ThreadPoolExecutor(1) as helper:
        pending: list[Future[Result]] = []
        for step in steps:
            pending.append(helper.submit(step))
            if len(pending) > most:
                yield pending.pop(0).result()
        yield from map(Future.result, pending)
