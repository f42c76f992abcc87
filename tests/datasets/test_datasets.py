import hashlib
import io
import zipfile
from pathlib import Path

import jax
import numpy as np
import pandas as pd
import pooch
import pytest

from fairjax import InputError
from fairjax.datasets import demo, downloads
from fairjax.datasets import named as datasets
from fairjax.datasets.downloads import Remote, fetch

CONTENT = b"a,b\n1,2\n"
FILE = Remote("set/rows.csv", "https://example.invalid/set.zip", hashlib.sha256(CONTENT).hexdigest())


@pytest.fixture
def served(monkeypatch, tmp_path):
    """What a stand-in for the network serves, by address. There is no FAIRJAX_DATA, and the cache is empty."""
    pages = {}

    def download(url, output, _):
        if url not in pages:
            raise ConnectionError(url)
        Path(output).write_bytes(pages[url])

    monkeypatch.delenv("FAIRJAX_DATA", raising=False)
    monkeypatch.setenv("FAIRJAX_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(downloads, "PAUSES", (0, 0, 0))
    monkeypatch.setattr(pooch, "HTTPDownloader", lambda **_: download)
    return pages


def zipped(content):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("rows.csv", content)
    return buffer.getvalue()


def test_a_download_is_checked_and_cached(served, tmp_path):
    served[FILE.url] = zipped(b"something else")
    with pytest.raises(InputError, match="wrong checksum"):
        fetch(FILE)
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]
    served[FILE.url] = zipped(CONTENT)
    fetch(FILE)
    served.clear()
    assert fetch(FILE)[0].read_bytes() == CONTENT


@pytest.mark.parametrize("failures", [3, 4])
def test_a_download_is_tried_four_times(served, monkeypatch, failures):
    answers = iter([*[None, zipped(CONTENT)[:-9], zipped(b"other"), None][:failures], zipped(CONTENT)])

    def download(url, output, _):
        if (answer := next(answers)) is None:
            raise TimeoutError(url)
        Path(output).write_bytes(answer)

    monkeypatch.setattr(pooch, "HTTPDownloader", lambda **_: download)
    if failures == 4:
        with pytest.raises(InputError, match=r"cannot download .*TimeoutError"):
            fetch(FILE)
    (path,) = fetch(FILE)
    assert {file: file.read_bytes() for file in path.parent.iterdir()} == {path: CONTENT}


def test_the_data_folder_comes_first_and_is_checked(served, tmp_path, monkeypatch):
    monkeypatch.setenv("FAIRJAX_DATA", str(tmp_path))
    (tmp_path / "set").mkdir()
    (tmp_path / FILE.path).write_bytes(CONTENT)
    assert fetch(FILE) == [tmp_path / FILE.path]
    (tmp_path / FILE.path).write_bytes(CONTENT[:-1])
    with pytest.raises(InputError, match="checksum differs"):
        fetch(FILE)


def test_offline_the_error_says_which_files_to_put_where(served):
    with pytest.raises(InputError, match=r"adult\.zip.*FAIRJAX_DATA/adult/adult\.data and .*adult/adult\.test"):
        datasets.prepared("adult")


def test_the_acs_download_has_its_shape_checked(served, monkeypatch):
    rows = np.random.default_rng(0).integers(2, size=(60, 12)).astype(float)
    served[datasets.ACS.url] = pd.DataFrame(rows, columns=["index", *datasets.ACS_COLUMNS]).to_parquet()
    with pytest.raises(InputError, match="wrong checksum"):
        datasets.prepared("acs")
    monkeypatch.setattr(
        datasets, "ACS", datasets.ACS._replace(sha256=hashlib.sha256(served[datasets.ACS.url]).hexdigest())
    )
    with pytest.raises(InputError, match="has 60 rows, not the published 332,900"):
        datasets.prepared("acs")
    monkeypatch.setattr(datasets, "ACS_ROWS", 60)
    assert datasets.prepared("acs").batches[0].x.shape[1] == 9


def test_an_unknown_name():
    with pytest.raises(InputError, match=r"no dataset 'adlut'\. Did you mean 'adult'"):
        datasets.prepared("adlut")


def test_the_demos_probabilities_are_true():
    loans = demo.loans(100_000)
    for p, happened in (
        (loans.p_approved, loans.frame["approved"] == "yes"),
        (loans.p_male, loans.frame["sex"] == "male"),
    ):
        bins = pd.DataFrame({"p": p, "happened": happened}).groupby(pd.qcut(p, 10)).mean()
        np.testing.assert_allclose(bins["happened"], bins["p"], atol=0.02)  # four standard errors
        assert np.ptp(bins["p"]) > 0.8


def test_adult_is_the_papers(real_data):
    data = datasets.prepared("adult", seed=3)
    (train, validation, test), layout = data.batches, data.layout
    assert [max(k, 1) for k in layout.levels] == [1, 9, 1, 16, 16, 7, 15, 6, 5, 1, 1, 1, 42]
    assert (len(train.x) + len(validation.x), len(test.x), test.t[:, 1].sum()) == (32_561, 16_281, 3_846)
    assert test.x[:, layout.categories].min() == 0
    assert datasets.prepared("adult", keep_sensitive=True).batches[0].x.shape[1] == 14
    assert len(datasets.prepared("adult", sensitive=("race",)).groups) == 5


@pytest.mark.parametrize(
    ("name", "rows", "columns", "groups", "positives"),
    [("compas", 6_172, 10, 2, 2_809), ("german", 1_000, 19, 2, 700), ("acs-age", 332_900, 9, 9, None)],
)
def test_the_other_tables(real_data, name, rows, columns, groups, positives):
    x, s, t, _ = jax.tree.map(lambda *parts: np.concatenate(parts), *datasets.prepared(name).batches)
    assert (x.shape, s.shape, x.dtype) == ((rows, columns), (rows, groups), np.float32)
    assert t[:, 1].sum() == (positives or pd.read_csv(real_data / "acs/acs_income.csv")["PINCP"].sum())
