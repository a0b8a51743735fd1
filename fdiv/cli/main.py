"""The command's entry point: dispatch, and one-line errors and warnings.

A command is a module with a `NAME`, a `PURPOSE`, `add_arguments(parser)` and `run(args)`. It
imports the library only inside `run`, so that help is instant. A task's is its `command.py`.
"""

import argparse
import gc
import io
import os
import re
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any, NoReturn

import fdiv
from fdiv import tasks
from fdiv.cli import compare, demo, fit, plugins, score, startup
from fdiv.support.errors import FdivError, FdivWarning
from fdiv.support.extras import check_versions


def _commands() -> dict[str, ModuleType]:
    paths = Path(tasks.__file__).parent.glob("*/command.py")
    of_tasks = [import_module(f"fdiv.tasks.{path.parent.name}.command") for path in paths]
    of_tasks.sort(key=lambda module: module.NAME)
    return {module.NAME: module for module in [fit, score, *of_tasks, compare, plugins, demo]}


_COMMANDS = _commands()


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: error: {message} (see {self.prog} --help)\n")


class _CommandParser(_Parser):
    """Options may stand between file names."""

    _is_parsing = False

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        if self._is_parsing:  # on older Pythons the intermixed parser calls this method
            return super().parse_known_args(args, namespace)
        if "--" in args:  # and it loses this mark, so the names after it are made plain
            at = args.index("--")
            args = [*args[:at], *(re.sub("^-(?=.)", "./-", name) for name in args[at + 1 :])]
        self._is_parsing = True
        try:
            return self.parse_known_intermixed_args(args, namespace)
        finally:
            self._is_parsing = False


def _parser(argv: Sequence[str]) -> argparse.ArgumentParser:
    parser = _Parser(prog="fdiv", description="Compare two samples by their density ratio.")
    parser.add_argument("--version", action="store_true", help="print the version and exit")
    commands = parser.add_subparsers(metavar="COMMAND", parser_class=_CommandParser)
    for name, module in _COMMANDS.items():
        description = f"{module.PURPOSE[0].upper()}{module.PURPOSE[1:]}."
        command = commands.add_parser(name, help=module.PURPOSE, description=description)
        if name in argv[:1]:
            module.add_arguments(command)
            command.set_defaults(run=module.run)
    return parser


def _say(kind: str, message: object) -> None:
    print(f"fdiv: {kind}: {' '.join(str(message).splitlines())}", file=sys.stderr)


def _run(argv: Sequence[str], *, owns_process: bool) -> int:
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
    check_versions()
    if owns_process:
        startup.collect_rarely()
        if vars(args).get("method", "") is None and not vars(args).get("scheduler"):
            startup.import_without_companions()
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
    """Without `argv` this is the process's own command, and the process ends with it."""
    try:
        try:
            return _run(sys.argv[1:] if argv is None else argv, owns_process=argv is None)
        finally:
            _flush()
            if argv is None:
                gc.freeze()  # the exit need not walk every object either
    except BrokenPipeError:  # the reader has all that it wanted
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (FdivError, OSError) as error:
        _say("error", error)
    except ImportError as error:
        _say("error", f"a library cannot be imported ({error}); reinstall fdiv to restore it")
    except MemoryError as error:
        size = f" ({error})" if str(error) else ""
        _say("error", f"not enough memory{size}; give fewer rows, or fewer columns with --columns")
    except KeyboardInterrupt:
        _say("error", "interrupted")
        return 130
    return 1
