"""The programs in examples/ run, and show what they say they show."""

import runpy
from pathlib import Path

import pandas as pd
import pytest

from fairjax import cli


def run(name):
    return runpy.run_path(str(Path(__file__).parents[1] / "examples" / f"{name}.py"))


def test_own_networks():
    table = run("own_networks")["table"]
    assert table["certified_gap"][0] < table["certified_gap"][1] < 1
    assert table["accuracy"][1] > 0.8


def test_stream():
    losses = run("stream")["curve"].history["loss"]
    assert (losses[:, -1] < losses[:, 0]).all()


@pytest.mark.filterwarnings("ignore::fairjax.FairjaxWarning")
@pytest.mark.optimised
def test_erase(tmp_path):
    example = run("erase")
    (task, attack), (task_after, attack_after) = example["scores"].values()
    eraser, rows = example["eraser"], example["vectors"][:5]
    eraser.save(tmp_path / "model.fairjax")
    rows.iloc[:, ::-1].to_csv(tmp_path / "x.csv", index=False)
    assert cli.run(["transform", str(tmp_path), str(tmp_path / "x.csv"), "--out", str(tmp_path / "y.csv")]) == 0
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "y.csv"), eraser.transform(rows), atol=1e-4)
    assert list(eraser.transform(rows)) == list(rows)
    assert task_after > task - 0.03
    assert attack_after < 0.56 < 0.85 < attack
