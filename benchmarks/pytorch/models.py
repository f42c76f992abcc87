"""The losses in PyTorch, as functions of a dict of weights, so that every form of training can share them.

Weights have the names that fairjax gives them. Activations have rows last, which is faster for layers this narrow.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

Tensors = dict[str, Tensor]
NEWTON_STEPS = 3  # what fairjax's solver usually takes from a warm start
L2 = 1.0


class Rows(NamedTuple):
    """A batch: the input, the group as one-hot less its first column, and the target's code or for CPF the table."""

    x: Tensor
    s: Tensor
    t: Tensor


# (params, state, rows, multiplier, noise of shape (dim, rows)) -> (loss, state)
Loss = Callable[[Tensors, Tensors, Rows, Tensor, Tensor], tuple[Tensor, Tensors]]


def dense(params: Tensors, name: str, h: Tensor, layer: int = 0) -> Tensor:
    return torch.addmm(params[f"{name}/bias{layer}"][:, None], params[f"{name}/kernel{layer}"], h)


def mlp(params: Tensors, name: str, h: Tensor) -> Tensor:
    return dense(params, name, dense(params, name, h).relu_(), 1)


def batch_norm(params: Tensors, state: Tensors, name: str, h: Tensor) -> Tensor:
    """Normalise axis 1 over the others. The running statistics in `state` are updated in place."""
    statistics = state[f"batch_stats/{name}/mean"], state[f"batch_stats/{name}/var"]
    return F.batch_norm(h, *statistics, params[f"{name}/scale"], params[f"{name}/bias"], training=True)


def channel(params: Tensors, mean: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
    """The noisy representation, and the mean over rows of its KL from N(0, I)."""
    log_var = params["log_var"]
    kl = 0.5 * (mean.square().sum(0).mean() + len(mean) * (log_var.expm1() - log_var))
    return mean + torch.exp(log_var / 2) * noise, kl


def cfb(params: Tensors, state: Tensors, rows: Rows, beta: Tensor, noise: Tensor) -> tuple[Tensor, Tensors]:
    y, kl = channel(params, mlp(params, "encoder", rows.x.T), noise)
    logits = mlp(params, "decoder/mlp", torch.cat([y, rows.s.T]))[0]
    return kl + beta * log_loss(logits, rows.t), state


def cpf(
    levels: tuple[int, ...], params: Tensors, state: Tensors, rows: Rows, gamma: Tensor, noise: Tensor
) -> tuple[Tensor, Tensors]:
    y, kl = channel(params, mlp(params, "encoder", rows.x.T), noise)
    numbers, categories = [i for i, k in enumerate(levels) if not k], [i for i, k in enumerate(levels) if k]
    outputs = mlp(params, "decoder/mlp", torch.cat([y, rows.s.T]))
    means, *blocks = outputs.split([len(numbers), *(levels[i] for i in categories)])
    log_var, columns = params["decoder/log_var"], rows.t.T
    errors = (means - columns[numbers]).square().mean(1)
    surprise = 0.5 * torch.sum(errors * torch.exp(-log_var) + log_var + math.log(2 * math.pi))
    for logits, i in zip(blocks, categories, strict=True):
        surprise = surprise + cross_entropy(logits, columns[i])
    return kl + gamma * surprise, state


def image_cfb(params: Tensors, state: Tensors, rows: Rows, beta: Tensor, noise: Tensor) -> tuple[Tensor, Tensors]:
    name, h = "image_encoder", rows.x.permute(0, 3, 1, 2)  # channels stay last in memory, as oneDNN and cuDNN like
    for layer, padding in enumerate((1, 0)):
        h = F.conv2d(h, params[f"{name}/Convolution_{layer}/kernel"].permute(3, 2, 0, 1), None, 2, padding)
        h = F.relu6(batch_norm(params, state, f"{name}/NormalizedReLU_{layer}", h))
    h = F.linear(h.permute(0, 2, 3, 1).flatten(1), params[f"{name}/Linear_0/kernel"])
    h = batch_norm(params, state, f"{name}/NormalizedReLU_2", h).relu()
    y, kl = channel(params, F.linear(h, params[f"{name}/Linear_1/kernel"], params[f"{name}/Linear_1/bias"]).T, noise)
    logits = mlp(params, "decoder/mlp", torch.cat([y, rows.s.T]))
    return kl + beta * cross_entropy(logits, rows.t), state


def optarl(
    entropy: bool, params: Tensors, state: Tensors, rows: Rows, alpha: Tensor, noise: Tensor
) -> tuple[Tensor, Tensors]:
    h = batch_norm(params, state, "encoder/BatchNorm_0", (params["encoder/kernel0"] @ rows.x.T)[None])[0]
    y = dense(params, "encoder/last", F.prelu(h, params["encoder/PReLU_0/negative_slope"]))
    z = torch.cat([whiten(y), torch.ones_like(y[:1])])
    weights = optimal_logistic(z, rows.s[:, 0], state["adversary"])
    logits = weights @ z
    penalty = log_loss(logits, 0.5) if entropy else -log_loss(logits, rows.s[:, 0])
    loss = log_loss(dense(params, "decoder/mlp", y)[0], rows.t) + alpha * penalty
    return loss, {**state, "adversary": weights.detach()}


def log_loss(logits: Tensor, labels: Tensor | float) -> Tensor:
    return torch.mean(F.softplus(logits) - labels * logits)


def cross_entropy(logits: Tensor, codes: Tensor) -> Tensor:
    return -logits.log_softmax(0).gather(0, codes.long()[None]).mean()


def whiten(y: Tensor) -> Tensor:
    centred = y - y.mean(1, keepdim=True)
    scaled = centred * torch.rsqrt(centred.square().mean(1, keepdim=True) + 1e-12)
    identity = torch.eye(len(y), dtype=y.dtype, device=y.device)
    factor = torch.linalg.cholesky_ex(scaled @ scaled.T / y.shape[1] + 1e-5 * identity).L
    return torch.linalg.solve_triangular(factor, identity, upper=False) @ scaled


def optimal_logistic(z: Tensor, s: Tensor, weights: Tensor) -> Tensor:
    """The adversary for two groups, as the difference between the two classes' weights, by Newton from `weights`.

    Only the last step's gradient of the objective is differentiated, with the Hessian and the starting point held
    fixed. At the optimum that is the implicit gradient. The steps are neither damped nor checked, which is less work
    than fairjax does and lets `vmap` and `compile` see straight-line code.
    """
    fixed = z.detach()
    for inputs in [fixed] * (NEWTON_STEPS - 1) + [z]:
        p = torch.sigmoid(weights @ inputs)
        hessian = (fixed * (p * (1 - p)).detach()) @ fixed.T + L2 * torch.eye(len(z), device=z.device)
        weights = weights - torch.linalg.inv_ex(hessian).inverse @ (inputs @ (p - s) + L2 * weights)
    return weights
