"""`audit`: what anybody's table gives away."""

from typing import Any

from fairjax.checks.copies import copies_among
from fairjax.columns.preparing import prepare
from fairjax.columns.roles import Rows, Task
from fairjax.evaluation.attack import ATTACKERS, Attack
from fairjax.evaluation.auditing import audit_rows
from fairjax.evaluation.metrics import Criteria
from fairjax.evaluation.sizes import small_groups
from fairjax.messages import Alerts, Kind
from fairjax.reading import Table
from fairjax.release.certificate_file import plain

FIGURES = ("accuracy", "auc", "r2", "dp_gap", "eo_gap", "error_gap", "attacker_accuracy", "linear_attacker_accuracy")
BLIND_MARGIN = 0.1  # an attack with more sampling error than this could miss a plain leak
NOT_ATTACKED = Kind("not-attacked", "Column {column!r} was not attacked: {reason}.")


def audit(table: Table, task: Task, *, distinct_people: bool = False) -> dict[str, Any]:
    """Attack every column but the groups and the target, and say in words whether they leak. JSON-safe."""
    data, alerts = prepare(Rows(table.frame, table.source), task, validation=0), Alerts()
    held = data.test.group_sizes
    unread = [NOT_ATTACKED(column=name, reason=reason) for name, reason in data.left_out.items()]
    alerts.tell((*table.notes, *data.notes, *unread, *small_groups(data.groups, held)))
    alerts.tell(() if distinct_people else copies_among((data.train, data.test), data.groups))
    found = audit_rows(data.train, data.test, data.layout, Criteria())
    leaks = True if found.attack.leaks else None if found.attack.margin > BLIND_MARGIN else False
    return {
        "leaks": leaks,
        "verdict": _verdict(found.attack, leaks),
        **{name: plain(found.figures.get(name)) for name in FIGURES},
        "chance": found.attack.chance,
        "margin": found.attack.margin,
        "attackers": found.attack.scores,
        "columns": list(data.coding.schema.columns) if data.coding else [],
        "held_out_rows": dict(zip(data.groups, held, strict=True)),
        "positive": data.labels[1] if len(data.labels) == 2 else None,
        "warnings": alerts.words,
    }


def _verdict(attack: Attack, leaks: bool | None) -> str:
    score = (
        f"the strongest attacker, {ATTACKERS[attack.strongest]}, recovers the group with a balanced accuracy of "
        f"{attack.accuracy:.3f} ± {attack.margin:.3f}, where chance is {attack.chance:.3f}"
    )
    if leaks is None:
        return f"Too few rows to tell: {score}. Bring more rows of the smallest groups."
    if leaks:
        return f"This table leaks: {score}."
    return f"No leak found: {score}. That is not a proof; only a certificate bounds every attacker."
