"""What an audit of decisions concludes, against whom, from labels or from probabilities, and what its page shows."""

import json
import pickle
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.special import softmax

from fairjax import InputError, audit_table
from fairjax.evaluation.impact import selection_rates
from fairjax.guarantee.comparisons import Comparison

pytestmark = pytest.mark.filterwarnings("ignore::fairjax.FairjaxWarning")
BOTH = ["sex", "race"]


def table(cells):
    """From each sex and race to its rows and its selected rows."""
    rows = [(*cell, int(at < hired)) for cell, (count, hired) in cells.items() for at in range(count)]
    return pd.DataFrame(rows, columns=[*BOTH, "hired"])


HIRING = table(
    {("f", "white"): (1500, 300), ("m", "white"): (2000, 600), ("f", "black"): (400, 40), ("m", "black"): (400, 70)}
    | {("f", "other"): (60, 0), ("m", "other"): (60, 30)}
)


def by_category(found):
    return {record["category"]: record for record in found["impact"]}


@given(st.integers(1, 3000), st.integers(1, 3000), st.floats(0, 1), st.floats(0, 1))
def test_the_exact_test_is_scipys(first, second, one, other):
    sizes, hits = np.array([first, second]), np.rint([one * first, other * second])
    selected = np.concatenate([np.arange(size) < hit for size, hit in zip(sizes, hits, strict=True)])
    found = selection_rates(selected, Comparison(np.repeat([0, 1], sizes), 2))["p_value"].min()
    theirs = stats.fisher_exact(np.column_stack([hits, sizes - hits]).astype(int)).pvalue
    assert found == pytest.approx(theirs, rel=1e-6, abs=1e-200) if hits.any() else np.isnan(found)


def test_decisions_by_lot_seldom_differ_though_raw_p_values_say_so():
    rng, alarms = np.random.default_rng(0), []
    for _ in range(40):
        people = {"sex": rng.choice(["f", "m"], 1500), "race": rng.choice([*"abcde"], 1500)}
        found = audit_table(people | {"hired": 1 * (rng.random(1500) < 0.2)}, sensitive=BOTH, decision="hired")
        raw = any(r["p_value"] < 0.05 and r["impact_ratio"] < 0.8 for r in found["impact"])
        alarms.append([found["leaks"] is True, raw])
    ours, unadjusted = np.sum(alarms, axis=0)
    assert ours <= 2 < 12 < unadjusted


def test_the_verdict_names_each_attributes_groups_and_no_intersection():
    found = audit_table(HIRING, sensitive=BOTH, decision="hired")
    assert by_category(found)["sex=f & race=other"]["short_of"] == "sex=m & race=other"
    assert "'sex=f' is selected at 0.609 of the rate of 'sex=m'" in found["findings"][0]
    assert "'race=black' is selected at 0.534 of the rate of 'race=white'" in found["findings"][1]
    assert "&" not in found["verdict"]


def test_a_shortfall_that_only_an_intersection_shows_is_told():
    crossed = table({("f", "a"): (500, 50), ("m", "a"): (500, 150), ("f", "b"): (500, 150), ("m", "b"): (500, 50)})
    found = audit_table(crossed, sensitive=BOTH, decision="hired")
    assert found["leaks"] is True
    assert "falls below four-fifths where attributes are combined" in found["verdict"]


def test_a_lucky_handful_hides_no_shortfall_between_large_groups():
    frame = table({("f", "white"): (2000, 600), ("f", "black"): (1000, 200), ("f", "other"): (5, 2)})
    found = audit_table(frame, sensitive="race", decision="hired")
    black = by_category(found)["race=black"]
    assert (black["reference"], black["p_adjusted"] > 0.05, black["short_of"]) == ("race=other", True, "race=white")
    assert "'race=black' is selected at 0.666 of the rate of 'race=white'" in found["findings"][0]


