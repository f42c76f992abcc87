"""The commands and their options. This file imports nothing slow, so `--help` is instant."""

import argparse
import csv
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

import fairjax
from fairjax.errors import InputError

SPEC = """SPEC is COL, COL=VALUE or COL=A,B (those values against the rest), or COL:25,61 (a number cut at these
points; a cut joins the upper band). Columns without a header are named 1, 2, 3."""
STATUS = "Exit status: 0 done; 2 bad input or usage; 3 the budget is not met."
LISTS = {
    "--features": "use only these columns",
    "--drop": "use all but these columns",
    "--categorical": "numbers that are codes for categories",
    "--increasing": "columns whose points on a scorecard may only rise with their value",
    "--decreasing": "columns whose points on a scorecard may only fall",
}


class Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(allow_abbrev=False, **options)

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See {self.prog} --help.")


def parse(argv: Sequence[str]) -> argparse.Namespace:
    """The arguments, with the words that they came from as `argv`."""
    parser = build_parser()
    if not argv:
        parser.print_help()
    return parser.parse_args(_attach_negatives(argv), argparse.Namespace(argv=list(argv)))


def _attach_negatives(argv: Sequence[str]) -> list[str]:
    """argparse would take the value in `--multipliers -1,3` for an option, and name the wrong cause."""
    words: list[str] = []
    for word in argv:
        if words and re.fullmatch(r"--[a-z-]+", words[-1]) and re.match(r"-\.?\d", word):
            words[-1] += f"={word}"
        else:
            words.append(word)
    return words


def names(text: str) -> list[str]:
    """A,B,C. A name that holds a comma goes in double quotes, as in a CSV file."""
    found = [name.strip() for name in next(csv.reader([text.replace("\n", " ")], skipinitialspace=True), [])]
    if not any(found):
        raise argparse.ArgumentTypeError("expected names with commas between, as in age,income")
    return list(filter(None, found))


def numbers(text: str) -> tuple[float, ...]:
    try:
        return tuple(float(part) for part in text.split(","))
    except ValueError:
        raise argparse.ArgumentTypeError(f"expected numbers with commas between, as in 1,3,10, not {text!r}") from None


def header(text: str) -> int | str:
    if text.lower() == "none":
        return "none"
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"expected a line number from 1, or none, not {text!r}")
    return int(text)


def build_parser() -> Parser:
    parser = Parser(
        prog="fairjax", description="Fair and private representations, attacked and certified.", epilog=STATUS
    )
    parser.add_argument("--version", action="version", version=f"fairjax {fairjax.__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, summary, add_options in (
        ("release", "release a table whole or as risk bands, with the gap counted on its rows", _release),
        ("sweep", "train, attack and certify a whole trade-off curve, and choose a point", _sweep),
        ("transform", "release a table through a model, with a certificate", _transform),
        ("export", "write a model's levels as ONNX, or a scorecard as SQL or a table of points", _export),
        ("certify", "check whether a model's bound holds on new rows", _certify),
        ("explain", "show which columns drive a model, and which give the group away", _explain),
        ("audit", "tabulate whom a model's decisions favour, or count and attack any table", _audit),
        ("inspect", "show how a file is read, and the smallest gap that can be certified", _inspect),
    ):
        epilog = STATUS if name in ("transform", "export", "certify", "explain") else f"{SPEC} {STATUS}"
        command = commands.add_parser(
            name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.", epilog=epilog
        )
        add_options(command)
        if name != "export":
            _reading(command)
    return parser


def _release(parser: Parser) -> None:
    *_, training = _training(parser, "release.csv, its certificate, report.html and the run's other files")
    add = parser.add_argument
    add("--whole-table", action="store_true", help="keep the table's own columns; implied without a target")
    add("--min-cell", type=int, metavar="K", help="the fewest people who share a row of a whole table (default 10)")
    add("--format", choices=("csv", "parquet"), default="csv", help="of the release (default csv)")
    _handing_over(parser)
    training.add_argument("--points", type=int, metavar="N", help="how many to train")


