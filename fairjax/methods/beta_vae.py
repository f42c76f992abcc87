"""The β-VAE (Higgins et al.), a baseline."""

from collections.abc import Sequence
from typing import Any

from fairjax.base import Layout, Method
from fairjax.methods.catalogue import catalogued
from fairjax.methods.variational import Dim, variational


@catalogued(output="noisy", reads_images=True, needs_target=False, decodes=True)
def beta_vae(
    dim: Dim = 2,
    hidden: Sequence[int] = (100,),
    *,
    layout: Layout | None = None,
    marginal: str = "normal",
    sigma: str | float = "constant",
    encoder: Any = None,
    decoder: Any = None,
    name: str = "beta-vae",
) -> Method:
    """The CPF without the group in its decoder. The multiplier weighs the reconstruction, so it is 1/β."""
    return variational(
        name, dim, hidden, layout, marginal, sigma, encoder, decoder, keeps="x", decoder_sees_group=False
    )
