"""`fairjax audit` on a model's decisions, and as the recount of a release."""

import json

import numpy as np
import pytest

from fairjax.datasets.demo import loans


@pytest.fixture(scope="module")
def people():
    frame = loans(1500).frame
    return frame.assign(hired=np.where(frame["income"] > 55_000, "yes", "no"), w=1 + frame["age"] / 20)


def test_the_terminal_shows_the_tables_and_the_folder_has_the_page(cli, refused, people, tmp_path):
    people.to_csv(path := tmp_path / "t.csv", index=False)
    options = "--sensitive sex --sensitive age:40 --decision hired --decision credit_score:700 --target approved"
    out = cli("audit", path, options, "--out", tmp_path / "page").out
    rates = (people["hired"] == "yes").groupby(people["sex"]).mean()
    assert f"{rates['female']:.1%}" in next(line for line in out.splitlines() if line.startswith("female"))
    assert "'hired=yes' falls below four-fifths" in out
    assert "No leak found" not in out
    assert json.loads((tmp_path / "page/audit.json").read_text()) == json.loads(
        cli("audit", path, options, "--json").out
    )
    assert "From hired=yes to credit_score&gt;=700" in (tmp_path / "page/audit.html").read_text(encoding="utf-8")
    assert "is a file" in refused("audit", path, options, "--out", path)


def test_one_command_recounts_a_release(cli, people, tmp_path):
    people.to_csv(tmp_path / "t.csv", index=False)
    people[["sex", "w", "owns_home", "approved"]].to_csv(tmp_path / "groups.csv", index=False)
    options = "--sensitive sex --weight w --given owns_home --target approved --criterion opportunity"
    cli("release", tmp_path / "t.csv", options, "--max-gap 0.1 --levels 2 --points 2 --out", tmp_path)
    stated = json.loads((tmp_path / "release.csv.certificate.json").read_text())["certified_gap"]
    recount = "audit", tmp_path / "release.csv", "--labels", tmp_path / "groups.csv", "--json"
    assert json.loads(cli(*recount, options).out)["counted_gap"] == pytest.approx(stated)
    assert json.loads(cli(*recount, "--sensitive sex --features y0").out)["counted_gap"] != pytest.approx(stated)
