"""Parse the command line, run a subcommand, and report a failure in one line."""

import argparse
import signal
import sys
import warnings
from collections.abc import Sequence
from typing import NoReturn

from .._version import __version__
from . import bench, info, plot, report, table, tune

PROGRAM = "sinpe-fast"


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message} (see {self.prog} --help)\n")


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog=PROGRAM, description="Exact Transformer position encodings on the CPU.")
    parser.add_argument("--version", action="version", version=f"{PROGRAM} {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)
    for module in (info, table, bench, tune, plot):
        name = module.__name__.rpartition(".")[2]
        command = commands.add_parser(name, help=module.SUMMARY, description=module.SUMMARY)
        command.set_defaults(run=module.run)
        module.configure(command)
    return parser


def _say(message: object, *_: object) -> None:
    print(f"{PROGRAM}: {' '.join(str(message).split())}", file=sys.stderr)


def _stop(number: int, _frame: object) -> NoReturn:
    raise KeyboardInterrupt(number)


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _parser().parse_args(argv)
    # SIGTERM and SIGHUP unwind as Ctrl-C does, so that an unfinished file is removed.
    polite = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    caught = [number for number in polite if signal.getsignal(number) == signal.SIG_DFL]
    try:
        for number in caught:
            signal.signal(number, _stop)
        with warnings.catch_warnings():
            warnings.showwarning = _say  # type: ignore[assignment]
            arguments.run(arguments)
        sys.stdout.flush()
    except KeyboardInterrupt as interrupt:
        stopped_by = signal.Signals(interrupt.args[0] if interrupt.args else signal.SIGINT)
        _say("; ".join([f"stopped by {stopped_by.name}", *getattr(interrupt, "__notes__", [])]))
        return 128 + stopped_by
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        report.drop_output()
        return 1
    except (ValueError, TypeError, MemoryError, ImportError, OSError) as error:
        _say(error)
        return 1
    finally:
        for number in caught:
            signal.signal(number, signal.SIG_DFL)
    return 0
