"""Judging a representation on held-out rows: what it keeps, what it leaks, and what it can be proved not to.

The certificate needs only NumPy and SciPy. What needs JAX or scikit-learn loads on first use.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from fairjax.evaluation.cells import CRITERIA, strata_for
from fairjax.evaluation.certificate import Certificate, attacker_limit, certify, distance, floor, rows_needed
from fairjax.evaluation.choice import choose

if TYPE_CHECKING:
    from fairjax.evaluation.assessment import Assessment, assess, evaluate
    from fairjax.evaluation.attack import ATTACKERS, Attack
    from fairjax.evaluation.auditing import Audit, audit
    from fairjax.evaluation.neural_information import mine
    from fairjax.evaluation.point import Detail

__all__ = [
    "ATTACKERS",
    "CRITERIA",
    "Assessment",
    "Attack",
    "Audit",
    "Certificate",
    "Detail",
    "assess",
    "attacker_limit",
    "audit",
    "certify",
    "choose",
    "distance",
    "evaluate",
    "floor",
    "mine",
    "rows_needed",
    "strata_for",
]

_HOMES = {
    "assessment": ("Assessment", "assess", "evaluate"),
    "attack": ("ATTACKERS", "Attack"),
    "auditing": ("Audit", "audit"),
    "neural_information": ("mine",),
    "point": ("Detail",),
}


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{home}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
