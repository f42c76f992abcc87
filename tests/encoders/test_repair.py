"""Repairing a score: on loans whose true chances of approval and of either sex are known."""

import html
import json
import pickle
import re

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.metrics import roc_auc_score

import fairjax
from fairjax import BudgetError, FairEncoder, InputError, release_table
from fairjax.cli import run
from fairjax.datasets.demo import loans
from fairjax.encoders.levels import fitting as banding

pytestmark = pytest.mark.filterwarnings("ignore::fairjax.FairjaxWarning")
ROLES = {"sensitive": "sex", "target": "approved", "score": "model"}
DECISION = {"select": 0.3, "min_ratio": 0.8, "points": 3}


@pytest.fixture(scope="module", autouse=True)
def _short_searches():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(banding, "SEARCHES", (30, 100))
        yield


@pytest.fixture(scope="module")
def people():
    """The columns are coarse, so that many people share them all. The score is on a scale of points."""
    frame, chance, male = loans(3000)
    coarse = frame[["sex", "approved", "job", "contract"]].assign(income=frame["income"].round(-4))
    return coarse.assign(model=600 + 40 * np.log(chance / (1 - chance))), chance, male


@pytest.fixture(scope="module")
def repaired(people, tmp_path_factory):
    folder = tmp_path_factory.mktemp("repaired")
    people[0].to_csv(folder / "t.csv", index=False)
    options = "--sensitive sex --target approved --score model --select 0.3 --min-ratio 0.8 --points 3"
    assert run(["release", str(folder / "t.csv"), *options.split(), "--out", str(folder)]) == 0
    return folder, pd.read_csv(folder / "release.csv")["y0"]


def ratio(selected, frame, attribute="sex"):
    rates = pd.Series(selected).groupby(frame[attribute]).mean()
    return rates.min() / rates.max()


def inversions(levels, frame, same):
    """How often the level falls as the score rises, among people who agree in these columns."""
    ordered = frame.assign(level=levels).sort_values("model")
    return int((ordered.groupby(same)["level"].diff() < 0).sum())


def best_rule(chance, group, frame):
    """The mean chance of those selected by the best rule "chance minus a multiple of the group's estimate"."""
    rules = (lead > np.quantile(lead, 0.7) for lead in chance - np.linspace(0, 1, 201)[:, None] * group)
    return max(chance[rule].mean() for rule in rules if ratio(rule, frame) >= 0.8)


def test_the_share_the_ratio_and_the_order_hold_at_little_cost(people, repaired):
    (frame, chance, male), (_, levels) = people, repaired
    assert levels.mean() == pytest.approx(0.3, abs=0.001)
    assert ratio(chance > np.quantile(chance, 0.7), frame) < 0.7 < 0.8 <= ratio(levels, frame)
    assert inversions(levels, frame, ["job", "contract", "income"]) == 0 < inversions(levels, frame, ["sex"])
    assert chance[levels == 1].mean() > best_rule(chance, male, frame) - 0.01


def test_reading_the_group_gives_the_best_pair_of_thresholds(people):
    frame, chance, _ = people
    levels = release_table(frame, **ROLES, **DECISION, read_group=True).table["y0"]
    assert (levels.mean(), inversions(levels, frame, ["sex"])) == (pytest.approx(0.3, abs=0.001), 0)
    assert chance[levels == 1].mean() > best_rule(chance, (frame["sex"] == "male").to_numpy(), frame) - 0.002


def test_the_report_sets_the_score_beside_the_repair(people, repaired):
    (frame, *_), (folder, levels) = people, repaired
    page = (
        (folder.with_suffix(".private") / "report.html")
        .read_text(encoding="utf-8")
        .partition('id="alternatives"')[2]
        .partition("</section>")[0]
    )
    before = frame["model"].rank(ascending=False) <= levels.sum()
    accuracies = ((decided == (frame["approved"] == "yes")).mean() for decided in (before, levels))
    assert "accuracy from {:.3f} to {:.3f}".format(*accuracies) in page
    for _, moves in (levels - before).groupby(frame["sex"]):
        assert f"+{(moves > 0).sum()} −{(moves < 0).sum()}" in page
    model = fairjax.load(folder)._model
    each = model.encoder.rule.apply(model.encoder.inputs(model.rows_of(frame, "t")))[0]
    assert page.count(">Point ") == len(np.unique(each, axis=0)) < len(each)


