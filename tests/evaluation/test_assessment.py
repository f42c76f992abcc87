import warnings
from dataclasses import replace

import jax
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.ensemble import HistGradientBoostingClassifier

from fairjax import Batch, FairjaxWarning, InputError, certify, evaluate, methods, sweep
from fairjax.evaluation.choice import choose
from fairjax.evaluation.downstream import Skill, is_useless
from fairjax.evaluation.evaluate import assess
from fairjax.evaluation.results import curve_table
from fairjax.guarantee import attacker_limit
from fairjax.guarantee.fixed_sequence import Budget

# Column 0 is independent of the group, column 1 is the group plus noise, and the target depends on both.
WEIGHTS = [[0, 0, 0], [3, 0, 0], [3, 0.4, 0], [3, 3, 0], [np.nan, 0, 0]]


def rows(n, seed, target=lambda x: np.eye(2)[(x[:, 0] + x[:, 1] > 0).astype(int)]):
    rng = np.random.default_rng(seed)
    s = (rng.random(n) < 0.6).astype(int)
    x = rng.normal(size=(n, 3)) + np.outer(s - 0.5, [0, 1, 0])
    return Batch(x, np.eye(2)[s], target and target(x))


def chosen(points):
    return next((point.point for point in points if point.chosen), None)


def split(n=1500, **options):
    return {name: rows(n, seed, **options) for seed, name in enumerate(("train", "test", "validation"))}


@pytest.fixture(scope="module")
def judged(linear):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        return assess(*linear(WEIGHTS), **split(4000), max_gap=0.13)


def test_the_table_has_the_promised_columns_and_statuses(judged):
    promised = """point method multiplier seed status chosen accuracy auc r2 dp_gap eo_gap error_gap attacker_accuracy
        linear_attacker_accuracy certified_gap criterion confidence i_xy_bits i_sy_bits i_ty_given_s_bits
        h_x_given_sy_bits"""
    table = curve_table(judged)
    assert list(table.columns[:21]) == promised.split()
    assert table["status"].tolist() == ["collapsed", "ok", "ok", "ok", "diverged"]
    assert table["multiplier"].tolist() == [0.1, 0.2, 0.3, 0.4, 0.5]
    assert table.iloc[4, 6:].drop(["criterion", "confidence", "basis", "fairer"]).isna().all()
    assert table[["r2", "h_x_given_sy_bits"]].isna().all(axis=None)
    assert table["fairer"][:4].isna().all()  # no raw columns were given to compare with
    assert judged[4].detail is None


def test_the_most_useful_point_within_the_budget_is_chosen(judged):
    assert chosen(judged) == 2
    assert choose(judged, Budget(1.0)) == 3
    # A collapsed point is not walked, so its bound is the floor at its own δ: a fifth of a tenth of 0.05.
    floor = np.sqrt(np.log(1000) * (1 / np.bincount(rows(4000, 1).s.argmax(axis=1))).sum() / 2)
    assert curve_table(judged)["certified_gap"][0] == pytest.approx(floor, abs=1e-4)
    assert choose(judged, Budget(0.065)) is None  # only the collapsed point meets it


def test_figures_come_from_the_noisy_representation(judged):
    correlation = 3 / np.sqrt(10 * 2.24)  # of 3 x0 + noise with x0 + x1
    assert curve_table(judged)["accuracy"][1] == pytest.approx(0.5 + np.arcsin(correlation) / np.pi, abs=0.02)
    assert curve_table(judged)["attacker_accuracy"][3] == pytest.approx(stats.norm.cdf(1.5 / 19**0.5), abs=0.02)


def test_delta_is_divided_over_all_points_unless_a_walk_has_passed_them(judged, linear):
    test = rows(4000, 1)

    def bound(point, delta):
        return certify(test.x @ WEIGHTS[point], 1.0, test.s.argmax(axis=1), delta=delta).gap

    assert curve_table(judged)["certified_gap"][3] == pytest.approx(bound(3, 0.005 / 5), abs=1e-6)
    budget = (bound(2, 0.045) + bound(2, 0.05 / 2)) / 2  # only an undivided δ meets it
    free, walked, short = (
        evaluate(*linear(WEIGHTS[1:3]), **split(4000), max_gap=gap) for gap in (None, budget, bound(2, 0.046))
    )
    assert free["certified_gap"][1] == pytest.approx(bound(2, 0.05 / 2), abs=1e-6)
    assert (walked["certified_gap"][1], walked["chosen"][1]) == (budget, True)
    assert short["certified_gap"][1] == pytest.approx(bound(2, 0.005 / 2), abs=1e-6)


