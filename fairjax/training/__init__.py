"""The sweep: one loop that trains every point of a curve, for any `Method`."""

from fairjax.training.applying import decode, encode, mean_terms
from fairjax.training.batches import check_batch
from fairjax.training.curve import Curve
from fairjax.training.sweeping import sweep

__all__ = ["Curve", "check_batch", "decode", "encode", "mean_terms", "sweep"]
