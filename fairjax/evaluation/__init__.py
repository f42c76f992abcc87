"""Judging a representation on held-out rows: what it keeps, what it leaks, and what it can be proved not to."""

from fairjax.evaluation.cells import CRITERIA, strata_for
from fairjax.evaluation.certificate import Certificate, attacker_limit, certify, distance, floor, rows_needed

__all__ = ["CRITERIA", "Certificate", "attacker_limit", "certify", "distance", "floor", "rows_needed", "strata_for"]
