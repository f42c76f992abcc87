"""The values that cells show, and how they are written."""

import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fairjax.encoders.cells import rows
from fairjax.encoders.cells.embedding import Column
from fairjax.encoders.cells.means import Grid, Ranking
from fairjax.encoders.cells.spelling import spelt

SIZE = 1200
quick = settings(max_examples=40, deadline=None, derandomize=True)


def released(*values, persons=None, weights=None, ordered=True):
    """Each row's values, from cells of twelve rows that are made at random."""
    cells = np.arange(SIZE) % 100 if persons is None else persons % 10
    made = rows.Cells(
        cells, np.unique(cells, return_index=True)[1], np.ones(SIZE) if weights is None else weights, persons, 10
    )
    shown = rows.shown_values([Column(v.astype(float), ordered) for v in values], made, np.random.default_rng(0))
    return np.array(shown)[:, cells]


@quick
@given(st.lists(st.integers(3, 9), min_size=1, max_size=20), st.integers(0, 999))
def test_ranked_means_are_the_means_of_runs_of_the_sorted_column(sizes, seed):
    values = np.random.default_rng(seed).lognormal(size=sum(sizes)).round(1)
    runs = np.split(np.sort(values), np.cumsum(sizes)[:-1])
    assert Ranking(values, np.ones(len(values)), None, 3).means(np.array(sizes)) == pytest.approx([*map(np.mean, runs)])


@quick
@given(st.integers(0, 999), st.sampled_from([0.01, 1, 50]))
def test_rounding_stays_on_the_columns_steps_and_keeps_the_total(seed, step):
    rng = np.random.default_rng(seed)
    grid, values = Grid.of((np.array([-3, 1, 2]) * step).round(2)), rng.uniform(0.05, 0.45, 50) * step
    found = grid.rounded(values, sizes := rng.integers(10, 14, 50))
    assert set(found) <= {0, step}
    assert abs(sizes @ (found - values)) <= 7 * step < sizes @ values


def test_means_spikes_and_missing_values_survive_and_no_extreme_is_anybodys():
    rng = np.random.default_rng(0)
    claim, weights = np.where(rng.random(SIZE) < 0.8, 0, rng.lognormal(5, 1, SIZE)).round(2), rng.lognormal(size=SIZE)
    holed = np.where(rng.random(SIZE) < 0.3, np.nan, rng.normal(size=SIZE))
    shown, gaps = released(claim, holed)
    assert (shown.mean(), np.nanmean(gaps)) == pytest.approx((claim.mean(), np.nanmean(holed)), abs=1e-3)
    assert np.mean(shown == 0) == pytest.approx(np.mean(claim == 0), abs=0.011)
    assert np.array_equal(shown, shown.round(2))
    assert shown.max() == pytest.approx(np.sort(claim)[-12:].mean(), abs=0.01)
    assert np.isnan(gaps).any()
    assert released(claim, weights=weights)[0] @ weights == pytest.approx(claim @ weights, rel=1e-4)


def test_people_are_counted_and_not_their_rows():
    persons = np.append(np.zeros(200, int), np.arange(SIZE - 200) % 200 + 1)
    salary = np.where(persons == 0, 1e6, persons * 7.0)
    assert released(salary, persons=persons).max() < 1e6 == released(salary).max()
    label = np.where(persons == 0, 2, persons % 2)
    assert set(released(label, persons=persons, ordered=False)[0]) == {0, 1}
    assert 2 in released(label, ordered=False)


def test_codes_stay_codes_and_a_rare_one_is_not_shown():
    rng = np.random.default_rng(0)
    zips = rng.choice(rng.integers(10_000, 99_999, 30), SIZE)
    few = np.append([7, 7, 7], rng.integers(3, size=SIZE - 3))
    shown = released(zips, few, unknown := np.where(rng.random(SIZE) < 0.1, 99, rng.integers(12, size=SIZE)))
    assert [set(column) for column in shown] == [set(zips), {0, 1, 2}, set(unknown)]


