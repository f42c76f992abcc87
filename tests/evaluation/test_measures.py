"""The measurements that `fairjax.evaluation` offers one by one."""

import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from fairlearn.metrics import demographic_parity_difference, equalized_odds_difference
from scipy.stats import entropy, norm

from fairjax import Batch, Curve, InputError, Method
from fairjax.evaluation import attacker_accuracies, mixture_bits, model_figures, variational_bounds
from fairjax.evaluation.downstream import fit_on_levels
from fairjax.evaluation.models import Problem

RNG = np.random.default_rng(0)
GROUPS, TARGET = np.tile([0, 1], 400), np.tile([0, 0, 1, 1], 200)
NAMES = np.array(["f", "m"])[GROUPS]
ROWS = Batch(GROUPS[:, None].astype(np.float32), GROUPS, TARGET)
# Y is the group times a point's one parameter, plus unit noise.
SCALED = Method(
    None,
    lambda params, state, *_, **__: (params, (state, {"kl": params, "log_q_t_given_sy": jnp.log(0.8)})),
    lambda params, state, batch: (params * batch.x, jnp.ones(())),
)
CURVE = Curve(np.float32([0, 2, 2]), {}, np.ones(3), np.zeros(3), np.array([False, False, True]), None, None)


def test_the_mixture_is_the_information_of_two_gaussians():
    grid = np.linspace(-8, 10, 2001)
    apart = entropy(norm.pdf(grid), norm.pdf(grid) + norm.pdf(grid, 2), base=2)
    np.testing.assert_allclose(mixture_bits(SCALED, CURVE, ROWS), [0, apart, np.nan], atol=1e-3)


def test_the_bounds_are_the_terms_in_bits():
    bits = variational_bounds(SCALED, CURVE, ROWS)
    assert set(bits) == {"i_xy_bits", "i_ty_given_s_bits"}
    assert (bits["i_xy_bits"][1], bits["i_ty_given_s_bits"][1]) == pytest.approx((2 / np.log(2), 1 + np.log2(0.8)))


def test_only_the_nonlinear_attackers_find_a_group_in_the_spread():
    y = RNG.choice([-1, 1], 800) * (1 + GROUPS) + RNG.normal(0, 0.1, 800)
    scores = attacker_accuracies(y[:400], NAMES[:400], y[400:], NAMES[400:])
    assert scores.pop("logistic") < 0.6 < 0.95 < min(scores.values())


def test_the_kernel_attackers_are_asked_for_and_one_learns_from_the_new_rows_alone():
    rng = np.random.default_rng(0)
    hidden = rng.normal(size=(800, 6))
    shown = hidden * (1 + 2 * GROUPS[:, None])

    def scores(old, new, **options):
        return attacker_accuracies(old[:400], NAMES[:400], new[400:], NAMES[400:], **options)

    assert list(scores(shown, shown)) == ["logistic", "trees", "network", "neighbours"]
    assert scores(shown, shown, kernel=True)["kernel"] > 0.9
    assert max(scores(hidden, hidden, kernel=True).values()) < 0.58
    misled = scores(hidden, shown, kernel=True)
    assert misled.pop("new_rows") > 0.9 > 0.65 > max(misled.values())
    assert len(scores(shown[:, :2], shown[:, :2], kernel=True)) == 4


def test_a_models_gaps_are_fairlearns():
    chance = 0.6 * RNG.random(800) + 0.2 * TARGET + 0.1 * GROUPS
    figures = model_figures(np.column_stack([1 - chance, chance]), TARGET, NAMES)
    gaps = (demographic_parity_difference, equalized_odds_difference)
    expected = [gap(TARGET, chance > 0.5, sensitive_features=NAMES) for gap in gaps]
    assert [figures["dp_gap"], figures["eo_gap"]] == pytest.approx(expected)
    assert model_figures(chance, chance, NAMES)["r2"] == 1


@pytest.mark.parametrize(
    ("call", "arguments", "cause"),
    [
        (mixture_bits, (SCALED, CURVE, Batch(ROWS.x)), "each row's group"),
        (attacker_accuracies, (ROWS.x, NAMES, ROWS.x, GROUPS), "same two or more labels"),
        (attacker_accuracies, (ROWS.x, NAMES, np.ones((800, 2)), NAMES), "a row of test_y"),
        (attacker_accuracies, (ROWS.x[:5], NAMES, ROWS.x, NAMES), "y needs a row for each of the 800"),
        (attacker_accuracies, (ROWS.x, NAMES, ROWS.x * np.nan, NAMES), "test_y holds a value that is missing"),
        (model_figures, (np.ones((800, 2)), TARGET + 1, NAMES), "labels 0 to 1"),
        (model_figures, (np.ones((800, 2)), NAMES, NAMES), "target must be an array of numbers"),
        (model_figures, (np.ones((800, 2)), np.eye(2)[TARGET], NAMES), r"target \(rows,\)"),
        (model_figures, (pd.Series(TARGET)[::-1], pd.Series(TARGET), NAMES), "different indexes"),
    ],
)
def test_bad_input_is_named(call, arguments, cause):
    with pytest.raises(InputError, match=cause):
        call(*arguments)


@pytest.mark.parametrize(("positives", "falls"), [(6, False), (300, True)])
def test_a_look_up_table_turns_the_levels_round_only_on_sure_evidence(positives, falls):
    levels, labels = np.arange(800) // 400, (np.arange(800) < positives) * 1
    low, high = fit_on_levels(Problem(levels[:, None], labels, 2), 0).predict(np.array([[0], [1]]))[:, 1]
    assert (low > high) == falls
