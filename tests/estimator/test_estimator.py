import copy
import pickle
import subprocess
import sys
import warnings
from pathlib import Path

import jax
import joblib
import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import fairjax
from fairjax import BudgetError, FairEncoder, FairjaxWarning, InputError
from fairjax.cli import run
from fairjax.datasets.demo import loans
from fairjax.encoders import trainer as sweeps
from fairjax.training import Curve


def people(rows, seed):
    frame = loans(rows, seed).frame.set_axis(np.arange(rows) + 1000)
    return frame.drop(columns=["sex", "approved"]), frame["approved"], frame["sex"]


X, Y, S = people(4000, 0)
NEW, NEW_Y, NEW_S = people(4000, 1)
IDS = NEW.index
SMALL = {"method": "certified", "points": 2, "epochs": 60}


@pytest.fixture(scope="module")
def fitted():
    return FairEncoder(0.16, **SMALL).fit(X, Y, sensitive_features=S)


@pytest.fixture
def untrained(monkeypatch):
    """Every point keeps its first weights, since each new number of rows would compile the training loop again."""

    def first_weights(method, batch, multipliers, key, **_):
        n = len(multipliers)
        params, state = jax.tree.map(lambda leaf: np.stack([leaf] * n), jax.jit(method.init)(key, batch.take(slice(4))))
        return Curve(
            params, state, np.float32(multipliers), np.zeros(n, int), np.zeros(n, bool), np.ones(n), np.ones(n)
        )

    monkeypatch.setattr(sweeps, "sweep", first_weights)


def test_a_model_of_the_output_is_useful_and_within_the_bound(fitted):
    def gap(x, least_accuracy):
        predicted = LogisticRegression().fit(x[:2000], NEW_Y[:2000]).predict(x[2000:])
        assert np.mean(predicted == NEW_Y[2000:]) > least_accuracy
        return np.ptp(pd.Series(predicted == "yes").groupby(NEW_S[2000:].to_numpy()).mean())

    assert gap(fitted.transform(NEW), 0.65) < fitted.certified_gap_ <= 0.16 < gap(NEW[["income"]] / 1e4, 0.6)
    assert fitted.curve_.loc[fitted.curve_["chosen"], "certified_gap"].tolist() == [fitted.certified_gap_]


def test_the_figures_repeat_but_the_noise_does_not(fitted):
    again = clone(fitted).fit(X.to_numpy(), Y.tolist(), sensitive_features=S.to_numpy())
    pd.testing.assert_frame_equal(again.curve_, fitted.curve_)
    assert np.mean(again.transform(NEW, IDS) == fitted.transform(NEW, IDS)) < 0.01
    assert np.mean(fitted.transform(NEW) == fitted.transform(NEW)) < 0.01


def test_columns_are_found_by_name_or_else_by_position(fitted):
    y = fitted.transform(NEW, IDS)
    np.testing.assert_array_equal(fitted.transform(NEW.iloc[:, ::-1].assign(extra=1), IDS), y)
    np.testing.assert_array_equal(fitted.transform(NEW.to_numpy(), list(map(str, IDS))), y)
    with pytest.raises(InputError, match="X has no column 'job'"):
        fitted.transform(NEW.drop(columns="job"))
    with pytest.raises(InputError, match="duplicate id '1'"):
        fitted.transform(NEW[:2], [1, 1.0])
    with pytest.warns(FairjaxWarning, match="'job' in 1 row, such as 'pilot'") as warned:
        fitted.transform(NEW[:1].assign(job="pilot"))
    assert "fairjax" not in Path(warned[0].filename).parent.name


def test_pickle_and_joblib_keep_the_secret(fitted, tmp_path):
    joblib.dump(fitted, tmp_path / "encoder")
    for again in (pickle.loads(pickle.dumps(fitted)), joblib.load(tmp_path / "encoder")):
        np.testing.assert_array_equal(again.transform(NEW[:50], IDS[:50]), fitted.transform(NEW[:50], IDS[:50]))


