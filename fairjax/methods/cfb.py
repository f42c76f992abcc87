"""The conditional fairness bottleneck (Rodríguez-Gálvez, Thobaben and Skoglund, eq. 11)."""

from collections.abc import Sequence
from typing import Any

from fairjax.base import Layout, Method
from fairjax.methods.catalogue import catalogued
from fairjax.methods.variational import Dim, variational


@catalogued(output="noisy", reads_images=True)
def cfb(
    dim: Dim = 2,
    hidden: Sequence[int] = (100,),
    *,
    layout: Layout | None = None,
    marginal: str = "normal",
    sigma: str | float = "constant",
    encoder: Any = None,
    decoder: Any = None,
    name: str = "cfb",
) -> Method:
    """Keep what X says about the target beyond what the group says. A larger β keeps more and leaks more."""
    return variational(name, dim, hidden, layout, marginal, sigma, encoder, decoder, keeps="t")
