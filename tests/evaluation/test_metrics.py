import numpy as np
import pytest
from fairlearn import metrics as fair
from scipy import stats
from sklearn import metrics as plain

from fairjax.evaluation.metrics import measure


def classified(rng, n, groups=3, classes=2):
    s, t = rng.integers(groups, size=n), rng.integers(classes, size=n)
    scores = np.exp(rng.normal(size=(n, classes)) + np.eye(classes)[t] + 0.3 * np.outer(s, np.arange(classes)))
    return scores / scores.sum(axis=1, keepdims=True), t, s


def test_binary_figures_agree_with_fairlearn_and_scikit_learn():
    p, t, s = classified(np.random.default_rng(0), 3000)
    figures, guess, by = measure(p, t, s).figures, p.argmax(axis=1), {"sensitive_features": s}
    expected = {
        "accuracy": plain.accuracy_score(t, guess),
        "auc": plain.roc_auc_score(t, p[:, 1]),
        "dp_gap": fair.demographic_parity_difference(t, guess, **by),
        "eo_gap": fair.equalized_odds_difference(t, guess, **by),
        "tpr_gap": fair.true_positive_rate_difference(t, guess, **by),
        "error_gap": fair.accuracy_score_difference(t, guess, **by),
    }
    assert {name: figures[name] for name in expected} == pytest.approx(expected)
    assert np.isnan(figures["r2"])


def test_with_four_classes_a_gap_is_the_largest_over_classes():
    p, t, s = classified(np.random.default_rng(1), 3000, classes=4)
    figures, guess = measure(p, t, s).figures, p.argmax(axis=1)

    def gap(rows):
        by = {"sensitive_features": s[rows]}
        return max(fair.demographic_parity_difference(t[rows] == k, guess[rows] == k, **by) for k in range(4))

    assert figures["dp_gap"] == pytest.approx(gap(t >= 0))
    assert figures["eo_gap"] == pytest.approx(max(gap(t == k) for k in range(4)))
    assert figures["auc"] == pytest.approx(plain.roc_auc_score(t, p, multi_class="ovr"))


def test_a_real_target_gets_r2_and_the_largest_gap_at_any_threshold():
    rng = np.random.default_rng(2)
    s, t = rng.integers(2, size=4000), rng.normal(5, 3, size=4000)
    prediction = t + s + rng.normal(size=4000)
    figures = measure(prediction, t, s).figures
    assert figures["r2"] == pytest.approx(plain.r2_score(t, prediction))
    assert figures["dp_gap"] == pytest.approx(stats.ks_2samp(prediction[s == 0], prediction[s == 1])[0], abs=0.005)
    assert figures["error_gap_low"] < 1 / 9 < figures["error_gap_high"]
    assert np.isnan([figures[name] for name in ("accuracy", "auc", "eo_gap")]).all()


@pytest.mark.parametrize("gap", [0.0, 0.2])
def test_intervals_cover_the_truth_and_are_not_too_wide(gap):
    rng, s, found = np.random.default_rng(3), np.repeat([0, 1], 300), []
    for seed in range(100):
        guess = (rng.random(600) < 0.4 + gap * s).astype(int)
        t = np.where(rng.random(600) < 0.8, guess, 1 - guess)
        found.append(measure(np.eye(2)[guess], t, s, confidence=0.8, seed=seed).figures)
    for name, truth in (("dp_gap", gap), ("accuracy", 0.8)):
        assert 0.7 <= np.mean([one[f"{name}_low"] <= truth <= one[f"{name}_high"] for one in found]) <= 0.9


def test_a_group_with_no_positive_target_has_no_odds_gap():
    p, t, s = classified(np.random.default_rng(4), 600)
    result = measure(p, np.where(s == 2, 0, t), s)
    assert np.isnan([result.figures[name] for name in ("eo_gap", "eo_gap_low", "tpr_gap")]).all()
    assert result.figures["dp_gap"] > 0
    assert result.rates.query("measure == 'tpr'")["value"].isna().tolist() == [False, False, True]


@pytest.mark.parametrize("size", [1, 3])
def test_a_tiny_group_gets_a_wide_interval(size):
    p, t, _ = classified(np.random.default_rng(5), 1000)
    s = np.where(np.arange(1000) < size, 7, 0)
    tiny = measure(p, t, s).rates.query("measure == 'accuracy' and group == 7").iloc[0]
    assert tiny["rows"] == size
    assert (tiny["low"], tiny["high"]) == pytest.approx(
        tuple(stats.binomtest(round(tiny["value"] * size), size).proportion_ci(method="wilson"))
    )
    assert np.isfinite(measure(p[:, 0], t.astype(float), s).figures["dp_gap"])


def test_a_gap_between_tiny_groups_is_uncertain_even_if_their_rows_agree():
    s = np.repeat([0, 1], 3)
    figures = measure(np.eye(2)[s], s, s).figures
    assert figures["dp_gap_low"] < 0.5 < figures["dp_gap"] == 1
