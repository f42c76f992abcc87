"""`release`: a table in, and what stands in for it out, with the gap counted on those very rows."""

import os
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from fairjax.encoders.plan import Plan
from fairjax.jobs.loading import counted, counted_from_file
from fairjax.jobs.pipeline import run_pipeline
from fairjax.kinds.run import Run
from fairjax.messages import spelling
from fairjax.options import Options, with_options
from fairjax.output.folder import Folders
from fairjax.output.report.saving import verdict_html, write_report
from fairjax.output.results import Published, publish_release
from fairjax.tables.frames import in_python, table_with_roles
from fairjax.tables.origin import Origin


def release(options: Options, command: str = "", *, progress: bool = False) -> tuple[Run, Published]:
    """Release a file or a named dataset into its folders. `command` is the one that the report gives to repeat it."""
    with Folders.for_release(options) as folders:
        run = run_pipeline(counted_from_file(options, command=command, progress=progress))
        return run, publish_release(run, folders)


@dataclass(frozen=True, eq=False)
class ReleasedTable:
    """What `release_table` returns.

    Attributes:
        table: the release, for the recipient.
        certificate: its certificate, as the certificate file has it.
        curve: the table of all points, which is empty for a whole table.
    """

    table: pd.DataFrame
    certificate: dict[str, Any]
    curve: pd.DataFrame
    _run: Run | None = field(default=None, repr=False)

    def write_report(self, path: str | os.PathLike[str]) -> None:
        """Write the owner's report, as one HTML page. It may quote the table, so it is not for the recipient."""
        write_report(self._run, path)

    def _repr_html_(self) -> str:
        return verdict_html(self._run.summary() if self._run else [self.certificate["statement"]])

    def __getstate__(self) -> dict[str, Any]:
        """A pickle may be handed over, so it must not hold the raw rows."""
        return vars(self) | {"_run": None}


@with_options
def release_table(frame: Any, **options: Any) -> ReleasedTable:
    """Release a table whole, or as a few ordered levels for each target, with the gap counted on these very rows.

    It does what `fairjax release` does, and writes the same files if it is given `out`. The result keeps the frame's
    order and index, unless it is shuffled. It raises `BudgetError` if no safe release is within the budget.

    Returns:
        The release as `table`, its `certificate` as a dict, and the `curve`, which is empty for a whole table. The
        result's `write_report(path)` writes the owner's report.

    Example:
        >>> import numpy as np, pandas as pd, fairjax
        >>> rng = np.random.default_rng(0)
        >>> sex = rng.choice(["female", "male"], 200)
        >>> people = pd.DataFrame({"sex": sex, "hours": rng.normal(36 + 4 * (sex == "male"), 8)})
        >>> released = fairjax.release_table(people, sensitive="sex", max_gap=0.05)
        >>> list(released.table), released.certificate["certified_gap"] <= 0.05
        (['hours'], True)
    """
    with spelling(in_python):
        asked = Options.of("release_table", options)
        plan = Plan.of_release(asked, targeted=bool(asked.target))
        with Folders.for_release(plan) as folders:
            table, task, written = table_with_roles(frame, plan)
            run = run_pipeline(counted(table, task, plan, Origin.of_frame(frame, table.source), written.__getitem__))
            published = publish_release(run, folders)
        released = published.table
        # Reading made text of the labels, and tidied them.
        if plan.whole_table and isinstance(frame, pd.DataFrame) and written.shape[1] == frame.shape[1]:
            released = released.set_axis(frame.columns[written.columns.get_indexer(released.columns)], axis=1)
        return ReleasedTable(released, published.certificate, run.table, run)
