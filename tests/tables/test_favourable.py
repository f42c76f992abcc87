"""Nothing that depends on the favourable side is computed from a guess, and each refusal's way out works."""

import ast
import re

import numpy as np
import pandas as pd
import pytest

from fairjax import FairjaxWarning, InputError, audit_table, load, release_table
from fairjax.datasets.named import roles_given
from fairjax.encoders.plan import Plan
from fairjax.jobs.loading import counted
from fairjax.options import Options
from fairjax.tables.favourable import valence
from fairjax.tables.frames import table_with_roles
from fairjax.tables.origin import Origin

pytestmark = pytest.mark.filterwarnings("ignore::fairjax.FairjaxWarning")
ACCEPTED = np.r_[np.arange(400) < 20, np.arange(400) < 60]  # 5% of women and 15% of men
MERIT = ACCEPTED + np.random.default_rng(0).random(800) / 2
PEOPLE = pd.DataFrame({"sex": np.repeat(["F", "M"], 400)})


def ratio(found):
    return found["impact"][0]["impact_ratio"]


def ways_out(frame, **options):
    """The keywords that a refusal suggests first, and second."""
    with pytest.raises(InputError, match="favourable-label") as refusal:
        audit_table(frame, sensitive="sex", **options)
    found = re.search(r"Name it with (\w+)=('.*?'), or else with (\w+)=('.*?')\.", str(refusal.value))
    return [{found[at]: ast.literal_eval(found[at + 1])} for at in (1, 3)]


@pytest.mark.parametrize(
    ("lean", "names"),
    [
        (-1, "rejected is_denied LoanDefault isfraud Two_yr_Recidivism RISK_SCORE not_hired ineligible charged_off"),
        (-1, "flag no_show SeriousDlqin2yrs approved_then_defaulted no_of_defaults pd"),
        (
            -1,
            "denied_promotion failed_to_qualify not_yet_approved prob_of_not_being_repaid offer_withdrawn screened_out",
        ),
        (0, "y decision credit_score latest glossary badge no_default nonfraud low_risk model_flag show update"),
        (1, "hired Approved offer_flag fraud_check_passed repaid"),
    ],
)
def test_a_name_is_adverse_favourable_or_neither(lean, names):
    assert {name: valence(name) for name in names.split()} == dict.fromkeys(names.split(), lean)


@pytest.mark.parametrize(
    ("name", "good", "bad"),
    [("rejected", 0, 1), ("Denied", "No", "Yes"), ("flagged", False, True), ("default", -1, 1), ("grade", "A", "B")],
)
def test_a_decision_in_doubt_is_refused_until_its_side_is_named(name, good, bad):
    frame = PEOPLE.assign(**{name: np.where(ACCEPTED, good, bad)})
    right, backwards = ways_out(frame, decision=name)
    for options in (right, {"decision": name, "positive": good}):
        assert ratio(audit_table(frame, sensitive="sex", **options)) == pytest.approx(1 / 3)
    for options in (backwards, {"decision": name, "accept": "favourable-label"}):
        assert ratio(audit_table(frame, sensitive="sex", **options)) == 1


@pytest.mark.parametrize(
    ("name", "good", "bad"),
    [("y", 1, 0), ("risk", "good", "bad"), ("rejected", "approved", "denied"), ("y", "ok", "fraud")],
)
def test_a_decision_that_speaks_for_itself_is_not(name, good, bad):
    frame = PEOPLE.assign(**{name: np.where(ACCEPTED, good, bad)})
    assert ratio(audit_table(frame, sensitive="sex", decision=name)) == pytest.approx(1 / 3)


def test_a_label_that_is_adverse_is_not_taken_for_the_favour():
    frame = PEOPLE.assign(y=np.where(ACCEPTED, "no fraud", "fraud"))
    assert ways_out(frame, decision="y")[0] == {"decision": "y=no fraud"}


