"""The privacy-preserving VAE (eq. 12 of Rodríguez-Gálvez, Thobaben and Skoglund), a baseline."""

from collections.abc import Sequence

from fairjax.base import Layout, Method
from fairjax.methods.variational import Dim, variational


def ppvae(
    dim: Dim = 2, hidden: Sequence[int] = (100,), *, layout: Layout | None = None, marginal: str = "normal"
) -> Method:
    """The CPF with the group as an input of the encoder too, so encoding needs it. The multiplier is 1/η."""
    return variational("ppvae", dim, hidden, layout, marginal, keeps="x", encoder_sees_group=True)
