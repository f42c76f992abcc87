"""From a judged curve to its `Result`: who pays for parity, and all of it in words."""

from collections.abc import Iterator

import numpy as np

from fairjax.checks.subgroups import find_subgroups
from fairjax.columns.division import NO_GROUP
from fairjax.columns.schema import Schema
from fairjax.encoder.model import NOT_INDEPENDENT
from fairjax.evaluation.assessment import Assessment
from fairjax.evaluation.claim import Claim
from fairjax.evaluation.downstream import Skill, skill
from fairjax.evaluation.selection_rates import Cutoff, Regrouped, Selection, scores_of, selected_by, thresholds
from fairjax.evaluation.verdict import findings, no_benefit, no_point
from fairjax.sample import Sample
from fairjax.workflow.cautions import cautions
from fairjax.workflow.result import Evidence, GroupRows, Result, TargetName
from fairjax.workflow.swept import Swept, group_sizes


def summarise(swept: Swept) -> Result:
    data, origin, alerts, found, raw, model = swept
    claim, evidence = model.claim(found.shown or 0), _evidence(swept)
    outcome, sentences, hidden = _verdict(swept, claim, evidence)
    roles, bound = data.coding and data.coding.roles, None if found.shown is None else found.bounds[found.shown]
    targets = [TargetName(t.column, t.labels) for t in roles.targets] if roles else [TargetName("label", data.labels)]
    strata = roles.stratum_names(claim.criterion) if roles else [None, *data.labels][claim.criterion != "parity" :]
    return Result(
        outcome=outcome,
        verdict=sentences,
        cautions=hidden,
        doubts=tuple(str(note) for note in alerts.told if note.kind.voids or note.kind.grave),
        claim=claim,
        budget=model.budget,
        method=model.encoder.name,
        assessment=found,
        baseline=raw,
        evidence=evidence,
        groups=data.groups,
        group_rows=tuple(map(GroupRows, *map(group_sizes, (data.train, data.validation, data.test)))),
        strata=tuple(None if code is None else strata[code] for code in found.test.cells.stratum_labels),
        cross_table=bound.table if bound else None,
        targets=tuple(targets),
        target_trained=bool(targets) and model.plan["use_target"],
        features=_described(data.coding.schema) if data.coding else {},
        roles=roles.columns if roles else {},
        left_out=data.left_out,
        warnings=tuple(alerts.words),
        origin=origin,
        without_group=sum(int((part.groups < 0).sum()) for part in (data.train, data.validation)),
        coverage=min((note.fields["share"] for note in data.notes if note.kind is NO_GROUP), default=1.0),
        void=model.void,
    )


def _verdict(swept: Swept, claim: Claim, evidence: Evidence) -> tuple[str, tuple[str, ...], tuple[str, ...]]:
    """The `outcome`, `verdict` and `cautions` of a `Result`."""
    found, raw, budget = swept.assessment, swept.raw, swept.model.budget
    if found.chosen is None:
        void = (f"No bound would be valid with any budget, since {NOT_INDEPENDENT}.",) * swept.model.void
        return "unmet" if budget else "unusable", (no_point(found.table, budget), *void), ()
    row, hidden = swept.model.points[found.chosen], tuple(cautions(evidence, claim))
    useless = no_benefit(row, list(_skills(found, found.chosen)), claim, raw)
    sentences = (useless, claim.sentence, *hidden, *findings(row, claim, budget, raw, evidence.cutoffs))
    outcome = "uncertified" if claim.obstacle else "no benefit" if useless else "certified"
    return outcome, tuple(filter(None, sentences)), hidden


def _skills(found: Assessment, point: int) -> Iterator[Skill]:
    """For each target, on the rows that give the figures."""
    detail = found.detail(point)
    for use, outcome in zip(detail.uses if detail else (), found.test.rows.outcomes, strict=True):
        yield skill(use.predictions[0][outcome.known], outcome.labels[outcome.known], int(outcome.known.sum()))


def _evidence(swept: Swept) -> Evidence:
    data, found, scores = swept.data, swept.assessment, swept.raw and swept.raw.scores
    detail = None if found.shown is None else found.detail(found.shown)
    if not (detail and detail.uses and data.coding):
        return Evidence()
    at = scores.positions if scores else slice(None)
    rows, (first, second) = found.test.rows.take(at), (drawn[at] for drawn in detail.uses[0].predictions)
    outcome, raw = rows.outcomes[0], scores.prediction if scores else None
    label = int(np.bincount(outcome.codes[outcome.known]).argmax()) if outcome.classes > 2 else 1
    released, before = selected_by(first, label), None if raw is None else selected_by(raw, label)

    def by(codes: np.ndarray, count: int) -> tuple[Selection, Selection | None]:
        whom = codes, count, rows.weights
        return Selection.of(released, *whom), None if before is None else Selection.of(before, *whom)

    regrouped = (Regrouped(column, names, *by(codes[at], len(names))) for column, names, codes in data.originals)
    treated, plan = (released, before) if outcome.classes else (first, raw), swept.model.plan
    search = {"confidence": plan["confidence"], "seed": plan["seed"], "label": label}
    subgroups = find_subgroups(data.coding.schema, rows, *treated, **search)
    return Evidence(label, tuple(_cutoffs(rows, first, second, raw)), tuple(regrouped), tuple(subgroups))


def _cutoffs(rows: Sample, first: np.ndarray, second: np.ndarray, raw: np.ndarray | None) -> Iterator[Cutoff]:
    scores, again, before = (None if part is None else scores_of(part) for part in (first, second, raw))
    if scores is None or again is None:
        return
    whom = rows.groups, rows.group_count, rows.weights
    for cut in thresholds(scores, rows.weights):
        released, matched = Selection.of(scores >= cut, *whom), None
        if before is not None:
            matched = Selection.of(before >= thresholds(before, rows.weights, [released.share])[0], *whom)
        yield Cutoff(released, matched, float(np.average((scores >= cut) != (again >= cut), weights=rows.weights)))


def _described(schema: Schema) -> dict[str, str]:
    described: dict[str, str] = {}
    for feature in schema.features:
        if feature.kind == "missing":
            described[feature.column] += ", some missing"
        else:
            described[feature.column] = f"category, {len(feature.levels):,} values" if feature.levels else feature.kind
    return described
