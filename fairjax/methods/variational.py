"""What the variational methods share: a Gaussian encoder, a decoder, and the Lagrangian between them."""

from collections.abc import Sequence
from typing import Any, Literal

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
from fairjax.networks.images import NARROW, WIDE, ImageDecoder, ImageEncoder, ImageFilter
from fairjax.networks.tables import codes_as_numbers

MARGINALS = {"normal": losses.gaussian_kl, "mixture": losses.mixture_kl}
Dim = int | Literal["image"]  # how many numbers the representation has, or that it has the shape of the input images


class Variational(nn.Module):
    """Y = μ(X) + σE with one learned σ, trained on KL − multiplier·log q(what it `keeps` | Y, perhaps S)."""

    dim: Dim
    hidden: tuple[int, ...]
    layout: Layout | None
    marginal: str
    keeps: str
    decoder_sees_group: bool = True
    encoder_sees_group: bool = False

    def setup(self) -> None:
        # Only the networks that the batch calls for, a table's or an image's, get parameters.
        self.image_encoder: nn.Module
        if self.dim == "image":
            self.image_encoder = ImageFilter((NARROW, WIDE))
        else:
            self.encoder, self.image_encoder = MLP(self.hidden, self.dim), ImageEncoder(self.hidden, self.dim)
        self.image_decoder = ImageDecoder(self.hidden)
        self.decoder = TargetDecoder(self.hidden) if self.keeps == "t" else TableDecoder(self.hidden, self.layout)
        self.log_var = self.param("log_var", nn.initializers.constant(-1.0), ())

    def encode(self, batch: Batch, train: bool = False) -> tuple[Array, Scalar]:
        if self.encoder_sees_group and batch.s is None:
            raise InputError("this method's encoder reads the group, so it cannot encode rows without it")
        s, sigma = batch.s if self.encoder_sees_group else None, jnp.exp(self.log_var / 2)
        if batch.x.ndim == 4 and self.layout is None:
            return self.image_encoder(batch.x, s, train), sigma
        if self.dim == "image" or batch.x.ndim == 3:
            raise InputError(f"images have shape (rows, height, width, channels), but a row has {batch.x.shape[1:]}")
        return self.encoder(beside_group(codes_as_numbers(batch.x, self.layout), s), train), sigma

    def __call__(
        self, batch: Batch, multiplier: Scalar, key: Array, progress: Scalar, train: bool
    ) -> tuple[Scalar, Terms]:
        mean, sigma = self.encode(batch, train)
        y = (mean.T + sigma * jax.random.normal(key, mean.shape, mean.dtype).T).T  # rows last, for σ's gradient
        kl = MARGINALS[self.marginal](mean, self.log_var)
        decoder = self.image_decoder if self.keeps == "x" and batch.x.ndim == 4 else self.decoder
        log_q = decoder(y, batch.s if self.decoder_sees_group else None, batch, train)
        terms = {"kl": kl.mean(), "utility": log_q.mean()}
        if self.decoder_sees_group:
            terms[f"log_q_{self.keeps}_given_sy"] = log_q.mean()
        return self.objective(kl, log_q, y, batch, multiplier), terms

    def objective(self, kl: Array, log_q: Array, y: Array, batch: Batch, multiplier: Scalar) -> Scalar:
        return lagrangian(kl, log_q, multiplier)


def variational(
    name: str,
    dim: Dim,
    hidden: Sequence[int],
    layout: Layout | None,
    marginal: str,
    *,
    multipliers: tuple[float, float] = (1.0, 50.0),
    kind: type[Variational] = Variational,
    **wiring: Any,
) -> Method:
    check_choice("marginal", marginal, tuple(MARGINALS))
    learner = kind(dim, check_sizes(1 if dim == "image" else dim, hidden), layout, marginal, **wiring)
    needs = "s" * learner.decoder_sees_group + "t" * (learner.keeps == "t")
    return as_method(learner, name, needs, multipliers=multipliers)
