"""New dates, written as the dates of their column are. All are given in microseconds since 1970, in UTC."""

import re

import numpy as np
import pandas as pd

_ZONED = r"(?i)^(.*\d:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[AP]M)?)( ?(?:Z|UTC|GMT|[-+]\d\d:?(?:\d\d)?))\s*$"
_DATE_PARTS = ("%Y", "%m", "%d", "%y", "%b", "%B", "%H", "%I", "%M", "%S", "%p")
_TOKEN = re.compile(r"\d+|[A-Za-z]{2,}")
EXAMPLES = 40  # of a column's dates, from which their form is read
USUAL_ZONE = 0.05  # of the commonest zone's rows. A rarer one could be somebody's own


def dates_as_text(values: np.ndarray, raw: np.ndarray, written: pd.Series) -> list[str]:
    """If the column has zones, each is in that of the nearest `raw` date, and so follows summer time."""
    if _examples(written).astype(str).str.extract(_ZONED)[1].isna().all():
        return _in_their_form(values, raw, written, with_time=False)
    local, zones = (part for _, part in written.astype(str).str.extract(_ZONED).items())
    codes, names = pd.factorize(zones)
    offsets = np.array([pd.Timestamp(f"2000-01-01 00:00{name.upper()}").utcoffset() for name in names], "m8[us]")
    counts = np.bincount(codes[codes >= 0])
    rows = np.flatnonzero((codes >= 0) & (counts >= USUAL_ZONE * counts.max())[codes])
    rows = rows[np.argsort(raw[rows], kind="stable")]
    own, raw = codes[rows], raw[rows]
    nearest, ahead = own[np.searchsorted(raw[1:] / 2 + raw[:-1] / 2, values)], offsets.astype(np.int64)
    texts = _in_their_form(values + ahead[nearest], raw + ahead[own], local.iloc[rows], with_time=True)
    return [text + zone for text, zone in zip(texts, names[nearest], strict=True)]


def moments(microseconds: np.ndarray) -> pd.DatetimeIndex:
    return pd.DatetimeIndex(microseconds.astype(np.int64).astype("datetime64[us]"))


def _examples(column: pd.Series) -> pd.Series:
    return column.iloc[np.linspace(0, len(column) - 1, EXAMPLES).astype(int)]


def _in_their_form(values: np.ndarray, raw: np.ndarray, written: pd.Series, *, with_time: bool) -> list[str]:
    """The form that most of the column has, or failing that ISO 8601."""
    examples = list(zip(map(str, _examples(written)), moments(_examples(pd.Series(raw)).to_numpy()), strict=True))

    def agreeing(form: str) -> int:
        return sum(_bare(moment.strftime(form)) == _bare(text) for text, moment in examples)

    form = max(dict.fromkeys(_form_of(*example) for example in examples), key=agreeing)
    complete = "%S" in form or not (values % (60e6 if "%M" in form else 86_400e6)).any()
    if agreeing(form) > EXAMPLES / 2 and complete and not (values % 1e6).any():
        return list(moments(values).strftime(form))
    return list(map(str, moments(values)) if with_time else moments(values).astype(str))


def _form_of(text: str, moment: pd.Timestamp) -> str:
    """The pattern for strftime that gives this text."""
    unused = list(_DATE_PARTS)

    def part(token: re.Match[str]) -> str:
        fitting = [code for code in unused if _bare(moment.strftime(code)) == _bare(token[0])]
        return unused.pop(unused.index(fitting[0])) if fitting else token[0]

    return _TOKEN.sub(part, text.replace("%", "%%"))


def _bare(text: str) -> str:
    return re.sub(r"(?<!\d)0+(?=\d)", "", text).casefold()