def test_nothing_beats_the_certificate_not_even_a_model_trained_to_be_unfair(judged):
    table = curve_table(judged).iloc[:4]
    assert (table["dp_gap"] <= table["certified_gap"]).all()
    assert (table["attacker_accuracy"] <= attacker_limit(table["certified_gap"], 2)).all()
    new, rng = rows(40_000, 9), np.random.default_rng(0)
    y, s = (new.x @ WEIGHTS[3] + rng.normal(size=40_000))[:, None], new.s.argmax(axis=1)
    guess = HistGradientBoostingClassifier(max_iter=20).fit(y[::2], s[::2]).predict_proba(y[1::2])[:, 1] > 0.6
    gap = guess[s[1::2] == 1].mean() - guess[s[1::2] == 0].mean()
    assert table["certified_gap"][2] < gap <= table["certified_gap"][3]


def test_information_is_in_bits_and_ordered(judged):
    table, test = curve_table(judged).iloc[:4], rows(4000, 1)
    assert table["i_xy_bits"][1] == pytest.approx(4.5 / np.log(2), rel=0.05)
    assert (table["i_sy_bits"] <= table["i_xy_bits"] + 1e-6).all()
    assert table["i_sy_bits"][1] < 0.003 < 0.05 < table["i_sy_bits"][3]
    joint = test.s.T @ test.t
    entropy = stats.entropy(joint.ravel(), base=2) - stats.entropy(joint.sum(axis=1), base=2)
    assert table["i_ty_given_s_bits"][0] == pytest.approx(entropy + np.log2(0.75), abs=1e-5)


def test_a_seed_repeats_exactly_and_held_out_targets_choose_nothing(linear, monkeypatch):
    curve, parts = linear(WEIGHTS[1:3]), split(400)
    table = evaluate(*curve, **parts)
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(4), raising=False)
    pd.testing.assert_frame_equal(table, evaluate(*curve, **parts), check_exact=True)
    other = evaluate(*curve, **parts | {"test": rows(400, 7)._replace(t=parts["test"].t)})
    steering = ["status", "chosen", "validation_utility", "leakage"]
    pd.testing.assert_frame_equal(table[steering], other[steering])
    assert other["accuracy"].max() < 0.6 < table["accuracy"].min()


def test_the_downstream_rule_need_not_be_linear(linear):
    parts = split(target=lambda x: np.eye(2)[(np.abs(x[:, 0]) > 0.7).astype(int)])
    assert evaluate(*linear([[20, 0, 0]]), **parts)["accuracy"][0] > 0.95


def test_four_classes_are_all_predicted(linear):
    parts = split(target=lambda x: np.eye(4)[2 * (x[:, 0] > 0) + (x[:, 2] > 0)])
    found = assess(*linear([[[9, 0], [0, 0], [0, 9]]]), **parts, criterion="odds")
    assert curve_table(found)["accuracy"][0] > 0.9
    assert found[0].detail.performance.rates.query("measure == 'predicted'")["value"].between(0.2, 0.3).all()
    assert found[0].statement.certificate.stratum in range(4)


def test_a_real_target(linear):
    table = evaluate(*linear(WEIGHTS[:2]), **split(target=lambda x: 100 + 5 * x[:, :1]))
    assert table["status"].tolist() == ["collapsed", "ok"]
    assert table["r2"][1] == pytest.approx(0.9, abs=0.02)
    assert table[["accuracy", "auc", "eo_gap"]].isna().all(axis=None)


def test_without_a_target_the_utility_term_chooses(linear):
    train, test, _ = split(400, target=None).values()
    method, curve = linear(WEIGHTS[:3])
    table = evaluate(method, curve, train, test, max_gap=1)
    assert table["status"].tolist() == ["collapsed", "ok", "ok"]
    assert table["chosen"].tolist() == [False, True, False]
    assert table[["accuracy", "dp_gap"]].isna().all(axis=None)
    scored = assess(method, curve, **split(400), max_gap=1, use_target=False)
    assert (chosen(scored), curve_table(scored)["accuracy"].idxmax()) == (1, 2)


def test_a_useful_ranking_of_a_rare_target_has_not_collapsed(linear):
    table = evaluate(*linear([[0.6, 0, 0]]), **split(4000, target=lambda x: np.eye(2)[(x[:, 0] > 2).astype(int)]))
    assert table["accuracy"][0] == pytest.approx(table["majority_accuracy"][0], abs=1e-3)
    assert (table["status"][0], table["auc"][0] > 0.7) == ("ok", True)