def report(folder):
    return html.unescape((folder.with_suffix(".private") / "report.html").read_text(encoding="utf-8"))


def test_a_decisions_auc_is_set_beside_that_of_the_scores_own_decision(people, repaired):
    (frame, *_), (folder, levels) = people, repaired
    page, approved = re.sub("<svg.*?</svg>", "", report(folder), flags=re.DOTALL), frame["approved"] == "yes"
    before = frame["model"].rank(ascending=False) <= levels.sum()
    assert f"raw columns {roc_auc_score(approved, before):.3f}" in page
    assert f"{roc_auc_score(approved, frame['model']):.3f}" not in page


@pytest.fixture(scope="module")
def divided():
    """Few people live where the area gives their race away, which tempts a rule to shift those few very far."""
    rng = np.random.default_rng(0)
    area = rng.choice(["mixed", "north", "south"], 3000, p=[0.5, 0.4, 0.1])
    black = rng.random(3000) < pd.Series(area).map({"mixed": 0.3, "north": 0.1, "south": 0.98})
    female = rng.random(3000) < 0.5
    odds = 2 * rng.normal(size=3000) - 1.5 * black - 0.2 * female
    roles = {"race": np.where(black, "b", "w"), "sex": np.where(female, "f", "m")}
    paid = np.where(rng.logistic(size=3000) < odds, "yes", "no")
    return pd.DataFrame({"area": area, "model": 1 / (1 + np.exp(-odds)), "approved": paid, **roles})


def largest_shift(levels, frame):
    ranks, cut = frame["model"].rank(pct=True), 1 - levels.mean()
    return max(cut - ranks[levels == 1].min(), ranks[levels == 0].max() - cut)


def test_the_default_cap_keeps_the_lowest_scores_out_and_a_refusal_names_the_way_out(divided):
    frame, options = divided.drop(columns="sex"), ROLES | {"sensitive": "race", "points": 1}
    frame = frame[frame["area"] != "mixed"].assign(model=lambda own: own["model"] - 0.3 * (own["race"] == "b"))
    options |= {"select": 0.3, "min_ratio": 0.95}
    with pytest.raises(BudgetError, match=r"by more than 0\.35 .* max_shift=1 "):
        release_table(frame, **options)
    assert largest_shift(release_table(frame, **options, max_shift=1).table["y0"], frame) > 0.35


@pytest.mark.parametrize("volume", ["--select 0.5", "--levels 2"])
def test_the_cap_holds_and_is_reported_with_every_attribute(divided, tmp_path, capsys, volume):
    divided.to_csv(tmp_path / "t.csv", index=False)
    options = f"--sensitive race --sensitive sex --target approved --score model {volume} --min-ratio 0.68"
    words = [str(tmp_path / "t.csv"), *options.split(), "--points", "1", "--max-shift", "0.2", "--out", str(tmp_path)]
    assert run(["release", *words]) == 0
    said, levels = " ".join(capsys.readouterr().out.split()), pd.read_csv(tmp_path / "release.csv")["y0"]
    before, shift = divided["model"].rank(ascending=False) <= levels.sum(), largest_shift(levels, divided)
    assert 0.19 < shift <= 0.201
    for text in (said, report(tmp_path)):
        assert float(re.search(r"largest shift is ([\d.]+):", text)[1]) == pytest.approx(shift, abs=0.001)
        for name in ("race", "sex"):
            found = re.search(rf"the ratio for '{name}' from ([\d.]+\d) to ([\d.]+\d)", text).groups()
            assert [*map(float, found)] == pytest.approx([ratio(y, divided, name) for y in (before, levels)], abs=0.001)
    runtime = pytest.importorskip("onnxruntime")
    assert run(["export", str(tmp_path), "--out", str(tmp_path / "m.onnx")]) == 0
    sent = {"area": divided["area"].to_numpy(object), "model": divided["model"].to_numpy()}
    np.testing.assert_array_equal(runtime.InferenceSession(tmp_path / "m.onnx").run(None, sent)[0], levels)


