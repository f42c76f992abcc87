"""Shuffling on the device, many epochs a call, and packing the points that still run."""

import jax
import numpy as np
import optax
import pytest
from scipy.stats import chisquare

import fairjax
from fairjax.training import devices, loop
from fairjax.training.permutation import shuffled

KEY, SLOW = jax.random.key(0), optax.sgd(0.01)


def orders(rows, count):
    return np.asarray(jax.jit(jax.vmap(lambda key: shuffled(key, rows)))(jax.random.split(KEY, count)))


@pytest.mark.parametrize("rows", [1, 2, 64, 30_163])
def test_a_shuffle_is_a_permutation(rows):
    assert (np.sort(orders(rows, 3)) == np.arange(rows)).all()


def test_every_pair_of_rows_is_as_likely_to_be_neighbours():
    def evenness(drawn):
        pairs = np.bincount(drawn[:, 0] * 23 + drawn[:, 1], minlength=23 * 23).reshape(23, 23)
        return chisquare(pairs[~np.eye(23, dtype=bool)]).pvalue

    drawn = orders(23, 20_000)
    assert min(evenness(drawn), evenness(drawn[:, -2:])) > 0.001
    assert evenness((drawn[:, :1] + np.arange(23)) % 23) < 1e-9  # a rotation alone


@pytest.fixture
def staggered(ridge, rows, monkeypatch, tmp_path):
    """Six points in chunks of two, with a quick one beside a slow one. Gives the curve, and each call's busy chunks."""
    monkeypatch.setattr(devices, "CHUNK_BYTES", 0)
    real = loop.Training.advance

    def run(seconds=60, **options):
        busy = {}

        def advance(self, most):
            first = self.done
            real(self, most)
            busy[first] = int((np.asarray(self.points.epochs) > first).any(axis=1).sum())

        monkeypatch.setattr(loop.Training, "advance", advance)
        monkeypatch.setattr(loop, "SECONDS_A_CALL", seconds)
        options |= {"validation": rows, "optimizer": SLOW, "patience": 2, "epochs": 30, "batch_size": 100}
        return fairjax.sweep(ridge, rows, [0, 40, 0.1, 13, 0.2, 45], KEY, **options), busy

    return run


def assert_equal(a, b):
    jax.tree.map(np.testing.assert_array_equal, (a, a.history), (b, b.history))


def test_the_result_does_not_depend_on_how_epochs_are_grouped(staggered):
    (grouped, few), (single, many) = staggered(), staggered(seconds=0)
    assert len(few) < 10 < len(many) == 30
    assert_equal(grouped, single)


def test_stopped_points_give_up_their_chunks_without_a_new_compilation(staggered, monkeypatch, caplog):
    if jax.device_count() > 1:
        pytest.skip("counts the chunks of one device")
    with monkeypatch.context() as patch:
        patch.setattr(devices.Grid, "packed", lambda self, running: self)
        unpacked, before = staggered()
    with jax.log_compiles():
        packed, after = staggered()
    assert "Compiling" not in caplog.text
    assert (packed.epochs < 20).tolist() == [False, True] * 3
    assert (before[25], after[25]) == (3, 2)
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, rtol=1e-5), packed, unpacked)


def test_a_sweep_resumes_exactly_after_packing(staggered, tmp_path):
    stopped, _ = staggered(checkpoint=tmp_path / "c", callback=lambda epoch, curve: epoch == 22)
    assert stopped.epochs.max() == 22
    assert_equal(staggered(checkpoint=tmp_path / "c", resume=True)[0], staggered()[0])


def test_a_sweep_with_room_compiles_the_program_of_a_larger_one(ridge, rows, caplog):
    def sweep(multipliers, **options):
        caplog.clear()
        with jax.log_compiles():
            curve = fairjax.sweep(ridge, rows, multipliers, KEY, optimizer=SLOW, epochs=3, batch_size=50, **options)
        return curve.params["w"], "on_device" in caplog.text

    (few, _), (many, compiled) = sweep([0.1, 0.2], room=5), sweep([0.1, 0.2, 0.3, 0.4, 0.5])
    np.testing.assert_allclose(few, many[:2], rtol=1e-5)
    assert not compiled
    assert sweep([0.1, 0.2, 0.3])[1]