def test_a_deterministic_encoder_is_never_within_a_budget(linear):
    found = assess(*linear([[0, 0, 0], [1, 0, 0], [1, 1, 0]], sigma=0), **split(300), max_gap=0.9)
    assert curve_table(found)["certified_gap"].tolist() == [1, 1, 1]
    assert curve_table(found)["status"].tolist() == ["collapsed", "ok", "ok"]
    assert curve_table(found)["i_sy_bits"].isna().all()
    assert (chosen(found), choose(found, Budget())) == (None, 2)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("scale", "sigma"), [(1, 1), (1e25, 0)])
def test_an_image_of_any_scale_is_flattened(linear, scale, sigma):
    found = assess(*linear(np.eye(3)[None, :, :, None, None] * np.full((2, 1), scale), sigma), **split(200))
    assert (found[0].detail.dim, found[0].detail.picture.y.shape) == (6, (200, 2))
    assert np.isfinite(found[0].detail.picture.y).all()
    assert curve_table(found)["accuracy"][0] > 0.7


@pytest.mark.parametrize("held_out", [0, 3])
def test_a_tiny_or_absent_group_cannot_be_certified(linear, held_out):
    def with_tiny_group(batch, size):
        return batch._replace(s=np.eye(4)[np.where(np.arange(300) < size, 3, batch.s.argmax(axis=1))])

    found = assess(*linear(WEIGHTS[1:2]), with_tiny_group(rows(300, 0), 3), with_tiny_group(rows(300, 1), held_out))
    certificate = found[0].statement.certificate
    assert (certificate.pair[1], certificate.rows[1]) == (3, held_out)
    assert certificate.gap > 0.7
    assert set(found[0].detail.performance.rates["group"]) == ({0, 1, 3} if held_out else {0, 1})


def test_the_knee_is_where_more_leakage_stops_paying(results):
    *points, last = results([0.3, 0.0, 0.02, 0.05, 0.5, 0.0], [0.86, 0.78, 0.80, 0.85, 0.84, 0.99])
    collapsed = replace(last, status="collapsed")
    assert choose([*points, collapsed], Budget()) == 3
    assert choose(points[:2], Budget()) == 0
    assert choose([collapsed], Budget()) is None


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"test": rows(9, 0)._replace(s=None)}, "test.s is None"),
        ({"test": rows(9, 0)._replace(t=None)}, "test.t has None"),
        ({"test": rows(9, 0)._replace(s=np.eye(2)[[0] * 9])}, "one group"),
        ({"validation": rows(9, 0)._replace(x=np.zeros((9, 2)))}, r"validation.x has \(2,\)"),
        ({"confidence": 95}, "confidence"),
        ({"max_gap": 5}, "max_gap"),
        ({"criterion": "equal"}, "unknown criterion"),
        ({"seed": -1}, "seed"),
    ],
)
def test_bad_input_is_refused(linear, change, cause):
    with pytest.raises(InputError, match=cause):
        evaluate(*linear(WEIGHTS[:1]), **split(20) | change)


@pytest.mark.parametrize(
    ("train", "validation", "error", "useless"),
    [(0.16, 0.03, 0.05, False), (0.16, 0.03, 0.01, True), (0.6, 0.03, 0.05, True), (0.05, 0.3, 0.05, True)],
)
def test_few_validation_rows_expose_overfitting_but_do_not_condemn_a_weak_point(train, validation, error, useless):
    assert is_useless(Skill(train, 0.01), Skill(validation, error)) == useless


def test_a_group_of_three_in_batches_of_32_breaks_nothing():
    everyone = rows(1000, 0)
    groups = everyone.s.argmax(axis=1)
    groups[[0, 1, 999]] = 2
    everyone = everyone._replace(s=np.eye(3)[groups])
    train, test, method = everyone.take(slice(700)), everyone.take(slice(700, None)), methods.certified(pieces=0)
    curve = sweep(method, train, [1.0], jax.random.key(0), epochs=5, batch_size=32)
    assert np.isfinite(curve.loss).all()
    with pytest.warns(FairjaxWarning, match=r"Too small to judge.*group 2 \(1\)"):
        (point,) = evaluate(method, curve, train, test).to_dict("records")
    assert (point["status"], point["certified_gap"]) == ("ok", 1)
    assert 0.7 < point["accuracy_low"] < point["accuracy"] < point["accuracy_high"]
    assert point["dp_gap_low"] <= point["dp_gap"] <= point["dp_gap_high"]
