"""Which side of a column is the favourable one, as far as its name and its labels say."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import TYPE_CHECKING, Any, NamedTuple

import pandas as pd

from fairjax.errors import InputError
from fairjax.messages import Finding, Kind, option, quote
from fairjax.tables.outcomes import Target
from fairjax.tables.selection import words_of
from fairjax.tables.specs import parse_spec
from fairjax.tables.values import codes_of, fold

if TYPE_CHECKING:
    from fairjax.tables.roles import Roles, Task

UNNAMED = Kind(
    "favourable-label",
    "The result depends on which side of {column!r} is the favourable one, and {cause}. "
    "Name it with {other}, or else with {taken}.",
    outcome="refuse",
    ambiguous=True,
)
ADVERSE_NAME = "its name is that of something adverse"

# The patterns are for one word in lower case. Stems that no other word holds may also be fused to their neighbours.
_GOOD = (
    r"(approv|accept|admit|hir(e|ing)|grant|offer|eligib|qualif|promot|shortlist|succe|repa(id|y)|favou?r|retain)\w*|"
    r"pass(ed)?|good|paid|funded|selected|legit(imate)?|creditworthy"
)
_BAD = (
    r"\w*(reject|denied|denial|declin|refus|default|fraud|recid|reoffen|arrest|risk|churn|delinq|dlq|overdue|arrear|"
    r"bankrupt|foreclos|evict|dropout|attrit|readmi|mortalit|blacklist|blocklist|suspici|adverse|charged?off|"
    r"writeoff|withdraw|rescind|exclud|sanctioned|abgelehnt|ablehn|ausfall|rechaz|impago|rejet)\w*|"
    r"(is|was|has)?(deny|bad|fail\w*|flagged|fired|terminat(ed|ion)|dismiss\w*|laidoff|layoffs?|suspen(ded|sion)|"
    r"expel\w*|expulsion|banned|blocked|revoked?|cancel\w*|convict\w*|crimes?|criminal|viol(en|at)\w*|detain\w*|"
    r"detention|abus\w*|spam|toxic\w*|scam|threat|danger\w*|hazard|penal\w*|late|missed|loss(es)?|deaths?|died|dead|"
    r"noshow|turneddown|screenedout|droppedout|writtenoff|pd|lgd|npl|dpd)"
)
_NOT = r"no|not|non|never|without|low"
# Anywhere before a good word, these undo it: denied_promotion, failed_to_qualify, not_yet_approved.
_UNDOING = (
    r"no|not|non|never|without|unable|lost|missed|(reject|den[iy]|declin|refus|fail|revok|cancel|withdr|rescind)\w*"
)


class Side(NamedTuple):
    """The side of a column that is taken for the favourable one.

    Attributes:
        taken, other: the options that would name this side, and the other.
        sure: whether the user named it, or its words speak for themselves.
        doubt: why it may well be the wrong one, or nothing. A plain 1 against 0 is neither sure nor in doubt.
    """

    column: str
    taken: Any = None
    other: Any = None
    sure: bool = True
    doubt: str = ""

    @classmethod
    def by_name(cls, column: str, taken: Any, other: Any) -> "Side":
        """For the side that says yes, or more."""
        lean = valence(column)
        return cls(column, taken, other, lean > 0, ADVERSE_NAME if lean < 0 else "")

    def findings(self, cause: str = "") -> Iterator[Finding]:
        """A refusal if it is in doubt or, given another `cause` for doubt, if it is not sure."""
        if not self.sure and (cause := self.doubt or cause):
            yield UNNAMED(column=self.column, cause=cause, taken=self.taken, other=self.other)


def sides_of(task: "Task", roles: "Roles") -> tuple[Side, ...]:
    """Of the targets and the score. A repair checks its score against a sure target, which settles the score too."""
    sides = tuple(target_side(target, task.positive) for target in roles.targets)
    checked = any(side.sure and target.classes for side, target in zip(sides, roles.targets, strict=True))
    return sides if task.score is None or checked else (*sides, score_side(task.score, task.score_end))


def target_side(target: Target, positive: str | None, spell: Any = option.positive) -> Side:
    """`positive` is the label that the user gave, if any, and `spell` makes the option that names a label."""
    if target.classes is None or len(target.classes.levels) != 2:
        return Side(target.column)
    if positive is not None and codes_of(pd.Series([positive]), target.labels)[0] >= 0:
        return Side(target.column)
    other, taken = target.labels
    side, lean = Side.by_name(target.column, spell(taken), spell(other)), valence(taken) - valence(other)
    if lean:
        return side._replace(sure=lean > 0, doubt=f"{quote(taken)}, which would be taken, sounds adverse" * (lean < 0))
    if target.guess:
        return side._replace(sure=False, doubt=f"its labels {quote(other)} and {quote(taken)} do not say")
    return side


def reversed_reasons(targets: Sequence[Target], positive: str | None) -> Iterator[Finding]:
    """Reasons are what lowered a level. If levels rise with something adverse, those are a person's best points."""

    def in_a_new_run(label: str) -> str:
        return f"{option.positive(label)} when you fit the model"

    for target in targets:
        if fold(target.positive or "no") not in ("0", "no", "n", "false"):
            yield from target_side(replace(target, guess=None), positive, in_a_new_run).findings()


def parse_score(text: str, frame: pd.DataFrame, source: str) -> tuple[str, str | None]:
    """Read `COL`, `COL=high` or `COL=low`: a score's column, and its favourable end if that is named."""
    spec = parse_spec(text, frame, source)
    end = spec.value and spec.value.casefold()
    if spec.cuts or end not in (None, "high", "low"):
        raise InputError(
            f"cannot read the score {quote(text)}. Give its column, or name the favourable end as in "
            f"{spec.column}=high or {spec.column}=low."
        )
    return spec.column, end


def score_side(column: str, end: str | None) -> Side:
    """`end` is `high` or `low` if the user named one. Otherwise it is the high one."""
    return Side(column) if end else Side.by_name(column, option.score(f"{column}=high"), option.score(f"{column}=low"))


def valence(text: str) -> int:
    """1 if a name or a label speaks of something favourable, -1 if adverse, and otherwise 0.

    The last word that tells decides, as in fraud_check_passed. Negated, good is adverse, and bad is neither.
    """
    words = ["", *words_of(text)]
    if words[1:] in (["flag"], ["red", "flag"]):  # after any other word, it only says that the column is 0 or 1
        return -1
    for at, (before, word) in reversed([*enumerate(pairwise(words), 1)]):
        negated = re.fullmatch(_NOT, before)
        if re.fullmatch(f"({_NOT}|un|in|dis)({_GOOD})", word):
            return -1
        if re.fullmatch(_GOOD, word):
            return -1 if negated or any(re.fullmatch(_UNDOING, earlier) for earlier in words[:at]) else 1
        if re.fullmatch(_BAD, word) or (word in ("off", "out", "down", "show") and re.fullmatch(_BAD, before + word)):
            return 0 if word != "show" and (negated or re.fullmatch(f"({_NOT})({_BAD})", word)) else -1
    return 0