@quick
@given(st.integers(0, 999), st.sampled_from([3, 100, 5000]), st.booleans())
def test_an_order_that_holds_in_every_raw_row_holds_in_every_released_one(seed, longest, holes):
    rng = np.random.default_rng(seed)
    start = rng.integers(3000, size=SIZE)
    end = start + rng.integers(1, longest, SIZE)
    paid = np.where(holes & (rng.random(SIZE) < 0.3), np.nan, end + rng.exponential(longest, SIZE).round(2))
    grade = np.ceil(start / 1000) * 1000
    shown = released(paid, end, start, grade, start)
    assert not (shown[0] < shown[1]).any()
    assert ((shown[1] > shown[2]) & (shown[3] >= shown[2]) & (shown[4] >= shown[2])).all()
    for before, after in zip((end, start), shown[1:], strict=False):
        assert abs(after.mean() - before.mean()) < 0.005 * before.std()


def test_rows_are_moved_off_those_of_real_people(monkeypatch):
    rng = np.random.default_rng(0)
    raw = np.array([rng.integers(18, 80, SIZE), rng.integers(8, size=SIZE), rng.integers(5, size=SIZE)])

    def real(shown):
        assert shown[0].mean() == pytest.approx(raw[0].mean(), abs=0.02)
        return np.mean([row in set(zip(*raw, strict=True)) for row in set(zip(*shown, strict=True))])

    moved = real(released(*raw))
    monkeypatch.setattr(rows, "NUDGE", 0.0)
    assert moved < real(released(*raw)) / 2


DAYS = [datetime.datetime(1964, 3, 14), datetime.datetime(2001, 11, 2), datetime.datetime(1999, 1, 25)]


@pytest.mark.parametrize(
    ("written", "raw", "value", "expected"),
    [
        (["1.234,50 €", "12,00 €", "7,25 €"], [1234.5, 12, 7.25], 1100.5, "1.100,50 €"),
        (["$1,200", "($30)", "$5"], [1200, -30, 5], -20, "($20)"),
        (["12 %", "7.5 %", "3 %"], [12, 7.5, 3], 4.5, "4.5 %"),
        (["+442014", "+441000", "+440001"], [442014, 441000, 440001], 441500, "+441500"),
        (["1e-05", "0.5", "2"], [1e-5, 0.5, 2], 0.25, "0.25000"),
        ([Decimal("1.25"), Decimal(2), Decimal(3)], [1.25, 2, 3], 2.75, Decimal("2.75")),
        (pd.array([1, 2, 9], "Int8"), [1, 2, 9], 5, 5),
        (pd.to_timedelta([1, 2, 9], "s"), [1, 2, 9], 5, pd.Timedelta(5, "s")),
        (["03/14/64", "11/02/01", "01/25/99"], DAYS, None, "07/04/80"),
        (["14 Mar 1964", "2 Nov 2001", "25 Jan 1999"], DAYS, None, "04 Jul 1980"),
        (["14.03.1964 00:00", "02.11.2001 00:00", "25.01.1999 00:00"], DAYS, None, "04.07.1980 00:00"),
        ([f"{day:%F} 0{h}:00+0{h}:00" for h, day in enumerate(DAYS, 1)], DAYS, None, "1980-07-04 01:00+01:00"),
        (pd.to_datetime(DAYS).to_period("D"), DAYS, None, pd.Period("1980-07-04")),
        (pd.arrays.SparseArray([0, 2, 9]), [0, 2, 9], 5, 5),
        ([day.date() for day in DAYS], DAYS, None, datetime.date(1980, 7, 4)),
        (pd.array(DAYS, pd.ArrowDtype(pa.timestamp("s"))), DAYS, None, pd.Timestamp("1980-07-04")),
        (pd.to_datetime(DAYS, utc=True).tz_convert("Asia/Tokyo"), DAYS, None, pd.Timestamp("1980-07-04", tz="UTC")),
    ],
)
def test_a_new_value_is_written_as_its_column_is(written, raw, value, expected):
    if date := value is None:
        *raw, value = np.array([*raw, "1980-07-04"], "datetime64[us]").astype(np.int64)
    column, written = Column(np.array(raw, float), True, date), pd.Series(written)
    found = spelt(np.array([value], float), column, written, None, 2)
    assert (found[0], found.dtype) == (expected, written.dtype)


