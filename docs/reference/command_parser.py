"""The parser with every command's options. The real one loads only those of the chosen command."""

import argparse

from fdiv.cli.main import _COMMANDS


def parser():
    whole = argparse.ArgumentParser(prog="fdiv")
    commands = whole.add_subparsers()
    for name, module in _COMMANDS.items():
        description = f"{module.PURPOSE[0].upper()}{module.PURPOSE[1:]}."
        module.add_arguments(commands.add_parser(name, description=description))
    return whole
