"""The sweep: one loop that trains every point of a curve, for any `Method`."""

from fairjax.training.checks import check_batch
from fairjax.training.curve import Curve, encode, mean_terms
from fairjax.training.run import sweep

__all__ = ["Curve", "check_batch", "encode", "mean_terms", "sweep"]
