"""What is claimed of a release, in figures and in plain words. Every interface and file takes them from here."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from fairjax.guarantee import estimates
from fairjax.guarantee.certificate import Certificate
from fairjax.guarantee.counted import counted_gap, counted_ratio
from fairjax.guarantee.ledger import Ledger
from fairjax.guarantee.outputs import LevelOutput
from fairjax.guarantee.scope import GAP_NAMES, Scope
from fairjax.messages import Finding, Kind, count, listing, quote, round_down, round_up
from fairjax.sample import Sample

NEW_PEOPLE, COUNTED, ESTIMATED = "new people", "counted", "estimated"
ASSUMPTION = (
    "It assumes that the probabilities are calibrated and that, within a true group, they tell nothing more of the "
    "output."
)
NOT_INDEPENDENT = "the rows behind the bound were not independent people"
NOT_COUNTED = "the groups cannot be counted on these rows"
OF_WHOLE_TABLE = (
    "A model applied to raw rows. They have the same columns, so this mistake is easy to make.",
    "Somebody who already knows many people's groups. The make-up of the people who share a row is nearly fixed, so "
    "known members tell on the others.",
    "Anonymity. No value is one person's own, but a row's labels together are a real person's, and a whole row may be.",
    "Decisions about individuals, which rest partly on a neighbour's values.",
)
OF_ATTRIBUTES = (
    "The intersections of the attributes. A model may treat one combination very differently from another, and the "
    "output may tell one attribute to somebody who knows another.",
)
OF_PROBABILITIES = (
    "Probabilities that are not calibrated for these people. The true gap may then be larger.",
    "An output that goes with the probabilities within a true group, as it may if an address went into both.",
)
# Under opportunity, rows with a negative outcome are left out by the criterion itself, and need no warning.
LEFT_OUT = {
    "other_groups": Kind.for_all(
        "other-groups",
        "{source} has {rows} of groups that the statement is not about. Nothing limits how they are treated.",
    ),
    "no_group": Kind.for_all(
        "rows-without-group", "{source} has {rows} without a group, which the {check} leaves out."
    ),
    "zero_weight": Kind.for_all("rows-of-no-weight", "{source} has {rows} of weight 0, which the {check} leaves out."),
    "no_class": Kind.for_all(
        "rows-without-class",
        "{source} has {rows} whose {given!r} is missing, or is a class that the statement is not about. "
        "Nothing limits how they are treated.",
    ),
    "no_outcome": Kind.for_all(
        "rows-without-outcome",
        "{source} has {rows} without a known outcome, which the {check} leaves out: "
        "its criterion compares people by their outcome.",
    ),
    "alone": Kind.for_all(
        "one-group-strata",
        "All rows with {strata} are of one group, so the count compares {rows} with nobody and says nothing of them.",
    ),
}
NO_ATTRIBUTE = Kind.for_all(
    "rows-without-attribute", "{source} has {rows} without {spec!r}, which count for the other attributes alone."
)
GROUP_LEFT_OUT = Kind.for_all("group-left-out", "No row of {groups} is counted, so the statement says nothing of them.")
_OVER_BUDGET = "On these rows the {figure} is {gap:g} and the ratio {ratio:g}, outside the budget of {budget}."
OVER_BUDGET = Kind(
    "counted-over-budget",
    _OVER_BUDGET + " Use {option.release}, which fits levels to these very rows.",
    _OVER_BUDGET,
    outcome="refuse",
)
ONE_GROUP = Kind(
    "one-group-level",
    "Some released values are had by people of one group only, {rows} in all, and so can give their group away. "
    "Fewer {option.levels}, or a {option.min_ratio}, prevent that.",
    "Some released values are had by people of one group only, and so can give their group away.",
)


@dataclass(frozen=True, eq=False)
class Statement:
    """What holds of every model of a release: a count of its rows, or a bound for new people.

    Attributes:
        basis: `counted` or `new people`. With probabilities, whom the figures are estimated for.
        gap, ratio: the largest gap and the smallest ratio of selection rates. The ratio is NaN unless there are levels.
        confidence: the probability that a bound for new people holds.
        failure: why these figures cannot be certified, or nothing.
        ledger: of the rows at hand: those that are released, or else the held-out ones. A model file keeps none.
        lone_strata: the names of the strata that a count left out for having one group only.
        certificate: how a bound for new people came about, with groups and strata as codes.
        parts: the statement about each attribute, if they are compared separately. The figures are their worst.
        intersection_gap: then the gap between the intersections, counted on the rows at hand. Nothing limits it.
    """

    scope: Scope
    basis: str
    gap: float
    ratio: float = math.nan
    confidence: float = math.nan
    failure: str = ""
    ledger: Ledger | None = None
    lone_strata: tuple[str, ...] = ()
    certificate: Certificate | None = None
    parts: tuple["Statement", ...] = ()
    intersection_gap: float = math.nan

    @classmethod
    def count(cls, scope: Scope, output: LevelOutput | pd.DataFrame, rows: Sample) -> "Statement":
        """Count levels, or the distinct rows of a table. `rows` has their groups, strata and weights."""
        return cls.of_ledger(scope, Ledger.of(rows, scope.criterion, output))

    @classmethod
    def of_ledger(cls, scope: Scope, ledger: Ledger) -> "Statement":
        """The count of the rows in a ledger or, for probabilities, the confidence limits."""
        if scope.attributes:
            whole = cls(scope, COUNTED, math.nan, ledger=ledger)
            parts = [cls.of_ledger(part.scope, part.ledger or ledger) for part in whole.divided()]
            return replace(whole, ledger=ledger.closed()).made_of(parts)
        lone, ledger = tuple(filter(None, (scope.strata[at] for at in ledger.lone_strata))), ledger.closed()
        gap, ratio, failure = counted_gap(ledger.table), counted_ratio(ledger.table), ""
        if not ledger.rows.any():
            gap, ratio, failure = 1.0, math.nan, NOT_COUNTED
        elif scope.estimated:
            gap, ratio = estimates.limits(ledger.table, ledger.own_errors, estimates.DELTA)
        confidence = 1 - estimates.DELTA if scope.estimated else math.nan
        return cls(scope, COUNTED, gap, ratio, confidence, failure, ledger, lone)

    def divided(self) -> list["Statement"]:
        """One for each comparison, with its own scope and ledger. Their figures are still this one's."""
        return [
            replace(self, scope=scope, ledger=self.ledger and self.ledger.merged(attribute.classes), parts=())
            for scope, attribute in zip(self.scope.divided(), self.scope.attributes, strict=False)
        ] or [self]

    def made_of(self, parts: Sequence["Statement"]) -> "Statement":
        """With the figures of these, which are what became of `divided`."""
        if not self.scope.attributes:
            return parts[0]
        assert self.ledger is not None
        whole = np.min([attribute.classes for attribute in self.scope.attributes], axis=0) >= 0
        worst = max(parts, key=lambda part: part.gap)
        return replace(
            self,
            gap=worst.gap,
            ratio=float(np.min([part.ratio for part in parts])),
            failure=worst.failure,
            certificate=worst.certificate,
            parts=tuple(parts),
            intersection_gap=counted_gap(self.ledger.table[:, whole]),
        )

    @property
    def stated_basis(self) -> str:
        return ESTIMATED if self.scope.estimated else self.basis

    @property
    def about(self) -> str:
        return "these rows" if self.counted else NEW_PEOPLE

    @property
    def certified(self) -> bool:
        return not (self.obstacle or self.scope.estimated)

    @property
    def gaps(self) -> dict[str, float]:
        """From each attribute's SPEC to its gap, if they are compared separately."""
        return {
            attribute.spec: 1.0 if self.obstacle else part.gap
            for attribute, part in zip(self.scope.attributes, self.parts, strict=False)
        }

    @property
    def seen(self) -> tuple[float, float]:
        """The gap and the ratio on the rows at hand, with no allowance for sampling error."""
        if self.parts:
            gaps, ratios = zip(*(part.seen for part in self.parts), strict=True)
            return max(gaps), min(ratios)
        assert self.ledger is not None
        table = self.ledger.table
        return self.certificate.distance if self.certificate else counted_gap(table), counted_ratio(table)

    @property
    def estimate(self) -> dict[str, float] | None:
        """For probabilities, `seen` by the regression and by weighting, which understates a disparity."""
        if not (self.ledger and self.ledger.weights is not None and self.ledger.weights.shape[2] > 1):
            return None
        tables = {"": self.ledger.table, "weighted_": self.ledger.weights}
        figures = {"gap": counted_gap, "ratio": counted_ratio}
        return {way + name: figure(table) for way, table in tables.items() for name, figure in figures.items()}

    @property
    def covered(self) -> dict[str, int]:
        """The rows at hand of each group that is compared."""
        return {
            name: rows
            for part in (self.parts if self.counted else ()) or self.divided()
            if part.ledger
            for name, rows in zip(part.scope.groups, part.ledger.covered.tolist(), strict=True)
        }

    @property
    def counted(self) -> bool:
        return self.basis == COUNTED

    @property
    def void(self) -> bool:
        """Whether the bound rests on an assumption that the rows belie. A count rests on none."""
        return not (self.counted or self.scope.independent)

    @property
    def obstacle(self) -> str:
        """Why nothing is certified, or nothing."""
        return self.failure or (NOT_INDEPENDENT if self.void else "")

    @property
    def certified_gap(self) -> float:
        return 1.0 if self.obstacle else self.gap

    @property
    def certified_ratio(self) -> float:
        return 0.0 * self.ratio if self.obstacle else self.ratio

    @property
    def budget_met(self) -> bool | None:
        """None if there is no budget."""
        budget = self.scope.budget
        return not self.obstacle and bool(budget.met_by(self.gap, self.ratio)) if budget else None

    @property
    def groups(self) -> tuple[str, ...]:
        """Those that it is about: for a count, only those of which a row was counted."""
        if self.scope.attributes:
            return tuple(dict.fromkeys(name for part in self.parts or self.divided() for name in part.groups))
        if not (self.counted and self.ledger and self.ledger.rows.any()):
            return self.scope.groups
        return tuple(name for name, rows in zip(self.scope.groups, self.ledger.covered, strict=True) if rows)

    @property
    def sentence(self) -> str:
        scope, groups = self.scope, self.groups
        reads = " The encoder reads the group." if scope.group_use == "read" else ""
        if self.obstacle:
            unbounded = "nothing bounds the gap of a model trained on this representation"
            return f"Not {ESTIMATED if scope.estimated else 'certified'}: {self.obstacle}, so {unbounded}.{reads}"
        gap, model = round_up(self.gap), "of the released rows" if scope.min_cell else "trained on this representation"
        start = (
            f"Certified for {self._rows_counted}: counted on them,"
            if self.counted
            else f"Certified: with {100 * self.confidence:g}% confidence,"
        )
        between = (
            f"{quote(groups[0])} and {quote(groups[1])}" if len(groups) == 2 else f"any two of {listing(groups, 5)}"
        )
        if scope.estimated:
            whom, sure = self._rows_counted if self.counted else NEW_PEOPLE, f"{100 * self.confidence:g}% confidence"
            sure += " in each limit" * self.counted
            start = f"From the groups' probabilities it is estimated for {whom}, with {sure}, that"
        between = "two groups of any one attribute" if scope.attributes else between
        return (
            f"{start} no model {model} can treat {between} more than {100 * gap:.1f} percentage "
            f"points apart{scope.among} ({GAP_NAMES[scope.criterion]} at most {gap:g}).{self._ratio_sentence}"
            + self._weights_sentence
            + self._series_sentence
            + (" This says nothing about other people." if self.counted else "")
            + reads
            + self._groups_sentence
        )

    @property
    def _groups_sentence(self) -> str:
        if len(self.parts) < 2:
            return f" {ASSUMPTION}" * self.scope.estimated
        each = "; ".join(
            f"{quote(spec)}, gap {round_up(gap):g}" + f" and ratio {round_down(part.ratio):g}" * (part.ratio > 0)
            for (spec, gap), part in zip(self.gaps.items(), self.parts, strict=True)
        )
        where = "" if self.counted else " on the held-out rows"
        return (
            f" Each attribute is compared on its own: {each}. Nothing limits the gap between their intersections, "
            f"which is {round_up(self.intersection_gap):g}{where}."
        )

    @property
    def _rows_counted(self) -> str:
        if not (self.ledger and self.ledger.left_out.any()):
            return "these rows"
        return f"{self.ledger.covered.sum():,} of these {self.ledger.total:,} rows"

    @property
    def _ratio_sentence(self) -> str:
        if math.isnan(self.ratio):
            return ""
        if (ratio := round_down(self.ratio)) <= 0:
            return " The ratio of selection rates has no bound above 0, since some level is too rare in some group."
        return f" No model can select one group at less than {ratio:g} times the rate of another{self.scope.among}."

    @property
    def _weights_sentence(self) -> str:
        if not (weight := self.scope.weight):
            return ""
        heads = ""
        if self.scope.min_cell and self.ledger:
            gap = max(counted_gap(part.ledger.rows) for part in self.parts or [self] if part.ledger)
            heads = f"; counted by heads, the gap is at most {round_up(gap):g}"
        return f" The rates are weighted by {quote(weight)}{heads}."

    @property
    def _series_sentence(self) -> str:
        if self.scope.joined_gap is None:
            return ""
        return (
            " Joined with the earlier releases of its series, a person's rows tell only the cell that they were first "
            f"in, and those cells had a gap of at most {round_up(self.scope.joined_gap):g} among the people who came "
            "in together."
        )

    @property
    def _joined(self) -> str:
        if not self.scope.min_cell:
            return "Several releases of one person joined together: from other points, other models or fresh noise."
        joined = "Two releases of the same people, joined, unless they are of one series."
        absent = (
            " Nor what it tells that somebody is in one release of the series, or in one class, and not in another."
        )
        return joined + absent * (self.scope.joined_gap is not None)

    @property
    def covers(self) -> str:
        weighted = self.scope.weight
        if self.counted:
            whom = "on the rows of this release that were counted" + (", each by its weight" if weighted else "")
        else:
            whom = "on new people from the population of the held-out rows, with one row and one draw each"
            whom += ", weighted as those rows are" if weighted else ""
        reads = "a released row" if self.scope.min_cell else "the representation"
        return f"Any model whose only input is {reads}, {whom}. The model may be trained on the target."

    @property
    def not_covered(self) -> tuple[str, ...]:
        scope = self.scope
        for_new_people = (
            "Several rows per person" + (": the bound is for one of them, taken at random." if scope.person else "."),
            "The people in the training rows.",
            *(["People with a larger weight than any of their group in the table."] if scope.weight else []),
        )
        return (
            *(OF_WHOLE_TABLE if scope.min_cell else ()),
            "A model that also reads kept columns, ids, the order of the rows or the target.",
            self._joined,
            "Another population, or a part of this one, such as one region or only married people. Equal treatment of "
            "whole groups can hide large differences within such a part.",
            *(("Anybody who is not in this release.",) if self.counted else for_new_people),
            *(["The gap between the groups as wholes: they are compared within each class alone."] * bool(scope.given)),
            *(OF_ATTRIBUTES if scope.attributes else OF_PROBABILITIES if scope.estimated else ()),
            "Equalised odds or equal error rates: parity is a different criterion."
            if scope.criterion == "parity"
            else "Parity, or an attacker who tries to recover the group: this criterion bounds neither.",
            "Differential privacy: facts about a person other than their group may be recovered.",
            *(() if scope.min_cell else ["Anyone who holds the model file. It is not for the recipient."]),
        )

    def notes(self, source: str) -> Iterator[Finding]:
        """What the ledger shows against a release of the table `source`."""
        if (ledger := self.ledger) is None:
            return
        if self.counted and not self.obstacle and self.budget_met is False:
            figures = {"gap": round_up(self.gap), "ratio": round_down(self.ratio), "budget": self.scope.budget}
            yield OVER_BUDGET(
                figure="gap, at its confidence limit," if self.scope.estimated else "counted gap", **figures
            )
        facts = {"source": source, "given": self.scope.given, "strata": listing(self.lone_strata, 5)}
        for reason, rows in ledger.reasons.items():
            if rows and reason in LEFT_OUT and (reason != "alone" or self.lone_strata):
                yield LEFT_OUT[reason](rows=count(rows, "row"), check="count" if self.counted else "check", **facts)
        for attribute in self.scope.attributes:
            if rows := int(ledger.covered[np.less(attribute.classes, 0)].sum()):
                yield NO_ATTRIBUTE(source=source, rows=count(rows, "row"), spec=attribute.spec)
        for part in self.parts or [self]:
            yield from part._notes_on_groups(bool(self.parts))

    def _notes_on_groups(self, lone: bool) -> Iterator[Finding]:
        """Those of one comparison. If `lone`, also on the strata in which it has one group only."""
        if (ledger := self.ledger) is None or not self.counted or self.obstacle or self.scope.estimated:
            return
        if lone and self.lone_strata:
            yield LEFT_OUT["alone"](rows=count(ledger.reasons["alone"], "row"), strata=listing(self.lone_strata, 5))
        if len(lost := np.flatnonzero(ledger.left_out[:, :-1].any(axis=0) & (ledger.covered == 0))):
            yield GROUP_LEFT_OUT(groups=listing(self.scope.groups[group] for group in lost))
        if rows := int(ledger.rows.sum(axis=1)[(ledger.rows > 0).sum(axis=1) == 1].sum()):
            yield ONE_GROUP(rows=count(rows, "row"))
