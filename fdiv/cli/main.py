"""The command's entry point: dispatch, and one-line errors and warnings.

Each command is a module with `add_arguments(parser)` and `run(args)`. It imports the library only
inside `run`, so that help is instant.
"""

import argparse
import io
import os
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

import fdiv
from fdiv.support.errors import FdivError, FdivWarning

_COMMANDS = {
    "fit": "estimate the ratio and divergence of two samples, and where they differ",
    "explain": "say in plain words what differs between two samples, and in which rows",
    "monitor": "watch a stream for periods that depart from a reference",
    "score": "score new rows with a saved fit",
    "weights": "weight training rows toward a target sample",
    "loss": "estimate a model's loss on a target sample that has no labels",
    "outliers": "rank candidate rows against a clean reference",
    "test": "test whether two samples differ",
    "changes": "find change points in a series",
    "compare": "rank methods on generated problems or on your samples",
    "plugins": "list the installed components and presets",
    "demo": "show plain uLSIF beside subspace methods on a problem with a known answer",
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: error: {message} (see {self.prog} --help)\n")


def _parser(argv: Sequence[str]) -> argparse.ArgumentParser:
    parser = _Parser(prog="fdiv", description="Compare two samples by their density ratio.")
    parser.add_argument("--version", action="store_true", help="print the version and exit")
    commands = parser.add_subparsers(metavar="COMMAND")
    for name, purpose in _COMMANDS.items():
        description = f"{purpose[0].upper()}{purpose[1:]}."
        command = commands.add_parser(name, help=purpose, description=description)
        if name in argv[:1]:
            module = import_module(f"fdiv.cli.{name}")
            module.add_arguments(command)
            command.set_defaults(run=module.run)
    return parser


def _say(kind: str, message: object) -> None:
    print(f"fdiv: {kind}: {' '.join(str(message).splitlines())}", file=sys.stderr)


def _run(argv: Sequence[str]) -> int:
    if sys.stdout is None:
        raise FdivError("cannot write to standard output: it is closed")
    parser = _parser(argv)
    args = parser.parse_args(argv)
    if args.version:
        print(f"fdiv {fdiv.__version__}")
        return 0
    if "run" not in args:
        parser.print_help()
        return 2
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A column's name may hold letters that the terminal's encoding lacks.
        sys.stdout.reconfigure(errors="backslashreplace")
    with warnings.catch_warnings():
        warnings.simplefilter("default", FdivWarning)
        warnings.showwarning = lambda message, *_, **__: _say("warning", message)
        return int(args.run(args) or 0)


def _flush() -> None:
    """A failure would otherwise come at exit, in Python's own words."""
    try:
        if sys.stdout is not None:
            sys.stdout.flush()
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if isinstance(error, BrokenPipeError):
            raise
        raise FdivError(f"cannot write to standard output: {error.strerror}") from error


def main(argv: Sequence[str] | None = None) -> int:
    try:
        try:
            return _run(sys.argv[1:] if argv is None else argv)
        finally:
            _flush()
    except BrokenPipeError:  # the reader has all that it wanted
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (FdivError, OSError) as error:
        _say("error", error)
    except MemoryError as error:
        size = f" ({error})" if str(error) else ""
        _say("error", f"not enough memory{size}; give fewer rows, or fewer columns with --columns")
    except KeyboardInterrupt:
        _say("error", "interrupted")
        return 130
    return 1