def _training(parser: Parser, files: str) -> tuple[Any, Any, Any]:
    """The options that `release` and `sweep` share, and their groups."""
    add = parser.add_argument
    add("table", nargs="?", type=Path, metavar="TABLE", help="a CSV, Excel, Parquet, Stata, SAS or .npy file")
    add("--dataset", metavar="NAME", help="a named dataset in place of TABLE, such as demo or adult")
    add("--out", type=Path, required=True, metavar="DIR", help=f"for {files}")
    add("--verbose", action="store_true", help="also print every point of the curve")

    columns, bound, training = map(parser.add_argument_group, ("columns and rows", "the budget", "training"))
    _roles(columns, required=False)

    add = bound.add_argument
    add("--max-gap", type=float, metavar="G", help="the largest gap that any model may have, such as 0.05")
    add(
        "--min-ratio",
        type=float,
        metavar="R",
        help="for a release or levels, the smallest ratio of selection rates, such as 0.8",
    )
    _comparison(bound)

    add = training.add_argument
    add("--levels", type=int, metavar="K", help="give each row one of K ordered bands (2 to 64), without noise")
    add("--score", metavar="COL", help="repair your own model's score, in place of learning the target")
    add("--select", type=float, metavar="SHARE", help="with a score, the share of people to select, such as 0.2")
    add("--read-group", action="store_true", help="let the encoder read the group, which is unlawful in some settings")
    add("--epochs", type=int, metavar="N", help="passes over the training rows; levels take at least 300")
    add("--seed", type=int, default=0, metavar="N", help="of the split and the training, never of a release's noise")
    return columns, bound, training


def _comparison(parser: Any) -> None:
    add = parser.add_argument
    add("--criterion", choices=("parity", "odds", "opportunity"), default="parity", help="default parity")
    add("--given", metavar="SPEC", help="compare the groups within each class of this column")


def _sweep(parser: Parser) -> None:
    columns, bound, training = _training(parser, "curve.csv, curve.png, report.html, model.fairjax")
    add = columns.add_argument
    add("--no-target", action="store_true", help="train for privacy; a known target is only scored")
    add("--test", type=Path, metavar="TABLE", help="the held-out rows")
    add(
        "--holdout",
        type=float,
        metavar="FRACTION",
        help="or else the share of rows to hold out (default 0.3, or 0.1 for erase)",
    )
    bound.add_argument(
        "--confidence", type=float, default=0.95, metavar="P", help="that all the bounds hold (default 0.95)"
    )

    add = training.add_argument
    add(
        "--method",
        default="certified",
        metavar="NAME",
        help="certified (default), scorecard, cfb, cpf, ce-optarl, mlp, ...",
    )
    _lists(training, "--increasing", "--decreasing")
    add("--multipliers", type=numbers, metavar="1,3,10", help="train exactly these points")
    add("--points", type=int, metavar="N", help="or else so many, placed for you")
    add("--repeats", type=int, default=1, metavar="N", help="seeds for each multiplier; each is a point")
    add("--dim", type=int, metavar="D", help="columns of the representation")
    add("--resume", action="store_true", help="go on from the checkpoint that a killed sweep left in DIR")
    add("--distributed", action="store_true", help="share the points among the processes of a multi-host job")


def _transform(parser: Parser) -> None:
    _model_and_table(parser)
    add = parser.add_argument
    add("--max-gap", type=float, metavar="G", help="or else the most useful point certified within this")
    add("--out", type=Path, required=True, metavar="FILE", help="the release, as CSV or .parquet")
    add("--id", metavar="COL", help="give an unchanged person the same output every time; written only if kept")
    add("--strict", action="store_true", help="write nothing, with status 3, unless certified within the budget")
    _handing_over(parser)


def _handing_over(parser: Parser) -> None:
    add = parser.add_argument
    add("--keep", type=names, action="extend", default=[], metavar="A,B", help="copy these columns into the release")
    add("--shuffle", action="store_true", help="write the rows in random order")