def test_ratios_and_tests_are_against_the_reference():
    frame = HIRING.assign(second=HIRING["hired"])
    found = audit_table(frame, sensitive=BOTH, decision=["hired", "second"], reference="Black")
    ours, rates = by_category(found), HIRING.groupby("race")["hired"].mean()
    assert found["reference"] == ["race=black"]
    assert [ours[f"race={race}"]["impact_ratio"] for race in rates.index] == pytest.approx(list(rates / rates["black"]))
    assert ours["race=other"]["p_value"] == pytest.approx(stats.fisher_exact([[30, 90], [110, 690]]).pvalue)
    assert ours["race=other"]["p_adjusted"] == pytest.approx(ours["race=other"]["p_value"] * 2 * 2 * 2 / 0.8)
    assert (ours["race=white"]["highest"], ours["sex=f"]["reference"]) == (True, "sex=m")
    assert ours["sex=f & race=white"]["reference"] == "sex=m & race=black"
    assert [r["ratio_after"] for r in found["changes"]] == [r["impact_ratio"] for r in ours.values()]
    merged = audit_table(HIRING, sensitive=["sex", "race=black"], decision="hired", reference=["f", "race!=black"])
    assert merged["impact"][-1]["reference"] == "sex=f & race!=black"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"reference": "whyte"}, "Did you mean 'white'"),
        ({"reference": ["f", "m"]}, "one group of each attribute"),
        ({"reference": "other", "sensitive": ["race", "origin"]}, "fits 'race=other', 'origin=other'"),
        ({"reference": "f", "decision": None}, "is for the ratios"),
        ({"decision": "hired<high"}, "cannot read the cut-off"),
        ({"decision": "race<3"}, "should hold numbers"),
        ({"positive": "yes"}, "'hired' of the table has no value 'yes'"),
        ({"score": "hired=1"}, "name the favourable end"),
    ],
)
def test_a_comparison_that_cannot_be_made_is_named(options, message):
    with pytest.raises(InputError, match=message):
        audit_table(HIRING.assign(origin=HIRING["race"]), **{"sensitive": BOTH, "decision": "hired"} | options)


@pytest.mark.parametrize(
    ("text", "selected"),
    [("a<b<2", 2), ("a<b <= 2", 4), ("A<B>2", 2), ("a<b>=2", 4), ("a<b>-1e3", 6), ("pay=<=50K", 4), ("pay=>50K", 4)],
)
def test_a_decision_compares_with_a_cut_off_though_names_and_labels_hold_signs(text, selected):
    frame = {"sex": [*"ffffmmmm"], "a<b": [1, 2, 3, None] * 2, "pay": ["<=50K", ">50K"] * 4}
    assert sum(r["selected"] for r in audit_table(frame, sensitive="sex", decision=text)["impact"]) == selected


@pytest.fixture(scope="module")
def estimated():
    rng, shares = np.random.default_rng(0), [0.6, 0.25, 0.15]
    groups = rng.choice(3, 20_000, p=shares)
    p = softmax(1.3 * (1.3 * np.eye(3)[groups] + rng.normal(size=(20_000, 3))) + np.log(shares), axis=1)
    good = rng.random(20_000) < np.array([0.7, 0.4, 0.6])[groups]
    hired = rng.random(20_000) < np.where(good, np.array([0.7, 0.4, 0.7])[groups], 0.1)
    return pd.DataFrame(p, columns=[*"abc"]).assign(race=groups, good=1 * good, hired=1 * hired)


def test_probabilities_give_the_true_figures_which_weighting_misses(estimated):
    options = {"decision": "hired", "target": "good"}
    found, truth = (
        audit_table(estimated, probabilities=[*"abc"], **options),
        audit_table(estimated, sensitive="race", **options),
    )
    json.dumps(found, allow_nan=False)
    ours, true = found["impact"][1], truth["impact"][1]["impact_ratio"]
    assert (found["basis"], found["leaks"], found["counted_gap"], ours["group"]) == ("estimated", True, None, ["b"])
    assert true - 0.1 < ours["ratio_low"] < true < ours["ratio_high"] < true + 0.1 < ours["weighted_ratio"]
    assert ours["weighted_rate"] == pytest.approx(np.average(estimated["hired"], weights=estimated["b"]))
    assert all(words in found["verdict"] for words in ("'b' is selected at", "estimated", "calibrated"))
    for key in ("false_negative_rate", "precision"):
        assert [r[key] for r in found["errors"]] == pytest.approx([r[key] for r in truth["errors"]], abs=0.04)
    with pytest.raises(InputError, match="needs each row's group"):
        audit_table(estimated, probabilities=[*"abc"])


