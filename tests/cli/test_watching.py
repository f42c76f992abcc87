"""`certify` and `explain` for levels, and the advice that a low ratio gets."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from fairjax.encoders.model import Model


@pytest.fixture(scope="module")
def banded(cli, swept, tmp_path_factory):
    folder = tmp_path_factory.mktemp("banded")
    swept.old[:1200].to_csv(folder / "t.csv", index=False)
    return folder, cli(
        "sweep", folder / "t.csv", "--sensitive sex --target approved --levels 6 --points 2 --out", folder
    )


def outcomes(cli, model, frame, path):
    frame.to_csv(path, index=False)
    return json.loads(cli("certify", model, path, "--json").out)["outcomes"]


def shuffled(frame):
    return frame.assign(approved=np.random.default_rng(0).permutation(frame["approved"]))


def test_each_levels_rate_is_counted_beside_that_at_training(cli, swept, banded, tmp_path):
    folder, approved = banded[0], swept.new["approved"] == "yes"
    cli("transform", folder, swept.new_csv, "--out", tmp_path / "y.csv")
    levels, point = pd.read_csv(tmp_path / "y.csv")["y0"], pd.read_csv(folder / "curve.csv").query("chosen").iloc[0]
    found = outcomes(cli, folder, swept.new, tmp_path / "t.csv")
    table = pd.DataFrame(found["levels"])
    np.testing.assert_allclose(table["rate"], approved.groupby(levels).mean())
    assert table["saved_share"] @ table["saved_rate"] == pytest.approx(approved.mean(), abs=0.08)
    assert found["auc"] == pytest.approx(roc_auc_score(approved, levels), abs=0.01)
    assert (found["saved_auc"], found["worse"]) == (pytest.approx(point["auc"]), False)
    broken = outcomes(cli, folder, shuffled(swept.new), tmp_path / "t.csv")
    assert (broken["auc"], broken["worse"]) == (pytest.approx(0.5, abs=0.04), True)
    done = cli("certify", folder, tmp_path / "t.csv")
    assert "predicts 'approved' worse" in done.err
    assert f"{broken['levels'][0]['rate']:.3f}" in done.out
    assert outcomes(cli, folder, swept.new.drop(columns="approved"), tmp_path / "t.csv") is None


def test_a_broken_feed_leads_the_verdict_with_or_without_groups_and_outcomes(cli, swept, banded, tmp_path):
    folder, path = banded[0], tmp_path / "t.csv"
    swept.new.drop(columns=["sex", "approved"]).to_csv(path, index=False)
    calm = json.loads(cli("certify", folder, path, "--json").out)
    assert (calm["holds"], calm["shares"][0]["stable"]) == (None, True)
    assert calm["shares"][0]["stability_index"] < 0.1
    assert "lacks 'sex'" in calm["verdict"]
    broken = swept.new.assign(credit_score=300)
    for frame in (broken.query("sex == 'male'"), broken.drop(columns=["sex", "approved"]), broken):
        frame.to_csv(path, index=False)
        said = cli("certify", folder, path).out
        assert said.startswith("The levels' shares have moved")
        assert "'credit_score'" in said.splitlines()[0]
    (found,) = json.loads(cli("certify", folder, path, "--json").out)["shares"]
    table, model = pd.DataFrame(found["levels"]), Model.load(folder)
    levels = model.output(model.rows_of(broken, "t"), model.select(), "t").values[:, 0]
    np.testing.assert_allclose(table["share"], np.bincount(levels, minlength=len(table)) / len(levels))
    now, before = table["share"].clip(lower=1e-4), table["saved_share"]
    assert found["stability_index"] == pytest.approx(((now - before) * np.log(now / before)).sum())
    assert f"{found['stability_index']:.3f}" in said


def test_the_reasons_for_a_low_level_are_what_cost_the_most(cli, swept, banded, tmp_path):
    cli("explain", banded[0], swept.new_csv, "--out", tmp_path / "why.csv")
    reasons, score = pd.read_csv(tmp_path / "why.csv"), swept.new["credit_score"]
    assert (reasons.filter(like="effect") <= 0).all(axis=None)
    named = (reasons.filter(like="reason") == "credit_score").any(axis=1)
    assert named[score < score.quantile(0.2)].mean() > 0.95
    assert named[score > score.quantile(0.65)].mean() < 0.01


def test_a_noisy_model_notices_shuffled_outcomes_too(cli, swept, tmp_path):
    real, broken = (outcomes(cli, swept.model, frame, tmp_path / "t.csv") for frame in (swept.new, shuffled(swept.new)))
    assert (real["auc"], real["worse"]) == (pytest.approx(real["saved_auc"], abs=0.04), False)
    assert (broken["auc"], broken["worse"]) == (pytest.approx(0.5, abs=0.04), True)


def test_a_decisions_auc_stands_beside_that_of_a_decision_on_the_raw_columns(cli, swept, banded, tmp_path):
    options = "--sensitive sex --target approved --levels 2 --multipliers 10,10 --out"
    said = " ".join(cli("sweep", banded[0] / "t.csv", options, tmp_path).out.split())
    (own, raw), (_, score) = (re.findall(r"AUC (0\.\d+)", text) for text in (said, banded[1].out))
    assert float(raw) == pytest.approx(float(own), abs=0.02)  # without a budget they are nearly the same decision
    assert float(score) > float(raw) + 0.04
    assert "equal to 1" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_a_low_ratio_comes_with_advice(banded):
    assert "The certified ratio is only" in banded[1].err
    assert "--min-ratio 0.8 needs about" in banded[1].err


def test_with_weights_the_rows_figures_are_counted_on_all_of_them(cli, swept, tmp_path):
    frame = swept.old[:1200].drop(columns="id").assign(w=np.random.default_rng(0).lognormal(size=1200).round(2))
    frame.to_csv(tmp_path / "t.csv", index=False)
    options = "--sensitive sex --target approved --weight w --levels 2 --min-ratio 0.8 --points 1 --out"
    cli("release", tmp_path / "t.csv", options, tmp_path / "run")
    later = swept.new[:1200].assign(w=frame["w"])
    later.to_csv(tmp_path / "later.csv", index=False)
    cli("transform", tmp_path / "run", tmp_path / "later.csv", "--accept counted-over-budget --out", tmp_path / "y.csv")
    table = pd.crosstab(
        later["sex"], pd.read_csv(tmp_path / "y.csv")["y0"], later["w"], aggfunc="sum", normalize="index"
    )
    found = json.loads(cli("certify", tmp_path / "run", tmp_path / "later.csv", "--json").out)
    assert (found["distance"], found["ratio"]) == pytest.approx((np.ptp(table[1]), (table.min() / table.max()).min()))


def test_reasons_are_refused_if_the_levels_rise_with_something_adverse(cli, refused, swept, tmp_path):
    frame = swept.old[:1200].assign(default=lambda own: 1 * (own.pop("approved") == "no"))
    frame.to_csv(tmp_path / "t.csv", index=False)
    options = tmp_path / "t.csv", "--sensitive sex --target default --levels 6 --points 2 --out"
    cli("sweep", *options, tmp_path / "risk")
    cli("explain", tmp_path / "risk", swept.new_csv)
    said = refused("explain", tmp_path / "risk", swept.new_csv, "--out", tmp_path / "why.csv")
    assert ("favourable-label" in said, "--positive 0" in said, (tmp_path / "why.csv").exists()) == (True, True, False)
    cli("sweep", *options, tmp_path / "good", "--positive 0")
    cli("explain", tmp_path / "good", swept.new_csv, "--out", tmp_path / "why.csv")
    named = (pd.read_csv(tmp_path / "why.csv").filter(like="reason") == "credit_score").any(axis=1)
    assert swept.new["credit_score"][named].mean() < swept.new["credit_score"][~named].mean()
