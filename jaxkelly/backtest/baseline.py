"""1/N in a study: found whatever it is called, or added."""

from dataclasses import replace

import numpy as np
from jaxtyping import Float

from jaxkelly.backtest.decisions import Decisions
from jaxkelly.backtest.targets import Targets
from jaxkelly.core.settings import describe
from jaxkelly.learners import EqualWeight


def equal_weight_name(decided: Decisions) -> str | None:
    """The first `EqualWeight()`, or else the first table of equal weights. A learner that gave them is neither."""
    equal = _equal_targets(decided)
    learners = [name for name, settings in decided.strategies.items() if settings == describe(EqualWeight())]
    tables = [name for name, settings in decided.strategies.items() if settings == "table"]
    scheduled = (name for name in tables if decided.targets[name].rows is None)
    matches = (name for name in scheduled if np.allclose(decided.targets[name].weights, equal, rtol=0, atol=1e-12))
    return learners[0] if learners else next(matches, None)


def with_equal_weight(decided: Decisions) -> Decisions:
    """The same decisions, after those of 1/N under a name that is free."""
    name = "1/N"
    while name in decided.strategies:
        name += " (added)"
    strategies = {name: describe(EqualWeight()), **decided.strategies}
    targets = {name: Targets(_equal_targets(decided)), **decided.targets}
    return replace(decided, strategies=strategies, targets=targets)


def _equal_targets(decided: Decisions) -> Float[np.ndarray, "decisions assets"]:
    tradable = decided.prices.to_numpy()[decided.schedule.decisions] > 0
    held = tradable | ~tradable.any(axis=1, keepdims=True)
    return held / held.sum(axis=1, keepdims=True)