def _export(parser: Parser) -> None:
    _model(parser)
    parser.add_argument("--out", type=Path, required=True, metavar="FILE", help="ends in .onnx, .sql or .csv")
    add = parser.add_argument_group("SQL").add_argument
    add("--dialect", metavar="D", help="postgres (default), duckdb, sqlite, spark, bigquery or snowflake")
    add("--table", metavar="NAME", help="the table to score (default people)")
    add("--keep", type=names, action="extend", default=[], metavar="A,B", help="select these columns beside the level")


def _certify(parser: Parser) -> None:
    _model_and_table(parser)
    _json(parser)


def _explain(parser: Parser) -> None:
    _model_and_table(parser)
    parser.add_argument("--out", type=Path, metavar="FILE", help="for each row's main reasons, as CSV or .parquet")
    _json(parser)


def _audit(parser: Parser) -> None:
    parser.add_argument("table", type=Path, metavar="TABLE", help="the rows, with the sensitive columns")
    _roles(parser, required=True)
    add = parser.add_argument
    add(
        "--decision",
        action="append",
        default=[],
        metavar="SPEC",
        help="whom a model selects; repeat it to compare models",
    )
    add(
        "--score",
        action="append",
        default=[],
        dest="scores",
        metavar="COL",
        help="a model's score, counted above its median",
    )
    _comparison(parser)
    add("--out", type=Path, metavar="DIR", help="for audit.html and audit.json")
    _json(parser)


def _inspect(parser: Parser) -> None:
    parser.add_argument("table", type=Path, metavar="TABLE", help="the file to look at")
    parser.add_argument("--sensitive", action="append", default=[], metavar="SPEC", help="also count these groups")
    _lists(parser, "--categorical")
    _json(parser)


def _roles(parser: Any, *, required: bool) -> None:
    about = "what to protect; repeat it, and the groups are the combinations"
    add = parser.add_argument
    add("--sensitive", action="append", default=[], required=required, metavar="SPEC", help=about)
    add(
        "--target", action="append", default=[], metavar="SPEC", help="what the recipient will predict; may be repeated"
    )
    add("--positive", metavar="LABEL", help="the favourable label of a target with two")
    add("--target-type", choices=("classes", "real"), help="what a target of numbers is, in place of the guess")
    _lists(parser, "--features", "--drop", "--categorical")
    add("--person", metavar="COL", help="the column that is equal for the rows of one person")
    add("--weight", metavar="COL", help="survey weights: how many people each row stands for")
    add("--distinct-people", action="store_true", help="rows that look like copies are different people")


def _lists(parser: Any, *flags: str) -> None:
    for flag in flags:
        parser.add_argument(flag, type=names, action="extend", default=[], metavar="A,B", help=LISTS[flag])


def _model(parser: Parser) -> None:
    parser.add_argument("model", type=Path, metavar="MODEL", help="the model.fairjax that a sweep wrote")
    parser.add_argument("--point", type=int, metavar="I", help="a point of curve.csv (default: the chosen one)")


def _model_and_table(parser: Parser) -> None:
    _model(parser)
    parser.add_argument("table", type=Path, metavar="TABLE", help="the rows, with the columns that the model reads")


def _json(parser: Parser) -> None:
    parser.add_argument("--json", action="store_true", help="print the result as JSON")


def _reading(parser: Parser) -> None:
    add = parser.add_argument_group("reading the table (guessed unless given)").add_argument
    add("--header", type=header, metavar="N|none", help="the line of the column names, counted from 1")
    add("--names", type=names, default=[], metavar="A,B", help="the column names")
    add("--missing", action="append", default=[], metavar="TOKEN", help="one more way to write a missing value")
    add("--labels", type=Path, metavar="TABLE", help="columns that go beside the table's, such as a .npy file's")
    add("--separator", metavar="C", help="one character, or tab, space, comma, semicolon or pipe")
    add("--decimal", metavar=".|,", help="the decimal mark")
    add("--encoding", metavar="NAME", help="such as cp1251")
    add("--sheet", metavar="NAME|N", help="a workbook's sheet")
    add("--dayfirst", action=argparse.BooleanOptionalAction, help="whether 01/02/2020 is in February")
