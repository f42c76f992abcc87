"""From fairjax's rows and weights to a PyTorch baseline that starts from them."""

from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

import numpy as np
import torch

from benchmarks.pytorch import models
from benchmarks.pytorch.models import Loss, Rows, Tensors


class Baseline(NamedTuple):
    """`dim` is the number of noise values that a row needs."""

    loss: Loss
    params: Tensors
    state: Tensors
    data: Rows
    dim: int


def baseline(method: str, arrays: Mapping[str, np.ndarray], device: str = "cpu") -> Baseline:
    """`arrays` is what `benchmarks.workloads.as_arrays` gives."""
    tensors = {name: torch.tensor(array, device=device) for name, array in arrays.items()}
    params, state = (
        {name.removeprefix(part): value for name, value in tensors.items() if name.startswith(part)}
        for part in ("params/", "state/")
    )
    data = Rows(tensors["x"], tensors["s"], tensors["t"])
    if method.endswith("optarl"):
        weights = state.pop("adversary/penalty/weights")
        state["adversary"] = weights[:, 1] - weights[:, 0]
        return Baseline(partial(models.optarl, method == "ent-optarl"), params, state, data, 0)
    if data.x.ndim == 4:
        return Baseline(models.image_cfb, params, state, data, len(params["image_encoder/Linear_1/bias"]))
    loss = models.cfb if method == "cfb" else partial(models.cpf, tuple(arrays["levels"].tolist()))
    return Baseline(loss, params, state, data, len(params["encoder/bias1"]))
