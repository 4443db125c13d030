"""The one place that sets Numba's options.

Loops are serial and release the GIL, because Dask owns the threads: Numba's own parallel layer
aborts under Dask's threads and gives wrong sums after a fork.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

Function = TypeVar("Function", bound=Callable[..., Any])


class _QuickCache(FunctionCache):  # type: ignore[misc]
    """Loads machine code without first importing all of the compiler, and SciPy with it.

    That would take a new process longer than splitting a million rows. Compiling still does it.
    """

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)
        return self._load_overload(signature, context)


def _compile(function: Function, fastmath: bool) -> Function:
    dispatcher = numba.njit(nogil=True, error_model="numpy", fastmath=fastmath)(function)
    # These loops use no other package's extension of Numba, so none is searched for or imported.
    dispatcher._compilation_chain_init_hook = lambda: None
    with suppress(RuntimeError):  # Neither the installation nor the home folder is writable.
        dispatcher._cache = _QuickCache(function)
    return cast(Function, dispatcher)


def compiled(function: Function) -> Function:
    """Compile with strict IEEE arithmetic."""
    return _compile(function, fastmath=False)


def vectorised(function: Function) -> Function:
    """Compile with leave to reorder sums. Only for loops that meet no NaN and no infinity."""
    return _compile(function, fastmath=True)
