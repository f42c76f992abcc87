from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from fairjax.checks.conditions import conditions_on
from fairjax.checks.subgroups import find_subgroups
from fairjax.sample import Outcome, Sample
from fairjax.tables.schema import Schema


def population(n, seed=0, groups=2):
    rng = np.random.default_rng(seed)
    columns = {"married": rng.choice(["no", "yes"], n), "age": rng.integers(20, 60, n), "pay": rng.normal(size=n)}
    frame = pd.DataFrame(columns)
    schema = Schema.fit(frame, list(frame), "t")
    truth = Outcome((rng.random(n) < 0.45) * 1.0, 2)
    return frame, schema, Sample(schema.encode(frame, "t"), rng.integers(groups, size=n), groups, (truth,)), rng


def find(schema, rows, released, raw=None):
    return find_subgroups(schema, rows, released, raw, confidence=0.95, seed=0)


def test_a_difference_that_parity_hides_is_found_and_measured():
    frame, schema, rows, rng = population(12_000)
    released = rng.random(len(rows)) < np.where((frame.married == "yes") == (rows.groups == 0), 0.8, 0.3)
    found = {subgroup.description: subgroup for subgroup in find(schema, rows, released, rows.outcomes[0].values)}
    assert set(found) == {"married is yes", "married is no"}
    married = found["married is yes"]
    assert (married.groups, married.large) == ((0, 1), True)
    assert married.released == pytest.approx((0.8, 0.3), abs=0.04)
    assert married.truth == married.raw == pytest.approx((0.45, 0.45), abs=0.04)
    assert 0.42 < married.least < min(married.gap, 0.5)
    warranted = find(schema, replace(rows, outcomes=(Outcome(released * 1.0, 2),)), released)
    assert [subgroup.large for subgroup in warranted] == [False, False]


def test_two_conditions_are_found_for_real_predictions_among_many_groups():
    frame, schema, rows, rng = population(20_000, groups=4)
    shift = (frame.married == "yes") & (frame.age >= 40) & (rows.groups == 2)
    first, *_ = find(schema, replace(rows, outcomes=()), 1000 * (rng.normal(size=len(rows)) + shift.to_numpy()))
    assert sorted(first.description.split(" and "))[0] in ("age ≥ 40", "age ≥ 41")
    assert "married is yes" in first.description
    assert (first.groups[0], first.truth, first.large) == (2, None, True)
    assert first.gap == pytest.approx(1000, abs=200)


def test_weights_decide_the_rates():
    _, schema, rows, rng = population(6000)
    released = rng.random(6000) < 0.5
    assert find(schema, rows, released) == []
    first, *_ = find(schema, replace(rows, weights=np.where(released & (rows.groups == 1), 3.0, 1.0)), released)
    assert first.released == pytest.approx((0.75, 0.5), abs=0.06)


def test_without_a_difference_nothing_is_large():
    found = []
    for seed, n in enumerate([0, 50, 400, 3000] * 10):
        frame, schema, rows, rng = population(3000, seed, groups=2 + seed % 3)
        released = frame.pay.to_numpy() + rng.normal(size=3000) > 0
        found += find(schema, rows.take(slice(n)), released[:n])
    assert not any(subgroup.large for subgroup in found)
    assert len(found) <= 2


def test_conditions_are_in_the_table_s_units_and_leave_out_missing_numbers():
    columns = {"gain": [0] * 19 + [25_000], "rate": [0.5, 0.75, None, None] * 5}
    frame = pd.DataFrame(columns | {"day": pd.to_datetime(["2020-01-01", "2021-03-04"] * 10)})
    schema = Schema.fit(frame, list(frame), "t")
    x = schema.encode(frame, "t")
    each = (conditions_on(i, f, x[:, i], f.column == "rate") for i, f in enumerate(schema.features))
    assert {str(condition): condition.holds(x).sum() for conditions in each for condition in conditions} == {
        **{"gain ≥ 25,000": 1, "gain < 25,000": 19, "rate ≥ 0.75": 5, "rate < 0.75": 5},
        **{"rate is present": 10, "rate is missing": 10, "day ≥ 2021-03-04": 10, "day < 2021-03-04": 10},
    }


def test_a_condition_on_a_score_whose_low_end_is_favourable_reads_as_it_holds():
    frame = pd.DataFrame({"risk": np.random.default_rng(0).integers(1, 100, 500) / 100})
    (feature,) = Schema.fit(frame, ["risk"], "t").features
    negated = Schema((replace(feature, scale=-feature.scale),))
    x = negated.encode(frame, "t")
    for condition in conditions_on(0, negated.features[0], x[:, 0], has_gaps=False):
        assert len(str(condition)) <= len("risk ≤ 0.12")
        np.testing.assert_array_equal(condition.holds(x), frame.eval(str(condition).replace("≤", "<=")))
