"""What the papers' methods must reach on the real Adult files."""

import jax
import numpy as np
import pytest

import fairjax
from fairjax.methods.catalogue import CATALOGUE
from fairjax.training import mean_terms


@pytest.fixture(scope="module")
def adult(real_data):
    return fairjax.datasets.load("adult")


def table(make, multipliers, adult):
    method = make(layout=adult.layout)
    curve = fairjax.sweep(method, adult.train, multipliers, jax.random.key(0), validation=adult.validation)
    return fairjax.evaluate(method, curve, adult.train, adult.test, validation=adult.validation)


def test_cfb_trades_accuracy_for_the_gap(adult):
    curve = table(fairjax.methods.cfb, [1, 5, 5.5, 50], adult)
    assert curve["status"].tolist() == ["collapsed", "ok", "ok", "ok"]
    assert curve.query("dp_gap <= 0.07")["accuracy"].max() >= 0.795
    assert curve["accuracy"].iloc[-1] >= 0.835


def test_optarl_fools_a_linear_attacker_and_no_other(adult):
    curve = table(fairjax.methods.ce_optarl, [2, 5], adult).query("linear_attacker_accuracy < 0.68")
    assert curve["accuracy"].max() >= 0.827
    assert curve.query("dp_gap < 0.1")["accuracy"].max() >= 0.82
    assert curve["attacker_accuracy"].min() > 0.55


def test_the_table_recipe_keeps_more_within_a_gap_than_the_paper_s(adult):
    entry = CATALOGUE["ce-optarl"]
    method, schedule = (
        entry.build(**entry.options(), layout=adult.layout),
        entry.schedule(len(adult.train.x), None, False),
    )
    curve = fairjax.sweep(method, adult.train, [63, 100], jax.random.key(0), **schedule._asdict())
    assert fairjax.evaluate(method, curve, adult.train, adult.test).query("dp_gap <= 0.1")["accuracy"].max() >= 0.835


def test_cpf_reconstructs_better_as_gamma_grows(adult):
    method = fairjax.methods.cpf(layout=adult.layout)
    curve = fairjax.sweep(method, adult.train, [1, 2, 5, 50], jax.random.key(0), epochs=40)
    assert curve.params["decoder"]["mlp"]["bias1"].shape == (4, 121)
    assert np.all(np.diff(mean_terms(method, curve, adult.test)["log_q_x_given_sy"]) > 0)
