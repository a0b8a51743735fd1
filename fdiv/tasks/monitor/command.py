"""`fdiv monitor`: watch a stream against a reference, at once or a batch at a time."""

import argparse
import json

import fdiv
from fdiv.commands import common, inputs
from fdiv.support.csv_output import write_csv
from fdiv.support.errors import InputError

NAME = "monitor"
PURPOSE = "watch a stream for periods that depart from a reference"
ALARM = 3  # the exit code; 1 is an error, and 2 a wrong use of the command


def _every(text: str) -> int | str:
    return int(text) if text.isdecimal() else text


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = f"The exit code is {ALARM} if a period that this call's rows fall in alarms."
    parser.add_argument(
        "reference", metavar="REFERENCE", nargs="?", help="ordinary periods; omit it to go on"
    )
    parser.add_argument(
        "stream",
        metavar="STREAM",
        nargs="?",
        help="the rows to watch, or the new batch; omit it only to change a setting",
    )
    parser.add_argument(
        "--every",
        type=_every,
        help="a period: the calendar's W or MS, a length from the first row such as D or 6h, or a "
        "number of rows",
    )
    parser.add_argument(
        "--state", metavar="STATE.nc", help="made with a REFERENCE; read and updated without one"
    )
    parser.add_argument(
        "--follow", action="store_true", help="compare each period with the recent ones"
    )
    for option, metavar, text in (
        ("--accept", "PERIOD", "take these periods as usual from now on, as 2024-03-11,2024-03-18"),
        ("--mute", "A,B", "never alarm for these columns; n_rows is the number of rows"),
        ("--reset", "SETTING", "first take back the state's follow, accept or mute"),
    ):
        parser.add_argument(
            option, type=inputs.name_list, action="extend", metavar=metavar, help=text
        )
    inputs.add_row_options(parser)
    inputs.add_read_options(parser)
    common.add_method_options(parser)
    common.add_output_options(parser)
    parser.add_argument("--out", metavar="OUT.csv", help="write a line for each period")


def run(args: argparse.Namespace) -> int:
    from fdiv.reading.files import checked_options
    from fdiv.reading.frames import StatedFile
    from fdiv.tasks.monitor.document import document
    from fdiv.tasks.monitor.episodes import period_labels, period_table

    if args.stream is None:  # a lone file is the batch
        args.reference, args.stream = None, args.reference
    # A job that lost its file's name must not pass for a quiet night.
    has_work = args.stream or args.accept or args.mute or args.reset or args.follow
    if not (has_work and (args.reference or args.state)):
        raise InputError("give a reference and a stream, or a batch and --state")
    common.check_outputs(args, [args.reference, args.stream])
    tables: list[object] = [args.reference, args.stream]
    # The monitor reads them, so that a batch is otherwise read as the reference was.
    if stated := inputs.read_options(args):
        given = checked_options(**stated)
        tables = [StatedFile(x, given) if x else None for x in (args.reference, args.stream)]
    options = common.method_options(args) | {"every": args.every, "state": args.state}
    options |= {name: getattr(args, name) for name in ("follow", "accept", "mute", "reset")}
    result = fdiv.monitor(tables[0], tables[1], **options)
    if args.out:
        write_csv(period_table(result), args.out)
    labels = {"start": period_labels(result), "feature": result["feature"].values.tolist()}
    labels |= {name: json.loads(result.attrs[name]) for name in ("muted", "drift")}
    common.show(args, document(result), [args.state or args.stream], (), **labels)
    return ALARM if args.stream and (result["alarm"] & result["is_new"]).any() else 0
