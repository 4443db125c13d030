"""The command line. Nothing heavy is imported until a command runs."""

import signal
import sys
import traceback
import warnings

import click

from evensplit.cli.commands import app
from evensplit.cli.process import run_briefly
from evensplit.errors import EvensplitError

REFUSED = 2


def main() -> None:
    run_briefly(run)


def run() -> int:
    """Run the command in `sys.argv`, and return its exit status."""
    # Leave as on Ctrl-C, so that workers stop and unfinished files are removed.
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    warnings.formatwarning = lambda message, *_, **__: f"evensplit: warning: {message}\n"
    try:
        return app(prog_name="evensplit", standalone_mode=False) or 0
    except click.ClickException as error:
        error.show()
    except click.Abort:
        return 128 + signal.SIGINT
    except (EvensplitError, OSError) as error:
        print(f"evensplit: {error}", file=sys.stderr)
    except Exception:
        traceback.print_exc()  # Python's own status, 1, would read as a failed gate.
    return REFUSED