def test_probabilities_seldom_raise_a_false_alarm(estimated):
    rng, rows = np.random.default_rng(1), estimated[:1000]
    lots = (rows.assign(hired=1 * (rng.random(1000) < 0.2)) for _ in range(40))
    assert sum(audit_table(lot, probabilities=[*"abc"], decision="hired")["leaks"] is True for lot in lots) <= 2


def test_the_page_leads_with_one_table_and_has_more_only_on_request(tmp_path):
    frame = HIRING.assign(age=HIRING.index % 50, good=HIRING["hired"], tied=1 * (HIRING.index % 5 == 0))
    options, pages = {"sensitive": [*BOTH, "age:25"], "decision": "hired", "target": "good"}, []
    for more in ({}, {"all_tables": True, "score": "tied"}):
        found = pickle.loads(pickle.dumps(audit_table(frame, **options, **more)))
        found.write_report(tmp_path / "new/page.html")
        pages.append((tmp_path / "new/page.html").read_text(encoding="utf-8").partition("<body>")[2])
    short, full = (re.findall("<caption><bdi>(.*?)<", page) for page in pages)
    assert short == [
        "hired=1, by sex and by race and by age",
        *(f"hired=1, by {by} combined" for by in ("sex and race", "sex and age", "race and age")),
        "Errors of hired=1, by sex and by race and by age",
    ]
    further = "hired=1, by sex and race and age combined", "Calibration of hired=1, by sex and race combined"
    assert {*short, *further} < set(full)
    assert "decision=" in "".join(found["warnings"])
    assert "equal their median" in pages[1]
    assert not re.search("point|encoder|attacker|decision=", pages[1])
    assert found._repr_html_() in pages[1]
    with pytest.raises(InputError, match="which is a folder"):
        found.write_report(tmp_path)


def test_an_audit_of_decisions_loads_nothing_heavy_and_its_page_has_no_flag(tmp_path):
    (tmp_path / "t.csv").write_text("Hiring in May\n\n" + HIRING.to_csv(index=False))
    script = "import sys, fairjax.cli, fairjax; assert not fairjax.cli.main(); fairjax.audit_table; print(*sys.modules)"
    words = ["audit", "t.csv", "--sensitive", "sex", "--decision", "hired", "--out", "page"]
    done = subprocess.run(
        [sys.executable, "-c", script, *words], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    assert {"pandas", "jax", "sklearn", "scipy.stats", "matplotlib"} & set(done.stdout.split()) == {"pandas"}
    page = (tmp_path / "page/audit.html").read_text(encoding="utf-8").partition("<body>")[2]
    assert "--header" in done.stderr
    assert "Hiring in May" in page
    assert "--" not in page


def test_a_reference_that_is_itself_far_behind_is_said_to_be():
    verdict = audit_table(HIRING, sensitive="sex", decision="hired", reference="f")["verdict"]
    assert "for every group against the reference" in verdict
    assert "The reference 'sex=f' is itself selected at 0.609 of the rate of 'sex=m'" in verdict


@pytest.mark.parametrize(("criterion", "classes"), [("opportunity", ["able=1"]), ("odds", ["able=0", "able=1"])])
def test_a_criterion_compares_the_groups_within_its_true_outcomes(criterion, classes):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"sex": np.resize(["f", "m"], 4000)})
    frame["able"] = 1 * (rng.random(4000) < np.where(frame["sex"] == "f", 0.8, 0.4))
    frame["hired"] = frame["able"] * (rng.random(4000) < np.where(frame["sex"] == "f", 0.5, 1))
    asked = {"sensitive": "sex", "decision": "hired", "target": "able"}
    found = audit_table(frame, **asked, criterion=criterion)
    within = {record["within"]: record for record in found["impact"] if record["category"] == "sex=f"}
    assert list(within) == [None, *classes]
    assert within["able=1"]["impact_ratio"] == pytest.approx(frame.query("able == 1 and sex == 'f'")["hired"].mean())
    assert (found["leaks"], "within 'able=1'" in found["verdict"]) == (True, True)
    assert not audit_table(frame, **asked)["leaks"]
