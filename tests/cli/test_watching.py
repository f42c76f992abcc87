"""`certify` on rows with outcomes, and the advice that a low ratio gets."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score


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


def test_a_noisy_model_notices_shuffled_outcomes_too(cli, swept, tmp_path):
    real, broken = (outcomes(cli, swept.model, frame, tmp_path / "t.csv") for frame in (swept.new, shuffled(swept.new)))
    assert (real["auc"], real["worse"]) == (pytest.approx(real["saved_auc"], abs=0.04), False)
    assert (broken["auc"], broken["worse"]) == (pytest.approx(0.5, abs=0.04), True)


def test_a_low_ratio_comes_with_advice(banded):
    assert "The certified ratio is only" in banded[1].err
    assert "--min-ratio 0.8 needs about" in banded[1].err
