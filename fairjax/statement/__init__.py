"""What may be said of some rows. It is made from outputs, groups, strata and weights, and knows of no model."""

from fairjax.statement.claim import COUNTED, NEW_PEOPLE, Statement
from fairjax.statement.ledger import Ledger
from fairjax.statement.scope import Scope

__all__ = ["COUNTED", "NEW_PEOPLE", "Ledger", "Scope", "Statement"]
