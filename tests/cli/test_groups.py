"""Attributes each on its own, and groups as probabilities, from the command line and from Python."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax

import fairjax

pytestmark = pytest.mark.filterwarnings("ignore::fairjax.FairjaxWarning")
CHANCES = ["p_a", "p_b"]
BOTH = "--sensitive sex --sensitive race --target hired --drop p_a,p_b,score --levels 2"
ESTIMATED = "--probabilities p_a,p_b --target hired --drop sex,race"


def applicants(n, seed):
    """Skill goes with both attributes, and two other columns tell of them. Four women are of race b."""
    rng = np.random.default_rng(seed)
    female, other = rng.random(n) < 0.4, rng.random(n) < 0.5
    other &= ~female | (np.cumsum(female & other) <= 4)
    skill, prior = rng.normal(size=n) - 0.9 * female - 0.9 * other, np.array([0.7, 0.3])
    chances = softmax(1.5 * (1.5 * np.eye(2)[other.astype(int)] + rng.normal(size=(n, 2))) + np.log(prior), axis=1)
    columns = {"sex": np.where(female, "f", "m"), "race": np.where(other, "b", "a"), "skill": skill}
    columns |= {"hours": female + 0.5 * rng.normal(size=n), "commute": other + 0.5 * rng.normal(size=n)}
    columns |= {"score": skill + 0.2 * rng.normal(size=n), "hired": (skill + rng.normal(size=n) > 0).astype(int)}
    return pd.DataFrame(columns | dict(zip(CHANCES, chances.T, strict=True)))


def ratio(selected, groups):
    rates = pd.Series(selected).groupby(np.asarray(groups)).mean()
    return rates.min() / rates.max()


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("groups")
    for seed, name in enumerate(("people", "later")):
        applicants(5000, seed).to_csv(folder / f"{name}.csv", index=False)
    return folder


def test_a_refusal_over_a_small_intersection_suggests_separately_which_works(cli, refused, files):
    sweep = "sweep", files / "people.csv", BOTH, "--max-gap 0.15 --points 4 --read-group --out", files / "swept"
    assert re.search(r"sex=f & race=b.*--separately.*gives up", refused(*sweep, status=3))
    assert "Each attribute is compared on its own" in cli(*sweep, "--separately").out
    assert "Their intersections" in (files / "swept" / "report.html").read_text()

    cli("transform", files / "swept", files / "later.csv", "--out", files / "new.csv")
    said, later = json.loads((files / "new.csv.certificate.json").read_text()), pd.read_csv(files / "later.csv")
    rates = [pd.read_csv(files / "new.csv").y0.groupby(later[name]).mean() for name in ("sex", "race")]
    assert said["certified"]
    assert list(said["gaps"]) == ["sex", "race"]
    assert max(map(np.ptp, rates)) <= max(said["gaps"].values()) == said["certified_gap"] <= 0.15

    checked = json.loads(cli("certify", files / "swept", files / "later.csv", "--json").out)
    assert checked["holds"] is not False
    assert list(checked["gaps"].values()) == pytest.approx(list(map(np.ptp, rates)))

    shifted = later.assign(skill=later["skill"] + 3 * (later["sex"] == "m"))
    shifted.assign(race="a").to_csv(files / "one-race.csv", index=False)
    assert "for 'sex'" in cli("certify", files / "swept", files / "one-race.csv", status=3).out
    pytest.importorskip("onnxruntime")
    cli("export", files / "swept", "--out", files / "model.onnx")  # which compares the file with fairjax


def test_the_attribute_that_new_rows_bring_is_checked_without_the_other(cli, refused, files, tmp_path):
    cli("sweep", files / "people.csv", BOTH, "--separately --max-gap 0.2 --points 2 --out", tmp_path)
    later, out = pd.read_csv(files / "later.csv").drop(columns="race"), tmp_path / "y.csv"
    later.to_csv(tmp_path / "same.csv", index=False)
    later.assign(skill=later["skill"] + 3 * (later["sex"] == "m")).to_csv(tmp_path / "shifted.csv", index=False)
    cli("transform", tmp_path, tmp_path / "same.csv", "--out", out)
    assert json.loads(cli("certify", tmp_path, tmp_path / "same.csv", "--json").out)["holds"] is None
    assert "for 'sex'" in cli("certify", tmp_path, tmp_path / "shifted.csv", status=3).out
    shifted = "transform", tmp_path, tmp_path / "shifted.csv", "--accept gross-drift --out", out
    assert "for 'sex'" in refused(*shifted, status=3)


def test_a_count_meets_the_budget_in_each_attribute():
    frame = applicants(3000, 0).drop(columns=[*CHANCES, "score"])
    frame.loc[frame.sample(100, random_state=0).index, "race"] = None
    asked = {"sensitive": ["sex", "race=a"], "target": "hired", "levels": 2, "separately": True}
    released = fairjax.release_table(frame, max_gap=0.05, min_ratio=0.9, **asked)
    said, levels = released.certificate, released.table.y0
    for spec, column in zip(asked["sensitive"], ("sex", "race"), strict=True):
        rates = levels.groupby(frame[column]).mean()
        assert said["gaps"][spec] == pytest.approx(np.ptp(rates))
        assert np.ptp(rates) <= 0.05 < np.ptp(frame.hired.groupby(frame[column]).mean())
        assert said["ratios"][spec] >= 0.9
    assert said["intersection_gap"] == pytest.approx(np.ptp(levels.groupby([frame.sex, frame.race]).mean()))
    assert said["measured"]["dp_gap"] <= said["certified_gap"] + 1e-9
    assert said["measured"]["auc"] > 0.62


def test_a_repair_from_probabilities_meets_the_ratio_in_the_true_groups(cli, refused, files):
    repair = "--score score --select 0.4 --min-ratio 0.8 --out"
    done = cli("release", files / "people.csv", ESTIMATED, repair, files / "repaired")
    frame, selected = pd.read_csv(files / "people.csv"), pd.read_csv(files / "repaired" / "release.csv").y0
    said = json.loads((files / "repaired" / "release.csv.certificate.json").read_text())
    assert ratio(frame.score > frame.score.quantile(0.6), frame.race) < 0.75 < 0.8 <= ratio(selected, frame.race)
    assert (said["basis"], said["certified"], said["budget_met"]) == ("estimated", False, True)
    assert 0.8 <= said["certified_ratio"] < said["estimate"]["ratio"] < said["estimate"]["weighted_ratio"]
    page = re.sub(r"<[^>]*>", "", (files / "repaired.private" / "report.html").read_text().partition("<body>")[2])
    for text in (said["statement"], done.out, page):
        assert "calibrated" in text
        assert "certified" not in text.lower()
    again = "transform", files / "repaired", files / "people.csv", "--out", files / "again.csv"
    assert "seen-probabilities" in refused(*again, status=3)
    verdict = json.loads(cli("certify", files / "repaired", files / "later.csv", "--json").out)["verdict"]
    estimate, limit = re.search(r"rates is (0\.\d+), .*? limit is (0\.\d+)", verdict).groups()
    assert float(limit) < float(estimate) - 0.02


def test_an_encoder_for_new_people_never_reads_the_probabilities(tmp_path):
    frame, later = (applicants(12_000, seed).drop(columns=["sex", "score"]) for seed in (0, 1))
    encoder = fairjax.FairEncoder(0.12, levels=2, points=4, probabilities=CHANCES)
    encoder.fit(frame.drop(columns=["race", "hired"]), frame.hired).save(tmp_path / "model.fairjax")
    encoder, x = fairjax.load(tmp_path / "model.fairjax"), later.drop(columns=["race", "hired"])
    levels = encoder.transform(x)
    assert (levels == encoder.transform(x.drop(columns=CHANCES))).all()
    assert np.ptp(pd.Series(levels[:, 0]).groupby(later.race).mean()) <= encoder.certified_gap_ <= 0.12
    assert set(encoder.curve_["basis"]) == {"estimated"}


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ("release --probabilities p_a,p_b --max-gap 0.1", 2, "whole table would read the --probabilities"),
        (f"release {ESTIMATED} --max-gap 0.1 --read-group", 2, "--read-group the encoder would read"),
        (f"release {ESTIMATED} --max-gap 0.1 --separately", 2, "leave out --separately"),
        ("release --probabilities p_a,p_b --target hired --features skill,p_a --max-gap 0.1", 2, "cannot be a feature"),
        (f"release {ESTIMATED} --min-ratio 0.99", 3, "'p_b' tell as much as"),
        (f"sweep {ESTIMATED} --method cfb", 2, "cfb cannot work with --probabilities"),
        ("sweep --sensitive sex --sensitive race --separately --method erase", 2, "cannot work with --separately"),
    ],
)
def test_what_cannot_be_done_is_said(refused, files, words, status, message):
    command, rest = words.split(" ", 1)
    assert message in refused(command, files / "people.csv", rest, "--out", files / "none", status=status)


def test_a_column_that_the_probabilities_come_from_is_refused_and_a_proxy_of_the_group_is_not():
    frame = applicants(3000, 0).drop(columns=["sex", "race"])
    with pytest.raises(fairjax.BudgetError, match=r"reads-probabilities.*'tract'.*drop") as raised:
        fairjax.release_table(
            frame.assign(tract=frame.p_b.round(1)), probabilities=CHANCES, target="hired", max_gap=0.2
        )
    assert "commute" not in str(raised.value)
