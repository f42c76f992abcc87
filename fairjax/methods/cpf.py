"""The conditional privacy funnel (Rodríguez-Gálvez, Thobaben and Skoglund, eq. 10)."""

from collections.abc import Sequence
from typing import Any

from fairjax.base import Layout, Method
from fairjax.methods.catalogue import catalogued
from fairjax.methods.variational import Dim, variational


@catalogued(output="noisy", reads_images=True, needs_target=False, decodes=True)
def cpf(
    dim: Dim = 2,
    hidden: Sequence[int] = (100,),
    *,
    layout: Layout | None = None,
    marginal: str = "normal",
    sigma: str | float = "constant",
    encoder: Any = None,
    decoder: Any = None,
    name: str = "cpf",
) -> Method:
    """Keep what X holds beyond the group; no target is needed. A larger γ keeps more and leaks more."""
    return variational(name, dim, hidden, layout, marginal, sigma, encoder, decoder, keeps="x")
