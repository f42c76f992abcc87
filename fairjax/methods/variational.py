"""What the variational methods share: a Gaussian encoder, a decoder, and the Lagrangian between them."""

from collections.abc import Sequence
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Scalar

from fairjax import losses
from fairjax.base import Batch, Layout, Method, Terms
from fairjax.errors import InputError
from fairjax.losses.bounds import lagrangian
from fairjax.methods.learner import as_method, check_choice, check_sizes
from fairjax.networks.decoders import TableDecoder, TargetDecoder, beside_group
from fairjax.networks.dense import MLP
from fairjax.networks.tables import codes_as_numbers

MARGINALS = {"normal": losses.gaussian_kl, "mixture": losses.mixture_kl}


class Variational(nn.Module):
    """Y = μ(X) + σE with one learned σ, trained on KL − multiplier·log q(what it `keeps` | Y, perhaps S)."""

    dim: int
    hidden: tuple[int, ...]
    layout: Layout | None
    marginal: str
    keeps: str
    decoder_sees_group: bool = True
    encoder_sees_group: bool = False

    def setup(self) -> None:
        self.encoder = MLP(self.hidden, self.dim)
        self.decoder = TargetDecoder(self.hidden) if self.keeps == "t" else TableDecoder(self.hidden, self.layout)
        self.log_var = self.param("log_var", nn.initializers.constant(-1.0), ())

    def encode(self, batch: Batch, train: bool = False) -> tuple[Array, Scalar]:
        if self.encoder_sees_group and batch.s is None:
            raise InputError("this method's encoder reads the group, so it cannot encode rows without it")
        x = beside_group(codes_as_numbers(batch.x, self.layout), batch.s if self.encoder_sees_group else None)
        return self.encoder(x, train), jnp.exp(self.log_var / 2)

    def __call__(
        self, batch: Batch, multiplier: Scalar, key: Array, progress: Scalar, train: bool
    ) -> tuple[Scalar, Terms]:
        mean, sigma = self.encode(batch, train)
        y = mean + sigma * jax.random.normal(key, mean.shape, mean.dtype)
        kl = MARGINALS[self.marginal](mean, self.log_var)
        log_q = self.decoder(y, batch.s if self.decoder_sees_group else None, batch, train)
        terms = {"kl": kl.mean(), "utility": log_q.mean()}
        if self.decoder_sees_group:
            terms[f"log_q_{self.keeps}_given_sy"] = log_q.mean()
        return self.objective(kl, log_q, y, batch, multiplier), terms

    def objective(self, kl: Array, log_q: Array, y: Array, batch: Batch, multiplier: Scalar) -> Scalar:
        return lagrangian(kl, log_q, multiplier)


def variational(
    name: str,
    dim: int,
    hidden: Sequence[int],
    layout: Layout | None,
    marginal: str,
    *,
    multipliers: tuple[float, float] = (1.0, 50.0),
    kind: type[Variational] = Variational,
    **wiring: Any,
) -> Method:
    check_choice("marginal", marginal, tuple(MARGINALS))
    learner = kind(dim, check_sizes(dim, hidden), layout, marginal, **wiring)
    needs = "s" * learner.decoder_sees_group + "t" * (learner.keeps == "t")
    return as_method(learner, name, needs, multipliers=multipliers)
