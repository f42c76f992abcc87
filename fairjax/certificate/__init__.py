"""The bounds, in NumPy and SciPy alone."""

from fairjax.certificate.gaussian import attacker_limit, certify, distance, floor, rows_needed
from fairjax.certificate.grouping import CRITERIA, Grouping, strata_for
from fairjax.certificate.level_bounds import certify_levels
from fairjax.certificate.statement import Certificate

__all__ = [
    "CRITERIA",
    "Certificate",
    "Grouping",
    "attacker_limit",
    "certify",
    "certify_levels",
    "distance",
    "floor",
    "rows_needed",
    "strata_for",
]
