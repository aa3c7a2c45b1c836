"""The rows that derivatives are verified on."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float

ORDINARY, START, NEAR_RUIN = "ordinary", "equal logits", "near -1"


class Rows(NamedTuple):
    kinds: list[str]
    logits: Float[np.ndarray, "rows assets"]
    returns: Float[np.ndarray, "rows assets"]


def trial_rows(n_assets: int, seed: int) -> Rows:
    """Ordinary rows, and rows of several hard kinds. There are fewer of each when they are wide."""
    rng = np.random.default_rng([seed, n_assets])
    shape = (16 if n_assets <= 32 else 2, n_assets)

    def logits() -> np.ndarray:
        return rng.normal(size=shape)

    def returns() -> np.ndarray:
        return np.expm1(rng.normal(0, 0.08, shape))

    def near_ruin() -> np.ndarray:
        return 10 ** rng.uniform(-4, -2, shape) - 1

    is_chosen = np.arange(n_assets) == rng.integers(n_assets, size=(shape[0], 1))
    families = [
        (ORDINARY, logits(), returns()),
        (ORDINARY, logits() / 20, returns()),
        (START, np.zeros(shape), returns()),
        ("saturated logits", rng.uniform(-40, 40, shape), returns()),
        (f"one return {NEAR_RUIN}", logits(), np.where(is_chosen, near_ruin(), returns())),
        (f"all returns {NEAR_RUIN}", logits(), near_ruin()),
        (f"the favourite returns {NEAR_RUIN}", logits() + 10 * is_chosen, np.where(is_chosen, near_ruin(), returns())),
        ("a huge gain", logits(), returns() + 100 * is_chosen),
    ]
    kinds, all_logits, all_returns = zip(*families, strict=True)
    return Rows([kind for kind in kinds for _ in range(shape[0])], np.vstack(all_logits), np.vstack(all_returns))
