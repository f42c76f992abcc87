"""`export`, for the command line and FairEncoder alike: one point of a model as a file that runs without fairjax."""

import hashlib
from pathlib import Path

import fairjax
from fairjax.checks.gate import Gate
from fairjax.checks.points import kept_notes, point_notes
from fairjax.encoders.model import Model
from fairjax.errors import InputError
from fairjax.files import atomic_write
from fairjax.guarantee.scope import GROUP_USES
from fairjax.messages import Kind, option
from fairjax.options import Options
from fairjax.output.export.onnx_file import onnx_file
from fairjax.output.export.points_table import holds_another_table, points_table
from fairjax.output.export.signature import Signature
from fairjax.output.export.sql import DIALECTS, sql_file
from fairjax.output.folder import check_writable, refuse_to_overwrite
from fairjax.tables.favourable import reversed_reasons

FORMATS = (".onnx", ".sql", ".csv")
TABLE = "people"
COUNTED_MODEL = Kind.for_all(
    "counted-model",
    "This model's gap was {basis} on the table that it was made to release, so nothing is certified for the rows that "
    "an export scores. For a bound on new people, export the model of a sweep.",
)
WITH_REASONS = Kind.for_all(
    "with-reasons",
    "The bound does not cover the reasons, which may give a person's group away. Tell them to that person, and keep "
    "them from whoever decides.",
)


def export(model: Model, point: int, out: Path, options: Options, *, source: Path | None = None) -> dict[str, str]:
    """Write the file, in the format of its ending, and return what it says of itself. `source` is the model's file."""
    if (ending := out.suffix.lower()) not in FORMATS:
        raise InputError(f"cannot tell what to export as {out.name}. End its name in .onnx, .sql or .csv.")
    dialect, table, keep = options.dialect, options.sql_table, list(dict.fromkeys(options.keep))
    for name, value in {"dialect": dialect, "table": table, "keep": keep, "reasons": options.reasons}.items():
        if value and ending != ".sql":
            raise InputError(f"{getattr(option, name)} is for SQL, but {out.name} does not end in .sql.")
    _check_levels(model)
    refuse_to_overwrite([out], [source])
    if ending == ".csv" and holds_another_table(out):
        raise InputError(f"writing {out} would overwrite a table that is not a card. Choose another {option.out}.")
    check_writable(out.parent)
    card, gate = model.card(point), Gate(options.accept)
    if card is None and ending != ".onnx":
        raise InputError(
            f"only a scorecard can be exported as {ending[1:].upper()}, and these levels come from trees. "
            f"End the name in .onnx, or sweep with {option.method:scorecard}."
        )
    notes = [*point_notes(model, point), *model.lasting_notes, *kept_notes(model.columns, keep)]
    said = model.points[point].statement
    notes += [COUNTED_MODEL(basis=said.stated_basis)] * said.counted + [WITH_REASONS()] * options.reasons
    notes += reversed_reasons(model.columns.roles.targets, model.options.positive) if options.reasons else ()
    gate.check(notes)
    about = _about(model, point, source) | (
        {"warnings": " ".join(note.public for note in notes if note.public)} if notes else {}
    )
    if card is None or ending == ".onnx":
        raw = onnx_file(model, point, card, about)
    elif ending == ".sql":
        dialect, table = dialect or DIALECTS[0], TABLE if table is None else table
        raw = sql_file(model, point, card, about, dialect=dialect, table=table, keep=keep, reasons=options.reasons)
    else:
        raw = points_table(card, Signature(model), about)
    out.parent.mkdir(parents=True, exist_ok=True)
    with atomic_write(out) as file:
        file.write(raw)
    return about


def _check_levels(model: Model) -> None:
    rule, way_out = model.encoder.rule, f"Sweep with {option.levels:6}, or with {option.method:scorecard}."
    if rule.entry.output == "noisy" and any(found.sigma > 0 for found in model.points):
        raise InputError(
            f"cannot export the method {rule.name}: its bound holds only after fresh noise is added, and whoever runs "
            f"an export could read the mean, which is not protected. {way_out}"
        )
    if not rule.levels:
        raise InputError(f"only fairjax's own levels can be exported, and the method {rule.name} gives none. {way_out}")


def _about(model: Model, point: int, source: Path | None) -> dict[str, str]:
    digest = hashlib.sha256(source.read_bytes() if source else model.to_bytes()).hexdigest()
    statement = model.points[point].statement
    said, stated = statement.sentence, "estimated" if statement.scope.estimated else "certified"
    return {
        "model": f"{source.name if source else 'a FairEncoder'} (SHA-256 {digest}), point {point}, method "
        f"{model.encoder.rule.name}, trained on {model.origin['source']}, exported by fairjax {fairjax.__version__}",
        "statement": f"Not {stated} for new rows. Of the table that it released: {said}" if statement.counted else said,
        "scope": f"{statement.covers} {GROUP_USES[statement.scope.group_use]} Only the level is covered: not a sum of "
        "points or any other step on the way to it, and not whoever holds this file and the columns that it reads.",
    }
