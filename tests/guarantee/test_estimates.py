"""The limits from probabilities, against simulations whose true groups are known."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import ndtri, softmax

from fairjax.guarantee import Ledger, Scope, Statement, estimates
from fairjax.guarantee.comparisons import Comparison, comparisons
from fairjax.guarantee.members import Members
from fairjax.guarantee.outputs import LevelOutput
from fairjax.sample import Outcome, Sample

PRIOR, RATES = np.array([0.6, 0.25, 0.15]), np.array([0.4, 0.36, 0.3])
SCOPE = Scope(("a", "b", "c"), estimated=True)


def true_groups(seed, n=4000):
    return np.random.default_rng(seed).choice(3, n, p=PRIOR)


def drawn(seed, n=4000, rates=RATES, sharpness=1.5):
    """Rows with calibrated probabilities, and a decision that depends on the true group alone."""
    rng = np.random.default_rng(seed)
    groups = rng.choice(3, n, p=PRIOR)
    chances = softmax(sharpness * (sharpness * np.eye(3)[groups] + rng.normal(size=(n, 3))) + np.log(PRIOR), axis=1)
    rows = Sample(np.empty((n, 0)), chances.argmax(axis=1), 3, probabilities=chances)
    return rows, LevelOutput((rng.random(n) < rates[groups]).astype(int)[:, None], 2)


@given(st.integers(0, 10**6), st.sampled_from(["labels", "attributes", "probabilities"]))
def test_the_table_that_rules_are_fitted_on_has_the_comparisons_shares(seed, kind):
    (rows, levels), rng = drawn(seed, 300), np.random.default_rng(seed)
    rows = replace(rows, weights=rng.uniform(0.2, 3, 300), given=Outcome.of_codes(rng.integers(-1, 2, 300), 2))
    if kind != "probabilities":
        combinations = ((0, 0), (1, 1), (-1, 2)) if kind == "attributes" else None
        rows = replace(rows, probabilities=None, combinations=combinations)
    table = iter(Members.of(rows, "parity").table(levels.values[:, 0], 2, rows.weights))
    for compared in comparisons(rows, rows.combinations):
        for stratum in range(2):
            expected = compared.where(rows.given.codes == stratum).shares(levels.values[:, 0], 2)
            counts, known = next(table)[: compared.size], ~np.isnan(expected[:, 0])
            np.testing.assert_allclose((counts / counts.sum(axis=1, keepdims=True))[known], expected[known], atol=1e-8)


def test_the_estimate_is_least_squares_and_its_error_is_the_sandwich():
    rows, levels = drawn(0, 20_000)
    ledger, decided = Ledger.of(rows, "parity", levels), levels.values[:, 0]
    shares = ledger.table[0, :, 1] / ledger.table[0].sum(axis=1)
    np.testing.assert_allclose(shares, np.linalg.lstsq(rows.probabilities, decided)[0])
    sandwich = Comparison.of(rows).covariance(decided)
    np.testing.assert_allclose(np.diag(ledger.errors[0]) * decided.var(), np.diag(sandwich), rtol=0.1)


@pytest.mark.parametrize("sharpness", [1.5, 3.0])
@pytest.mark.parametrize("shape", ["plain", "weights", "strata", "persons"])
def test_the_limits_hold_the_truth_and_the_estimates_alone_do_not(shape, sharpness):
    found = []
    for seed in range(200):
        (rows, levels), groups = drawn(seed, sharpness=sharpness), true_groups(seed)
        rng = np.random.default_rng([seed, 1])
        if shape == "weights":
            rows = replace(rows, weights=rng.exponential(size=len(rows)))
        elif shape == "strata":
            rows = replace(rows, given=Outcome.of_codes(rng.integers(-1, 1, len(rows)), 1))
        elif shape == "persons":
            persons = np.arange(1000).repeat(4)
            rows, levels, groups = replace(rows.take(persons), persons=persons), levels.take(persons), groups[persons]
        said = Statement.count(SCOPE, levels, rows)
        true = Statement.count(Scope(SCOPE.groups), levels, replace(rows, groups=groups, probabilities=None))
        gap, ratio = estimates.limits(said.ledger.table, said.ledger.errors, 0.05)
        held = said.gap >= true.gap, said.ratio <= true.ratio, gap >= 0.1, ratio <= 0.75
        found.append((*held, said.seen[1] <= true.ratio, said.estimate["weighted_ratio"] <= true.ratio))
    *held, regression, weighted = np.mean(found, axis=0)
    assert min(held) >= 0.92
    assert weighted < regression < 0.8


def test_the_limits_are_not_needlessly_wide():
    missed = []
    for seed in range(200):
        (rows, levels), groups = drawn(seed, sharpness=3.0), true_groups(seed)
        said, rates = (
            Statement.count(SCOPE, levels, rows),
            np.bincount(groups, levels.values[:, 0]) / np.bincount(groups),
        )
        for_new_people = estimates.limits(said.ledger.table, said.ledger.errors, 0.05)[1]
        missed.append((said.ratio > rates.min() / rates.max(), for_new_people > 0.75))
    assert np.mean(missed, axis=0).min() >= 0.01


def test_probabilities_that_leave_no_doubt_give_the_count():
    (rows, levels), groups = drawn(0), true_groups(0)
    rows = replace(rows, groups=groups, weights=np.random.default_rng(0).exponential(size=len(rows)))
    counted = Statement.count(Scope(SCOPE.groups), levels, replace(rows, probabilities=None))
    said = Statement.count(SCOPE, levels, replace(rows, probabilities=np.eye(3)[groups]))
    assert (said.gap, said.ratio) == pytest.approx((counted.gap, counted.ratio), abs=1e-6)


@given(st.integers(0, 10**6), st.floats(0.05, 0.95))
def test_the_search_and_the_statement_agree_on_what_meets_a_ratio(seed, ratio):
    ledger = Ledger.of(*(made := drawn(seed, 1000))[:1], "parity", made[1])
    short = estimates.ratio_shortfalls(ledger.table, ledger.errors, -ndtri(0.05), ratio).max()
    assert (short <= 0) == (estimates.limits(ledger.table, ledger.errors, 0.05)[1] >= ratio)


def test_a_refutation_is_rare_unless_the_claim_is_false():
    def refuted(rates):
        ledgers = (
            Ledger.of(rows, "parity", levels) for rows, levels in (drawn(seed, rates=rates) for seed in range(60))
        )
        gaps, ratios = np.transpose([estimates.refuting_limits(one.table, one.errors, 0.05) for one in ledgers])
        return np.mean(gaps > 0.1), np.mean(ratios < 0.75)

    assert max(refuted(RATES)) <= 0.05
    assert min(refuted(np.array([0.5, 0.4, 0.1]))) >= 0.95


def test_chunks_add_up_and_too_few_rows_leave_no_limit():
    rows, levels = drawn(0)
    first, second = (Ledger.of(rows.take(at), "parity", levels.take(at)) for at in (slice(2), slice(2, None)))
    whole, added = Statement.count(SCOPE, levels, rows), Statement.of_ledger(SCOPE, first + second)
    assert (added.gap, added.ratio) == pytest.approx((whole.gap, whole.ratio))
    assert added.ledger.total == len(rows)
    assert (Statement.of_ledger(SCOPE, first).gap, Statement.of_ledger(SCOPE, first).ratio) == (1, 0)


def test_the_statement_says_estimated_and_names_its_assumption():
    said = Statement.count(SCOPE, *drawn(0)[::-1])
    assert (said.stated_basis, said.certified, said.obstacle) == ("estimated", False, "")
    assert "estimated" in said.sentence
    assert "calibrated" in said.sentence
    for sentence in (said.sentence, replace(said, failure="the rows are few").sentence):
        assert "certified" not in sentence.lower()
