"""One strategy's target weights, with what the ledger needs to trade them."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from jaxkelly.backtest.schedule import Schedule


class Targets(NamedTuple):
    """A strategy's decisions.

    Attributes:
        weights: The target of each decision.
        rows: The row of the prices on which each decision is made, starting at the schedule's first. None means the
            schedule's decisions.
        cap: The largest weight that a trade may leave in a tradable asset.
        note: A caveat that belongs with the strategy's results.
    """

    weights: Float[np.ndarray, "decisions assets"]
    rows: Int[np.ndarray, " decisions"] | None = None
    cap: float | None = None
    note: str | None = None

    def get_rows(self, schedule: Schedule) -> Int[np.ndarray, " decisions"]:
        """Return the row of the prices on which each decision is made."""
        return schedule.decisions if self.rows is None else self.rows