def test_a_small_rise_of_the_ratio_is_not_called_no_fairer(people, tmp_path, capsys):
    people[0].to_csv(tmp_path / "t.csv", index=False)
    options = "--sensitive sex --target approved --score model --select 0.3 --min-ratio 0.65 --points 3"
    assert run(["release", str(tmp_path / "t.csv"), *options.split(), "--out", str(tmp_path)]) == 0
    said = " ".join(capsys.readouterr().out.split())
    before, after = map(float, re.search(r"the ratio from ([\d.]+\d) to ([\d.]+\d)", said).groups())
    assert before < after < before + 0.05
    assert "no fairer" not in said


def test_the_saved_model_gives_the_release_again_and_explains_it(people, repaired, capsys):
    (frame, *_), (folder, levels) = people, repaired
    encoder = fairjax.load(folder)
    assert run(["transform", str(folder), str(folder / "t.csv"), "--out", str(folder / "again.csv")]) == 0
    assert "leak the targets" not in capsys.readouterr().err
    np.testing.assert_array_equal(encoder.transform(frame.drop(columns=["sex", "approved"]))[:, 0], levels)
    with pytest.raises(InputError, match=r"'model' is missing or infinite in 1 row .* first in row 3"):
        encoder.transform(frame[encoder.feature_names_in_].assign(model=frame["model"].mask(frame.index == 2)))
    assert run(["explain", str(folder), str(folder / "t.csv"), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["columns"][0]["name"] == "model"


def test_a_selected_share_is_measured_as_the_decision_that_it_is(people, tmp_path, capsys):
    """Nearly everybody repays, so the likeliest class would be the same in both levels."""
    frame, rng = people[0], np.random.default_rng(0)
    frame = frame.assign(
        approved=frame["approved"].mask(rng.random(len(frame)) < 0.8, "yes"), model=frame["model"] // 30
    )
    frame.to_csv(tmp_path / "t.csv", index=False)
    options = "--sensitive sex --target approved --score model --select 0.3 --min-ratio 0.8 --points 3"
    assert run(["release", str(tmp_path / "t.csv"), *options.split(), "--out", str(tmp_path)]) == 0
    levels, curve = (
        pd.read_csv(tmp_path / "release.csv")["y0"],
        pd.read_csv(tmp_path.with_suffix(".private") / "curve.csv"),
    )
    assert frame["approved"].eq("yes").groupby(levels).mean().min() > 0.5
    (point,) = curve[curve["chosen"]].itertuples()
    assert point.accuracy == pytest.approx((levels == (frame["approved"] == "yes")).mean(), abs=1e-4)
    assert point.dp_gap == pytest.approx(np.ptp(levels.groupby(frame["sex"]).mean()), abs=1e-4)
    # Both sections cut the score through its ties alike.
    page = (tmp_path.with_suffix(".private") / "report.html").read_text(encoding="utf-8")
    assert "raw " + re.search(r"the ratio from ([\d.]+)", page)[1] in page.partition('id="rates"')[2]
    assert "with 30% of people selected" in page

    later = frame.assign(model=frame["model"] + 2 * (frame["sex"] == "male"))
    later.to_csv(tmp_path / "later.csv", index=False)
    capsys.readouterr()
    assert run(["certify", str(tmp_path), str(tmp_path / "later.csv"), "--json"]) == 0
    found, encoder = json.loads(capsys.readouterr().out), fairjax.load(tmp_path)
    levels = encoder.transform(later[encoder.feature_names_in_])[:, 0]
    assert found["outcomes"]["accuracy"] == pytest.approx((levels == (frame["approved"] == "yes")).mean())
    said = re.search(r"rates is ([\d.]+), below the budget of 0.8", found["verdict"])[1]
    assert float(said) == pytest.approx(ratio(levels, frame), abs=0.001)


@pytest.mark.parametrize(("budget", "headline"), [(0.9, "Some people pay for this"), (0.05, "A gap remains")])
def test_who_pays_is_said_without_a_target_and_only_if_the_repair_did_it(people, tmp_path, capsys, budget, headline):
    frame = people[0].drop(columns="approved")
    frame.assign(model=frame["model"] + 30 * (frame["sex"] == "male")).to_csv(tmp_path / "t.csv", index=False)
    options = f"--sensitive sex --score model --select 0.3 --min-ratio {budget} --read-group --points 3"
    assert run(["release", str(tmp_path / "t.csv"), *options.split(), "--out", str(tmp_path)]) == 0
    said = " ".join(capsys.readouterr().out.split())
    now, before = re.search(rf"{headline}\. Where (.*) The score 'model' alone gives (.*?)\.", said).groups()
    assert (re.findall(r"\d+%", now) == re.findall(r"\d+%", before)) == (budget < 0.1)
    assert "the shares that are selected" in (tmp_path.with_suffix(".private") / "report.html").read_text(
        encoding="utf-8"
    )


def test_ties_are_broken_by_the_groups_estimate_or_else_named(people):
    frame = people[0].assign(model=pd.qcut(people[0]["model"], 4, labels=False))
    levels = release_table(frame, **ROLES, **DECISION).table["y0"]
    assert (levels.mean(), ratio(levels, frame) >= 0.8) == (pytest.approx(0.3, abs=0.005), True)
    with pytest.raises(BudgetError, match="too many people are tied"):
        release_table(frame, **ROLES, **DECISION, read_group=True)


def test_under_odds_a_higher_score_still_never_gets_the_lower_level(people):
    frame = people[0].assign(model=people[0]["model"] + 60 * (people[0]["sex"] == "male"))
    released = release_table(frame, **ROLES, select=0.3, criterion="odds", max_gap=0.1, points=3)
    levels, before = released.table["y0"], frame["model"] > frame["model"].quantile(0.7)
    gaps = [
        decided.groupby([frame["approved"], frame["sex"]]).mean().unstack().diff(axis=1).abs().max().max()
        for decided in (levels, before)
    ]
    assert gaps[0] <= 0.1 < gaps[1]
    assert inversions(levels, frame, ["job", "contract", "income"]) == 0


def test_a_budget_that_the_columns_cannot_meet_is_refused(people):
    with pytest.raises(BudgetError, match="read_group=True"):
        release_table(people[0][["sex", "approved", "model"]], **ROLES, **DECISION)


def test_an_encoder_without_a_target_keeps_the_order_of_new_people(people):
    frame = people[0]
    x = frame.drop(columns=["sex", "approved"])
    encoder = clone(FairEncoder(0.2, levels=3, points=2, accept="gross-drift").set_params(score_column="model")).fit(
        x, sensitive_features=frame["sex"]
    )
    assert encoder.select(point=encoder.point_).get_params()["score_column"] == "model"
    assert not hasattr(encoder, "score")
    encoder = pickle.loads(pickle.dumps(encoder))
    levels = np.hstack([encoder.transform(x[:200].assign(model=score)) for score in np.linspace(0, 1200, 40)])
    assert (np.diff(levels) >= 0).all()
    assert (set(levels[:, 0]), set(levels[:, -1])) == ({0}, {2})


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda score: -score, {}, "runs against the target"),
        (lambda score: 0 * score + 7, {}, "single value 7"),
        (lambda score: score.mask(score > 800), {}, "is missing or infinite in"),
        (lambda score: np.where(score > 600, "high", "low"), {}, "should hold numbers"),
        (lambda score: score, {"select": 20}, "between 0 and 1, such as 0.2"),
        (lambda score: score, {"levels": 4}, "has two levels"),
        (lambda score: score, {"score": None}, "so it needs score"),
        (lambda score: score, {"score": "approved"}, "cannot be both"),
        (lambda score: score, {"target": "job"}, "two classes or a real value"),
    ],
)
def test_a_score_that_cannot_be_repaired_is_named(people, change, options, message):
    with pytest.raises(InputError, match=message):
        release_table(people[0].assign(model=change(people[0]["model"])), **ROLES | DECISION | options)
