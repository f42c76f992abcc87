import gzip
import socket
import sys

import numpy as np
import pytest

import fairjax
from fairjax.datasets import colored_digits, downloads
from fairjax.datasets import named as datasets
from fairjax.training import streams


def idx(array):
    return gzip.compress(bytes([0, 0, 8, array.ndim]) + np.array(array.shape, ">u4").tobytes() + array.tobytes())


@pytest.fixture
def tiny_mnist(tmp_path, monkeypatch):
    """Generated files in the place of MNIST's, with the network refused. Gives their arrays."""
    rng = np.random.default_rng(0)
    shapes = (((60, 28, 28), 256), (60, 10), ((9, 28, 28), 256), (9, 4))
    arrays = [rng.integers(top, size=shape, dtype=np.uint8) for shape, top in shapes]
    (tmp_path / "mnist").mkdir()
    for file, array in zip(colored_digits.FILES, arrays, strict=True):
        (tmp_path / file.path).write_bytes(idx(array))
    files = [file._replace(sha256=downloads.sha256_of(tmp_path / file.path)) for file in colored_digits.FILES]
    monkeypatch.setattr(colored_digits, "FILES", files)
    monkeypatch.setenv("FAIRJAX_DATA", str(tmp_path))
    for owner, name in ((socket, "getaddrinfo"), (socket.socket, "connect")):
        monkeypatch.setattr(owner, name, lambda *args, **options: pytest.fail("the network was touched"))
    return arrays


def test_each_digit_is_drawn_in_its_group_s_channel_alone(tiny_mnist):
    data = datasets.prepared("colored-mnist")
    (train, validation, test), layout = data.batches, data.layout
    assert (len(train.x), len(validation.x), layout) == (54, 6, None)
    np.testing.assert_allclose(test.x, tiny_mnist[2][..., None] / 255 * test.s[:, None, None], rtol=1e-6)
    np.testing.assert_array_equal(test.t, np.eye(10)[tiny_mnist[3]])
    assert len(np.unique(np.concatenate([train.x, validation.x]), axis=0)) == 60


def test_a_changed_file_is_refused(tiny_mnist, tmp_path):
    (tmp_path / colored_digits.FILES[1].path).write_bytes(idx(tiny_mnist[3]))
    with pytest.raises(fairjax.InputError, match="checksum"):
        colored_digits.colored_mnist()


@pytest.mark.parametrize("array_record", ["as installed", "absent"])
def test_the_builder_gives_the_same_rows_without_tensorflow(tiny_mnist, tmp_path, monkeypatch, array_record):
    if array_record == "absent":
        for name in {"array_record", *(name for name in sys.modules if name.startswith("array_record"))}:
            monkeypatch.setitem(sys.modules, name, None)
    from fairjax.datasets.colored_mnist_builder import ColoredMnist

    builder = ColoredMnist(data_dir=tmp_path / "tfds")
    builder.download_and_prepare()
    assert {name: split.num_examples for name, split in builder.info.splits.items()} == {"train": 60, "test": 9}
    batch = fairjax.from_tfds(builder.as_data_source(split="test"), "image", "color", "label")
    for found, expected in zip(batch[:3], colored_digits.colored_mnist()[2], strict=False):
        np.testing.assert_array_equal(found, expected)  # t has ten columns though four digits occur
    assert "tensorflow" not in sys.modules
    source = builder.as_data_source(split="train")
    parts = [fairjax.from_tfds([source[row] for row in range(at, at + 30)], "image", "color") for at in (0, 30)]
    found = streams.survey(lambda: iter(parts), None, most=60)
    np.testing.assert_array_equal(found.sample.x, fairjax.from_tfds(source).x)
    assert array_record != "absent" or len(list(tmp_path.rglob("*.parquet*"))) == 2
    with pytest.raises(fairjax.InputError, match="pass one of them"):
        fairjax.from_tfds(builder.as_data_source())


def test_real_colours_are_even_and_independent_of_the_digit(real_data):
    from scipy.stats import chi2_contingency

    train, test = colored_digits.read_splits()
    assert (train.image.shape, len(test.image), list(train.label[:3])) == ((60_000, 28, 28, 3), 10_000, [5, 0, 4])
    counts = np.histogram2d(train.color, train.label, (3, 10))[0]
    np.testing.assert_allclose(counts.sum(axis=1), 20_000, rtol=0.02)
    assert chi2_contingency(counts).pvalue > 0.01


PEOPLE = [
    {"facts": {"age": 20 + i, "scores": [i, -i], "job": b"ab"[i % 2 :]}, "sex": i % 3 == 0, "pay": i / 2, "ok": i % 2}
    for i in range(30)
]


def test_a_table_of_nested_features():
    batch = fairjax.from_tfds(iter(PEOPLE), ["facts/age", "facts/scores", "facts/job"], "sex", "pay")
    np.testing.assert_array_equal(batch.x[3], [23, 3, -3, 0, 1])
    np.testing.assert_array_equal(batch.s[2:4], [[1, 0], [0, 1]])
    np.testing.assert_array_equal(batch.t, np.arange(30)[:, None] / 2)
    assert fairjax.from_tfds(PEOPLE, "pay", t="ok").t.shape == (30, 2)


def test_grey_images_get_a_channel():
    assert fairjax.from_tfds([{"image": np.full((4, 5), 51, np.uint8)}]).x == pytest.approx(np.full((1, 4, 5, 1), 0.2))


@pytest.mark.parametrize(
    ("source", "names", "message"),
    [
        (PEOPLE, {"x": "facts/ag"}, "Did you mean 'facts/age'"),
        (PEOPLE, {"x": []}, "at least one"),
        (PEOPLE, {"x": "pay", "s": "facts/age"}, "cut it into classes"),
        (PEOPLE, {"x": "pay", "s": "facts/scores"}, "one value for each example"),
        ([{"image": 1, "s": np.nan}], {"s": "s"}, "NaN in example 0"),
        ([{"image": np.zeros((2, 2))}, {"image": np.zeros((3, 2))}], {}, "resize"),
        ([(1, 2)], {}, "as_supervised"),
        ([], {}, "no examples"),
    ],
)
def test_bad_sources_are_named(source, names, message):
    with pytest.raises(fairjax.InputError, match=message):
        fairjax.from_tfds(source, **names)
