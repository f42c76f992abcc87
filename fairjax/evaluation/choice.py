"""Which point of a curve to hand over."""

import numpy as np
import pandas as pd


def choose(table: pd.DataFrame, max_gap: float | None = None) -> int | None:
    """The `point` of most validation utility within the budget, or the knee without one. None if none qualifies.

    Held-out rows enter only through `certified_gap <= max_gap`, which holds for all points at once.
    """
    usable = table[table["status"] == "ok"]
    if max_gap is not None:
        usable = usable[usable["certified_gap"] <= max_gap]
    if usable.empty:
        return None
    usable = usable.sort_values("leakage", kind="stable")  # so that of two equally useful points, the safer wins
    utility = usable["validation_utility"].fillna(0.0).to_numpy()
    best = np.argmax(utility) if max_gap is not None else _knee(usable["leakage"].to_numpy(), utility)
    return int(usable["point"].iloc[best])


def _knee(leakage: np.ndarray, utility: np.ndarray) -> int:
    """The point furthest above the chord from the least leaky point to the most useful. `leakage` ascends."""
    top = int(np.argmax(utility))
    if leakage[top] == leakage[0]:
        return top
    slope = (utility[top] - utility[0]) / (leakage[top] - leakage[0])
    height = utility[: top + 1] - utility[0] - slope * (leakage[: top + 1] - leakage[0])
    return int(np.argmax(height)) if height.max() > 1e-12 else top
