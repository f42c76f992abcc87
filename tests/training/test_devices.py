"""Devices and hosts are fixed when JAX starts, so these sweeps run in processes of their own."""

import os
import socket
import subprocess
import sys
from types import SimpleNamespace

import numpy as np

from fairjax.training.devices import Grid

SCRIPT = """
import sys
import jax, numpy as np

out, devices, *cluster = sys.argv[1:]
jax.config.update("jax_num_cpu_devices", int(devices))
if cluster:
    address, index = cluster
    jax.distributed.initialize(
        address, 2, int(index), cluster_detection_method="deactivate", coordinator_bind_address=address
    )
import fairjax

x = np.random.default_rng(0).normal(size=(96, 3))
rows = fairjax.Batch(x, np.eye(2)[(x[:, 0] > 0) * 1], np.eye(2)[(x[:, 1] > 0) * 1])
curves = [
    fairjax.sweep(
        fairjax.methods.cfb(hidden=()), rows, [1, 2, 4, 8, 16], jax.random.key(0), validation=rows, epochs=4,
        batch_size=32, checkpoint=out + ".checkpoint", resume=resume,
    )
    for resume in (False, True)[: 1 if cluster else 2]
]
np.save(out, np.concatenate([np.ravel(leaf) for leaf in jax.tree.leaves(curves[-1])] + [[jax.device_count()]]))
"""


def test_any_number_of_devices_and_hosts_gives_the_same_curve(tmp_path):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    runs = {"one": ["1"], "three": ["3"], "first": ["2", address, "0"], "second": ["2", address, "1"]}
    environment = {name: value for name, value in os.environ.items() if "proxy" not in name.lower()}
    processes = [
        subprocess.Popen(
            [sys.executable, "-c", SCRIPT, tmp_path / name, *arguments], env=environment | {"JAX_PLATFORMS": "cpu"}
        )
        for name, arguments in runs.items()
    ]
    try:
        assert [process.wait(400) for process in processes] == [0] * 4
    finally:
        for process in processes:
            process.kill()
    results = np.array([np.load(tmp_path / f"{name}.npy") for name in runs])
    assert results[:, -1].tolist() == [1, 3, 4, 4]
    np.testing.assert_allclose(results[1:, :-1], results[[0, 0, 0], :-1], atol=1e-5)
    assert (tmp_path / "first.checkpoint").exists()
    assert not (tmp_path / "second.checkpoint").exists()


def test_a_pilot_with_room_to_spare_leaves_whole_devices_idle():
    def running(points, chunks):
        grid = Grid(SimpleNamespace(size=2), tuple(range(points)), chunks, 8 // chunks)
        assert sorted(grid.places.ravel()) == list(range(16))
        return (grid.places < points).reshape(2, -1).sum(axis=1).tolist()

    assert (running(6, 1), running(10, 1), running(6, 2)) == ([6, 0], [5, 5], [3, 3])
