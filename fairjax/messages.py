"""What the user is told: findings as data, and the few helpers that every message shares.

A message names an option as `option.max_gap`. Each interface decides how that is written, through `spelling`.
"""

import difflib
import inspect
import math
import traceback
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal, NamedTuple

from fairjax.errors import FairjaxWarning

Spelling = Callable[[str, Any], str]  # from an option's name, and its value or None, to words


def as_keyword(name: str, value: Any = None) -> str:
    return name if value is None else f"{name}={value!r}"


_spelling: ContextVar[Spelling] = ContextVar("spelling", default=as_keyword)


@contextmanager
def spelling(spell: Spelling) -> Iterator[None]:
    """Within this block, messages write options with `spell`."""
    token = _spelling.set(spell)
    try:
        yield
    finally:
        _spelling.reset(token)


class _Option(NamedTuple):
    name: str
    value: Any = None

    def __call__(self, value: Any) -> "_Option":
        return _Option(self.name, value)

    def __format__(self, spec: str) -> str:
        return _spelling.get()(self.name, int(spec) if spec.isdecimal() else spec or self.value)


class _Options:
    """In an f-string or a `Kind`, `{option.header}` is the option and `{option.header:none}` gives it a value."""

    def __getattr__(self, name: str) -> _Option:
        return _Option(name)


option = _Options()


KINDS: dict[str, list["Kind"]] = {}  # by name, each with its wordings, of the modules that have been imported


@dataclass(frozen=True)
class Kind:
    """A kind of finding. Calling it with the fields that its templates name makes a `Finding`.

    Attributes:
        name: what users, programs and model files call it.
        words: the template for the table's owner, which may quote cells and advise options.
        public: the template for a certificate file, which quotes no cell. Without one it stays with the owner.
        outcome: `mend` if the safe thing was done, `refuse` if nothing may be written, or `tell` for a limit that no
            default can mend.
        ambiguous: whether a refusal is of input that can be read in two ways, and not of an unsafe result.
        voids: whether no statement can be relied on after such a finding.
        grave: whether it casts doubt on the result, so that it is repeated beside the verdict.
        gist: a few words that stand for it in a summary.
    """

    name: str
    words: str
    public: str = ""
    _: KW_ONLY
    outcome: Literal["mend", "refuse", "tell"] = "tell"
    ambiguous: bool = False
    voids: bool = False
    grave: bool = False
    gist: str = ""

    def __post_init__(self) -> None:
        if self not in (wordings := KINDS.setdefault(self.name, [])):
            wordings.append(self)

    @classmethod
    def for_all(cls, name: str, words: str, **traits: Any) -> "Kind":
        """One whose words suit the recipient too."""
        return cls(name, words, words, **traits)

    def __call__(self, **fields: Any) -> "Finding":
        return Finding(self, fields)


@dataclass(frozen=True)
class Finding:
    """What a check found. The field `column`, if there is one, names the only column concerned."""

    kind: Kind
    fields: dict[str, Any]

    def __str__(self) -> str:
        return self.kind.words.format(option=option, **self.fields)

    @property
    def public(self) -> str:
        """The words for a recipient, or nothing."""
        return self.kind.public.format(**self.fields)


def warn(findings: Iterable[Finding]) -> None:
    """For the library, which writes nothing. A job gives its findings to its `Gate`."""
    for finding in findings:
        modules = (frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_stack(inspect.currentframe()))
        level = next((at for at, name in enumerate(modules, 1) if name.partition(".")[0] != "fairjax"), 1)
        warnings.warn(str(finding), FairjaxWarning, stacklevel=level)  # so that it names the user's own line


def quote(text: object, limit: int = 60) -> str:
    """A user's text for a one-line message."""
    return repr(shortened(str(text), limit))


def shortened(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 3] + "..."


def listing(names: Iterable[object], limit: int = 8) -> str:
    """Quoted names for a message: the first few, and how many more there are."""
    names = list(names)
    more = f" and {len(names) - limit:,} more" if len(names) > limit else ""
    return ", ".join(map(quote, names[:limit])) + more


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def suggestion(wanted: str, choices: Sequence[str], plural: str) -> str:
    """The end of a message about a name that is not among `choices`."""
    folded = {choice.casefold(): choice for choice in choices}
    close = difflib.get_close_matches(wanted.casefold(), folded, n=1, cutoff=0.7)
    return f"Did you mean {quote(folded[close[0]])}?" if close else f"Its {plural} are {listing(choices, 15)}."


def no_rows_needed() -> str:
    """The way out of any refusal for too few held-out rows."""
    return f"To publish these very rows, {option.release} counts their gap and needs no held-out rows."


def round_up(gap: float) -> float:
    """A bound is rounded upward to three decimals, so that the printed figure is still a bound."""
    return gap if math.isnan(gap) else math.ceil(round(gap * 1000, 6)) / 1000


def round_down(ratio: float) -> float:
    """Likewise for a lower bound."""
    return 0.0 - round_up(-ratio)


def roughly(rows: int) -> int:
    """Rounded up to two figures."""
    step = 10 ** max(len(str(rows)) - 2, 0)
    return math.ceil(rows / step) * step
