"""The command line. Nothing heavy is imported until a command runs."""

import atexit
import gc
import signal
import sys
import traceback
import warnings

import click

from evensplit.cli.commands import app
from evensplit.errors import EvensplitError

REFUSED = 2


def main() -> None:
    # Imports make long-lived objects. Searching them for cycles, as they load and again at exit,
    # would be a good part of a small job.
    gc.set_threshold(1_000_000)
    atexit.register(gc.freeze)
    # Until it has freed a block this large, glibc maps each temporary array afresh, page by page.
    bytes(31 * 2**20)
    # Leave as on Ctrl-C, so that workers stop and unfinished files are removed.
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    warnings.formatwarning = lambda message, *_, **__: f"evensplit: warning: {message}\n"
    try:
        sys.exit(app(prog_name="evensplit", standalone_mode=False) or 0)
    except click.ClickException as error:
        error.show()
        sys.exit(REFUSED)
    except click.Abort:
        sys.exit(128 + signal.SIGINT)
    except (EvensplitError, OSError) as error:
        print(f"evensplit: {error}", file=sys.stderr)
        sys.exit(REFUSED)
    except Exception:
        traceback.print_exc()
        sys.exit(REFUSED)  # Python's own status, 1, would read as a failed gate.
