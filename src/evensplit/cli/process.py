"""Settings for a process that runs one command, where starting and leaving are half of the time."""

import atexit
import gc
import os
import sys
from collections.abc import Callable


def run_briefly(command: Callable[[], int]) -> None:
    """Run `command`, and exit with its status."""
    # Imports make long-lived objects, and searching them for cycles is wasted.
    gc.set_threshold(1_000_000)
    # Tasks use one BLAS thread each, so OpenBLAS need not start its own.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Until it has freed a block this large, glibc maps each temporary array afresh, page by page.
    bytes(31 * 2**20)
    statuses: list[int] = []
    atexit.register(_leave, statuses)  # First, so that the libraries' own handlers run before it.
    statuses.append(command())
    sys.exit(statuses[0])


def _leave(statuses: list[int]) -> None:
    """Without taking every module apart. A command that raised leaves in the usual way."""
    for status in statuses:
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(status)