def test_a_new_process_gives_one_row_the_same_output(fitted, tmp_path):
    fitted.save(tmp_path / "m.fairjax")
    NEW[5:6].to_csv(tmp_path / "row.csv", index_label="id")
    code = (
        "import fairjax, pandas; row = pandas.read_csv('row.csv');"
        "print(fairjax.load('m.fairjax').transform(row, ids=row['id']).item())"
    )
    done = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True, check=True)
    expected = fitted.transform(NEW, IDS)[5].item()
    assert float(done.stdout) == expected
    paths = [str(tmp_path / name) for name in ("m.fairjax", "row.csv", "y.csv")]
    assert run(["transform", paths[0], paths[1], "--id", "id", "--out", paths[2]]) == 0
    assert pd.read_csv(paths[2])["y0"].item() == pytest.approx(expected)
    loaded = fairjax.load(paths[0])
    assert loaded.get_params() == fitted.get_params()
    assert loaded.feature_names_in_.tolist() == list(X)


def test_an_unmet_budget_carries_the_curve():
    with pytest.raises(BudgetError, match="Raise max_gap") as error:
        FairEncoder(0.01, **SMALL).fit(X, Y, sensitive_features=S)
    assert error.value.curve is None
    with pytest.raises(BudgetError, match="No point meets") as error:
        FairEncoder(0.08, **SMALL).fit(X, Y, sensitive_features=S)
    assert len(pickle.loads(pickle.dumps(error.value)).curve) == 2


def test_in_a_pipeline_the_groups_are_left_out_of_x_and_the_output_is_a_frame(fitted):
    pipeline = make_pipeline(clone(fitted), LogisticRegression()).set_output(transform="pandas")
    with pytest.raises(InputError, match="fairencoder__sensitive_features=s"):
        pipeline.fit(X, Y)
    with pytest.warns(FairjaxWarning, match="Left out column 'sex' of X"):
        pipeline.fit(X.assign(sex=S), Y, fairencoder__sensitive_features=S)
    pd.testing.assert_frame_equal(pipeline[0].curve_, fitted.curve_)
    output = pipeline[0].transform(NEW)
    assert list(output) == ["y0"]
    assert output.index.equals(NEW.index)
    assert pipeline.score(NEW, NEW_Y) > 0.65


@pytest.mark.filterwarnings("ignore::fairjax.FairjaxWarning")
def test_a_search_routes_the_groups_and_the_ids(untrained):
    with sklearn.config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(FairEncoder(method="certified", points=1), LogisticRegression())
        search = GridSearchCV(pipeline, {"fairencoder__epochs": np.array([1, 2])}, cv=2, error_score="raise")
        search.fit(X[:300], Y[:300], sensitive_features=S[:300])
        first, second = (search.best_estimator_.predict_proba(NEW[:9], ids=IDS[:9]) for _ in range(2))
    np.testing.assert_array_equal(first, second)
    assert search.best_estimator_[0]._model.options.epochs == search.best_params_["fairencoder__epochs"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((X, Y[::-1], S), "index of y differs from that of X"),
        ((X, Y, S.sample(frac=1, random_state=0)), "index of sensitive_features differs"),
        ((X.to_numpy(), Y, S[::-1]), "index of sensitive_features differs from that of y"),
        ((X, Y[1:], S), "X has 4,000, y has 3,999"),
        ((X, Y, "sex"), "a value for each row"),
        ((X, Y, X["age"]), r"too many for groups.*pandas\.cut"),
    ],
)
def test_rows_are_never_paired_silently(arguments, cause):
    with pytest.raises(InputError, match=cause):
        FairEncoder().fit(*arguments[:2], sensitive_features=arguments[2])


@pytest.mark.parametrize("form", [pd.Series.copy, list, np.asarray, pd.Categorical])
def test_a_missing_group_is_no_group_in_any_form(untrained, form):
    groups = S[:300].mask(np.arange(300) < 40)
    with warnings.catch_warnings(record=True) as told:
        warnings.simplefilter("always")
        encoder = FairEncoder(method="certified", points=1).fit(X[:300], Y[:300], sensitive_features=form(groups))
    assert any("Left out 40 of the 300 rows" in str(warning.message) for warning in told)
    assert [name.partition("=")[2] for name in encoder._model.held_out] == ["female", "male"]


