import threading
import tracemalloc

import jax
import numpy as np
import optax
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fairjax
from fairjax import Batch, InputError
from fairjax.training import check_batch, streams

KEY, SGD = jax.random.key(0), optax.sgd(0.1)


def pieces(rows, size):
    return lambda: (rows.take(slice(start, start + size)) for start in range(0, len(rows.x), size))


@pytest.fixture
def sweep(ridge, rows, monkeypatch):
    monkeypatch.setattr(streams, "BLOCK_STEPS", 3)
    options = {"optimizer": SGD, "epochs": 3, "validation": rows}
    return lambda stream, **changes: fairjax.sweep(ridge, stream, [0, 13, 2], KEY, **options | changes)


@pytest.mark.parametrize("as_accelerator", [False, True])
def test_a_stream_takes_the_steps_of_gradient_descent_by_hand(sweep, rows, request, as_accelerator):
    if as_accelerator:  # which runs the spare steps of the last block, and must undo them
        request.getfixturevalue("accelerator")
    curve = sweep(pieces(rows, 60))
    w, losses = curve.params["w"][1].astype(float), []  # the diverged point still has the first weights
    for part in np.tile(np.arange(240) % 200, 3).reshape(-1, 60):
        error = rows.x[part] @ w - rows.t[part]
        losses.append(np.mean(error**2))
        w = w - 0.1 * 2 * rows.x[part].T @ error / 60
    np.testing.assert_allclose(curve.history["loss"][0], np.reshape(losses, (3, 4)).mean(axis=1), rtol=1e-5)
    np.testing.assert_allclose(curve.params["w"][0], w, rtol=1e-4)
    assert (curve.state["steps"][0], curve.state["progress"][0], curve.diverged[1]) == (12, 1, True)
    jax.tree.map(np.testing.assert_array_equal, sweep(pieces(rows, 7), batch_size=60), curve)


def test_a_stream_resumes_from_a_checkpoint(sweep, rows, tmp_path):
    sweep(pieces(rows, 60), checkpoint=tmp_path / "c", callback=lambda epoch, curve: True)
    resumed, whole = sweep(pieces(rows, 60), checkpoint=tmp_path / "c", resume=True), sweep(pieces(rows, 60))
    jax.tree.map(np.testing.assert_array_equal, (resumed, resumed.history), (whole, whole.history))


@given(st.lists(st.integers(0, 40), min_size=1).filter(any), st.integers(1, 30), st.integers(1, 4))
def test_blocks_hold_every_row_in_order_and_fill_the_last_step_from_the_start(lengths, size, steps):
    index = np.arange(sum(lengths))[:, None]
    parts = [Batch({"i": part}, part[:, 0] % 2) for part in np.split(index, np.cumsum(lengths)[:-1])]
    found = list(streams.blocks(lambda: parts, check_batch(Batch({"i": index[:1]}, [0])), size, steps))
    assert {block.x["i"].shape for block, _ in found} == {(steps, size, 1)}
    read = np.concatenate([block.x["i"][:count].ravel() for block, count in found])
    np.testing.assert_array_equal(read, np.arange(-(-len(index) // size) * size) % len(index))


def test_a_class_that_comes_late_gets_its_column_and_a_stated_length_saves_the_count():
    read = []

    def stream():
        for label in range(5):
            read.append(label)
            yield Batch(np.ones((4, 2)), [0, 1, 0, 1], [label] * 4)

    found = streams.survey(stream, Batch(np.ones((1, 2)), [2], [0]), most=8)
    assert (found.rows, found.sample.s.shape, found.sample.t.shape) == (20, (8, 3), (8, 5))
    assert found.validation.t.tolist() == [[1, 0, 0, 0, 0]]
    stream.rows = 20
    assert (streams.survey(stream, None, most=8).rows, read[5:]) == (20, [0, 1, 2])


def test_a_stream_is_never_held_whole(sweep, rows, monkeypatch):
    wide = rows.take(slice(60))._replace(extras=np.zeros((60, 2000), np.float32))
    monkeypatch.setattr(streams, "BLOCK_BYTES", wide.extras.nbytes)

    def stream():
        return (wide._replace(extras=wide.extras.copy()) for _ in range(100))

    sweep(stream, validation=None, epochs=1)  # compiles
    tracemalloc.start()
    try:
        sweep(stream, validation=None, epochs=1)
        assert wide.extras.nbytes < tracemalloc.get_traced_memory()[1] < 100 * wide.extras.nbytes / 5
    finally:
        tracemalloc.stop()


def test_the_next_item_is_read_ahead_and_no_more():
    made = [threading.Event() for _ in range(3)]
    ahead = streams.prefetched(event.set() or event for event in made)
    assert next(ahead) is made[0]
    assert made[1].wait(60)
    ahead.close()
    assert not made[2].is_set()


def test_an_error_in_the_iterator_reaches_the_caller(sweep, rows):
    epochs = []

    def stream():
        epochs.append(None)
        yield from pieces(rows, 60)()
        if len(epochs) == 3:
            raise OSError("the disk is gone")

    with pytest.raises(OSError, match="the disk is gone"):
        sweep(stream)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda b: iter([b]), "function that returns a new one"),
        (lambda b: lambda once=pieces(b, 60)(): once, "new iterator each time"),  # noqa: B008
        (lambda b: lambda: b, "iterator of fairjax.Batch, not a Batch"),
        (lambda b: lambda: [tuple(b)], r"stream\(\)\[0\] must be a fairjax.Batch"),
        (lambda b: lambda: [b, b._replace(x=b.x * np.nan)], r"stream\(\)\[1\].x has NaN"),
        (lambda b: lambda: [b, b._replace(x=b.x[:, :2])], r"stream\(\)\[1\].x has \(2,\)"),
        (lambda b: lambda: [b._replace(s=[1] * 200)] * 2, "one group only"),
    ],
)
def test_bad_streams_are_named(sweep, rows, make, cause):
    with pytest.raises(InputError, match=cause):
        sweep(make(rows))
