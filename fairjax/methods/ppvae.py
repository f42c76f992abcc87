"""The privacy-preserving VAE (eq. 12 of Rodríguez-Gálvez, Thobaben and Skoglund), a baseline."""

from collections.abc import Sequence
from typing import Any

from fairjax.base import Layout, Method
from fairjax.methods.catalogue import catalogued
from fairjax.methods.variational import Dim, variational


@catalogued(output="noisy", reads_images=True, needs_target=False, decodes=True, reads_group=True)
def ppvae(
    dim: Dim = 2,
    hidden: Sequence[int] = (100,),
    *,
    layout: Layout | None = None,
    marginal: str = "normal",
    sigma: str | float = "constant",
    encoder: Any = None,
    decoder: Any = None,
    name: str = "ppvae",
) -> Method:
    """The CPF with the group as an input of the encoder too, so encoding needs it. The multiplier is 1/η."""
    return variational(name, dim, hidden, layout, marginal, sigma, encoder, decoder, keeps="x", encoder_sees_group=True)
