"""One function for each way to learn a representation. Each returns a `Method` for `fairjax.sweep`."""

from fairjax.methods.arl import ce_arl, ent_arl
from fairjax.methods.beta_vae import beta_vae
from fairjax.methods.catalogue import NAMES
from fairjax.methods.certified import certified
from fairjax.methods.cfb import cfb
from fairjax.methods.cpf import cpf
from fairjax.methods.erase import erase
from fairjax.methods.levels import levels
from fairjax.methods.optarl import ce_optarl, ent_optarl
from fairjax.methods.penalized import mlp, penalized
from fairjax.methods.ppvae import ppvae
from fairjax.methods.scorecard import scorecard
from fairjax.methods.vfae import vfae
from fairjax.methods.vib import vib

__all__ = [
    "NAMES",
    "beta_vae",
    "ce_arl",
    "ce_optarl",
    "certified",
    "cfb",
    "cpf",
    "ent_arl",
    "ent_optarl",
    "erase",
    "levels",
    "mlp",
    "penalized",
    "ppvae",
    "scorecard",
    "vfae",
    "vib",
]