def test_an_adverse_score_needs_its_end_and_then_mirrors_a_favourable_one():
    frame = PEOPLE.assign(risk=1 - MERIT / 2, merit=MERIT / 2, repaid=1 * (MERIT > 0.4))
    assert [ways_out(frame, decision="risk:0.6")[0], ways_out(frame, score="risk")[0]] == [
        *({"decision": "risk<0.6"}, {"score": "risk=low"})
    ]
    assert ratio(audit_table(frame, sensitive="sex", decision="risk<0.6")) == pytest.approx(1 / 3)
    low, high = (audit_table(frame, sensitive="sex", score=score, target="repaid") for score in ("risk=low", "merit"))
    for part, key in (("impact", "rate"), ("errors", "auc"), ("errors", "rmse")):
        assert [r[key] for r in low[part]] == pytest.approx([r[key] for r in high[part]])


def test_a_targets_label_is_needed_for_errors_and_is_not_put_on_a_decision_of_the_other_sense():
    frame = PEOPLE.assign(approved=1 * ACCEPTED, rejected=1 - ACCEPTED, default=1 - ACCEPTED, repaid=1 * ACCEPTED)
    frame["guess"] = frame["default"]
    assert ways_out(frame, decision="approved", target="default")[0] == {"positive": "0"}
    for decision in ("approved", "rejected", "guess"):
        found = audit_table(frame, sensitive="sex", decision=decision, target="default", positive=0)
        assert (ratio(found), found["errors"][0]["accuracy"]) == (pytest.approx(1 / 3), 1)
    assert ways_out(frame, decision="rejected", target="repaid", positive=1)[0] == {"decision": "rejected=0"}
    assert ways_out(frame, target="default", criterion="opportunity")[0] == {"positive": "0"}


def test_a_side_that_is_only_assumed_is_refused_if_the_outcomes_run_against_it():
    frame = PEOPLE.assign(y=1 - ACCEPTED, back=-MERIT, repaid=1 * ACCEPTED)
    assert ways_out(frame, decision="y", target="repaid")[0] == {"decision": "y=0"}
    assert ways_out(frame, score="back", target="repaid")[0] == {"score": "back=low"}
    with pytest.warns(FairjaxWarning, match="runs the other way"):
        audit_table(frame, sensitive="sex", score="back=high", target="repaid")


def test_a_release_is_refused_only_where_its_result_depends_on_the_side():
    frame = PEOPLE.assign(default=1 - ACCEPTED, risk=-MERIT, v=MERIT)

    def refused(**options):
        plan = Plan.of_release(Options(sensitive="sex", max_gap=0.1, **options), targeted="target" in options)
        basis = counted(*table_with_roles(frame, plan)[:2], plan, Origin("t"), frame.__getitem__)
        return [found.fields["column"] for found in basis.findings() if found.kind.name == "favourable-label"]

    assert refused(target="default") == refused(target="default", criterion="odds") == []
    assert refused(target="default", criterion="opportunity") == refused(target="default", score="v") == ["default"]
    assert refused(target="default", criterion="opportunity", positive=0) == refused(score="risk=high") == []
    assert refused(score="risk") == ["risk"]


def test_a_repair_selects_from_the_end_that_is_named_and_its_model_remembers(tmp_path):
    frame = PEOPLE.assign(risk=np.random.default_rng(1).normal(size=800) + 0.3 * (PEOPLE["sex"] == "F"))
    options = {"sensitive": "sex", "select": 0.3, "min_ratio": 0.8, "points": 2, "read_group": True, "shuffle": True}
    with pytest.raises(InputError, match="score='risk=low'"):
        release_table(frame, score="risk", **options)
    release_table(frame, score="risk=low", out=tmp_path / "out", **options)
    assert "A lower “risk”." in (tmp_path / "out.private/report.html").read_text(encoding="utf-8")
    new = pd.DataFrame({"sex": ["F", "F", "M", "M"], "risk": [-2.0, 2.0, -2.0, 2.0]})
    assert np.ravel(load(tmp_path / "out.private/model.fairjax").transform(new)).tolist() == [1, 0, 1, 0]


def test_a_named_dataset_gives_its_own_favourable_label():
    given = [
        roles_given(Options(dataset="compas", **more))
        for more in ({}, {"criterion": "opportunity"}, {"score": "x", "positive": "1"})
    ]
    assert [roles.get("positive") for roles in given] == [None, "0", "1"]
