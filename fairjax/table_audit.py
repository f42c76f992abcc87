"""`audit_table`, the Python face of `fairjax audit`."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from fairjax.columns.frames import as_table, in_python, is_labels, with_text_names
from fairjax.columns.roles import Task
from fairjax.columns.values import label
from fairjax.messages import spelling
from fairjax.reading import tidy_frame
from fairjax.workflow.audit import audit

Names = str | Sequence[str]


def audit_table(
    frame: Any,
    *,
    sensitive: Names,
    decision: Names = (),
    score: Names = (),
    target: Names = (),
    criterion: str = "parity",
    given: str | None = None,
    person: str | None = None,
    weight: str | None = None,
    positive: Any = None,
    target_type: str | None = None,
    features: Names = (),
    drop: Names = (),
    categorical: Names = (),
    distinct_people: bool = False,
    out: str | os.PathLike[str] | None = None,
) -> dict[str, Any]:
    """Tabulate whom a model's decisions or scores favour or, without any, count and attack the table's columns.

    The options are those of `fairjax audit`, and the result is its JSON. `pd.DataFrame(result["impact"])` is the table
    of selection rates.
    """
    with spelling(in_python):
        written = pd.DataFrame(with_text_names(as_table(frame, fitting=False)))
        table = tidy_frame(written, "the table")
        strings = [name for name in _listed(target) if name in written and is_labels(written[name])]
        task = Task(
            _listed(sensitive),
            _listed(target),
            positive=None if positive is None else label(positive),
            features=_listed(features),
            drop=_listed(drop),
            categorical=(*_listed(categorical), *strings),
            target_type=target_type,
            given=given,
            person=person,
            weight=weight,
        )
        judged = {"decisions": _listed(decision), "scores": _listed(score)}
        found = audit(table, task, **judged, criterion=criterion, distinct_people=distinct_people)
        if out is not None:
            from fairjax.report.audit_page import check_audit_folder, write_audit  # slow to import

            check_audit_folder(Path(out))
            write_audit(Path(out), found)
        return found


def _listed(names: Names | None) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(map(str, () if names is None else names))