def test_a_value_is_spelt_as_most_people_spell_it_and_stray_text_among_numbers_stays_in():
    labels = spelt(np.zeros(1), Column(np.zeros(4), False), pd.Series(["nURSE", "Nurse", "Nurse", "nurse"]), None, 2)
    column, written = Column(np.array([np.nan, np.nan, 1, 1]), True), pd.Series(["ask Ann", "ask Bo", "1", "1"])
    assert (labels[0], spelt(np.array([np.nan, 1]), column, written, None, 2).isna().tolist()) == (
        "Nurse",
        [True, False],
    )


@pytest.mark.parametrize(("code", "rows_with_it"), [(-999, 65), (-9, 65), (9999, 65), (-999, 5), (-888, 65)])
def test_a_code_for_an_unknown_amount_is_never_averaged_with_the_amounts(code, rows_with_it):
    amounts = np.random.default_rng(0).lognormal(4, 0.5, SIZE).round(1)[rows_with_it:]
    (shown,) = released(np.append(np.full(rows_with_it, code), amounts))
    assert (code in shown) == (rows_with_it >= 10)
    assert amounts.min() <= shown[shown != code].min() < shown[shown != code].max() <= amounts.max()
    assert shown[shown != code].mean() == pytest.approx(amounts.mean(), abs=0.01)


def test_a_top_code_is_an_amount_and_counts_in_the_mean():
    gains = np.append(np.random.default_rng(0).integers(100, 15_000, SIZE - 15), np.full(15, 99_999))
    assert released(gains)[0].mean() == pytest.approx(gains.mean(), abs=1)


def test_local_midnights_stay_midnights_though_the_clocks_change():
    days = pd.to_timedelta(np.random.default_rng(0).integers(0, 900, SIZE), "D") + pd.Timestamp("2020-01-01")
    raw = days.tz_localize("Europe/Berlin").as_unit("us").asi8.astype(float)
    cells = rows.Cells(np.arange(SIZE) % 100, np.arange(100), np.ones(SIZE), None, 10)
    (shown,) = rows.shown_values([Column(raw, True, True)], cells, np.random.default_rng(0))
    local = pd.to_datetime(shown.astype(np.int64), unit="us", utc=True).tz_convert("Europe/Berlin")
    assert (set(local.hour), local.nunique()) == ({0}, 100)
    assert shown.mean() == pytest.approx(raw.mean(), abs=86_400e6 / 10)


@pytest.mark.parametrize("amounts", [np.arange(-50.0, 51), np.arange(1000.0, 40_000, 100)])
def test_several_codes_and_codes_below_negative_amounts_are_kept_apart_too(amounts):
    raw = np.random.default_rng(0).choice(amounts, SIZE)
    raw[:130] = np.resize([-999, -888], 130)
    (shown,) = released(np.random.default_rng(1).permutation(raw))
    assert set(shown[shown < amounts[0]]) == {-999, -888}


@quick
@given(
    st.sampled_from(["America/New_York", "Europe/London", "Asia/Kolkata", "UTC"]),
    st.sampled_from(["%Y-%m-%d %H:%M:%S%z", "%Y-%m-%dT%H:%M%z", "%m/%d/%Y %I:%M %p %z", None]),
    st.sampled_from([0, 0.1, 1]),
    st.integers(0, 99),
)
def test_a_new_date_in_a_column_with_zones_reads_back_as_itself(zone, form, with_hours, seed):
    rng = np.random.default_rng(seed)
    hours = 24 * rng.integers(900, size=300) + rng.integers(4, 24, 300) * (rng.random(300) < with_hours)
    dates = (pd.Timestamp("2020-01-01") + pd.to_timedelta(hours, "h")).tz_localize(zone).as_unit("us")
    raw, written = dates.asi8.astype(float), pd.Series(dates.strftime(form) if form else dates.astype(str))
    found = spelt(raw[:50], Column(raw, True, True), written, None, 10)
    assert pd.to_datetime(found, format=form or "ISO8601", utc=True).tolist() == dates[:50].tolist()
    assert found.tolist() == written[:50].tolist()