@pytest.mark.filterwarnings("ignore::fairjax.FairjaxWarning")
def test_several_sensitive_columns_and_a_real_target(untrained):
    groups = np.column_stack([S[:300], X["owns_home"][:300]])
    encoder = FairEncoder(method="certified", points=1).fit(
        X[["age", "job"]][:300], X["income"][:300], sensitive_features=groups
    )
    assert len(encoder._model.held_out) == 4
    assert encoder.curve_[["r2", "accuracy"]].notna().to_numpy().tolist() == [[True, False]]


class WithGroups(FairEncoder):
    """scikit-learn's checks pass no groups."""

    def fit(self, X, y=None, *, sensitive_features=None):
        rows = X.shape[0] if hasattr(X, "shape") else len(np.asarray(X))
        return super().fit(X, y, sensitive_features=np.arange(rows) // 2 % 2)


@pytest.mark.filterwarnings("ignore::fairjax.FairjaxWarning")
@parametrize_with_checks([WithGroups(points=1, epochs=1)])
def test_scikit_learns_checks(estimator, check, untrained):
    check(estimator)


def test_warnings_concern_the_columns_read_and_advise_in_python(fitted):
    income = NEW["income"].astype(object)
    rows = NEW.assign(remark=["Late", "late"] * 2000, income=income.mask(income.index == 1000, "much"))
    with pytest.warns(FairjaxWarning) as told:
        fitted.transform(rows)
    messages = " ".join(str(warning.message) for warning in told)
    assert "confirm with NaN" in messages
    assert "remark" not in messages


def test_a_failed_fit_leaves_the_encoder_unfitted(fitted):
    encoder = copy.deepcopy(fitted).set_params(max_gap=0.01)
    with pytest.raises(BudgetError):
        encoder.fit(X, Y, sensitive_features=S)
    with pytest.raises(NotFittedError):
        encoder.transform(NEW)
    assert not hasattr(encoder, "curve_")


@pytest.mark.filterwarnings("ignore::fairjax.FairjaxWarning")
def test_another_point_brings_its_own_bound(fitted, tmp_path):
    encoder, other = copy.deepcopy(fitted), 1 - fitted.point_
    encoder.point_ = other
    assert encoder.certified_gap_ == fitted.curve_["certified_gap"][other] != fitted.certified_gap_
    assert encoder.select(point=fitted.point_).certified_gap_ == fitted.certified_gap_
    assert encoder.select(point=other).curve_["chosen"].tolist() == [other == 0, other == 1]
    encoder.save(tmp_path / "m")
    assert fairjax.load(tmp_path / "m").point_ == other
    assert encoder.select(max_gap=0.16).point_ == fitted.point_
    with pytest.raises(BudgetError):
        encoder.select(max_gap=0.001)


def test_a_respelt_id_or_single_precision_gets_the_same_noise(fitted):
    y = fitted.transform(NEW, IDS)
    np.testing.assert_array_equal(fitted.transform(NEW, [f"00{i}.0" for i in IDS]), y)
    np.testing.assert_array_equal(fitted.transform(NEW.astype({"years_employed": "float32"}), IDS), y)


def test_an_id_column_serves_where_ids_cannot_be_passed(fitted):
    encoder = clone(fitted).set_params(id="Ticket").fit(X.assign(ticket=X.index % 7), Y, sensitive_features=S)
    pd.testing.assert_frame_equal(encoder.curve_, fitted.curve_)
    np.testing.assert_array_equal(encoder.transform(NEW.assign(ticket=IDS)), encoder.transform(NEW, IDS))
    with pytest.raises(InputError, match="no column 'Ticket'"):
        encoder.transform(NEW)


def test_the_groups_let_transform_check_the_bound(fitted):
    drifted = NEW.assign(credit_score=NEW["credit_score"] + np.where(NEW_S == "male", 40, -40))
    with pytest.raises(BudgetError, match="does not hold"):
        fitted.transform(drifted, sensitive_features=NEW_S)
    with warnings.catch_warnings(action="error"):
        fitted.transform(NEW, sensitive_features=NEW_S)


def test_python_and_the_command_line_give_the_same_curve_with_a_test_table(tmp_path):
    for name, parts in (("t", (X[:2800], Y[:2800], S[:2800])), ("test", (NEW, NEW_Y, NEW_S))):
        pd.concat(parts, axis=1).to_csv(tmp_path / f"{name}.csv", index=False)
    words = f"sweep {tmp_path}/t.csv --test {tmp_path}/test.csv --sensitive sex --target approved"
    words += " --method certified --points 2 --epochs 60"
    assert run([*words.split(), "--out", str(tmp_path)]) == 0
    for test in ((NEW.to_numpy(), NEW_Y.tolist(), NEW_S), pd.read_csv(tmp_path / "test.csv")):
        encoder = FairEncoder(**SMALL).fit(X[:2800], Y[:2800], sensitive_features=S[:2800], test=test)
        pd.testing.assert_frame_equal(encoder.curve_, pd.read_csv(tmp_path / "curve.csv"), check_dtype=False)


@pytest.mark.filterwarnings("ignore::fairjax.FairjaxWarning")
def test_each_option_reaches_the_model(untrained):
    frame, weights = X[:600].assign(who=np.arange(600) // 2), 1 + np.arange(600) % 2
    encoder = FairEncoder(points=1, given="owns_home", person="who", positive="no", hidden=(5,), read_group=True)
    encoder.fit(frame, pd.concat([Y[:600], X["job"][:600]], axis=1), sensitive_features=S[:600], sample_weight=weights)
    roles = encoder._model.columns.roles
    assert (roles.given.spec.column, roles.person, roles.weight) == ("owns_home", "who", "sample_weight")
    assert [target.positive for target in roles.targets] == ["no", None]
    assert encoder._model.encoder.rule.options["hidden"] == [5]
    assert len(encoder.transform(NEW[:5], sensitive_features=NEW_S[:5])) == 5
    with pytest.raises(InputError, match="no column 'sex'"):
        encoder.transform(NEW[:5])


@pytest.mark.filterwarnings("ignore::fairjax.FairjaxWarning")
def test_a_file_of_ones_own_method_loads_when_given_that_method(untrained, tmp_path):
    method = fairjax.methods.cfb(hidden=(4,))
    encoder = FairEncoder(method=method, points=1).fit(X[:300], Y[:300], sensitive_features=S[:300])
    encoder.save(tmp_path / "m")
    np.testing.assert_array_equal(fairjax.load(tmp_path / "m", method).transform(NEW, IDS), encoder.transform(NEW, IDS))
    with pytest.raises(InputError, match="give that Method again"):
        fairjax.load(tmp_path / "m")

    def shifted(*arguments):
        means, sigma = method.encode(*arguments)
        return means + 1, sigma

    with pytest.raises(InputError, match="computes something other"):
        fairjax.load(tmp_path / "m", method._replace(encode=shifted))


@pytest.mark.filterwarnings("ignore::fairjax.FairjaxWarning")
def test_a_private_table_comes_back_in_its_own_columns_for_the_group_of_ones_choice(fitted):
    rng = np.random.default_rng(0)
    male = (S == "male").to_numpy()
    table = pd.DataFrame({"height": 164 + 14 * male + rng.normal(0, 5, 4000), "title": np.where(male, "Mr", "Ms")})
    encoder = FairEncoder(method="cpf", points=1, epochs=100, dim=1).fit(table, sensitive_features=male)
    y = encoder.transform(table)
    men, women, own = (encoder.inverse_transform(y, group) for group in (True, False, male))
    assert min((men["title"] == "Mr").mean(), (women["title"] == "Ms").mean()) > 0.95
    assert (men["height"] - women["height"]).mean() == pytest.approx(14, abs=4)
    assert np.corrcoef(own["height"], table["height"])[0, 1] > 0.85
    with pytest.raises(InputError, match="cannot rebuild a table"):
        fitted.inverse_transform(y, "male")
