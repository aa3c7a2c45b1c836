"""Summary statistics of one strategy's path."""

import numpy as np
from jaxtyping import Float

Path = Float[np.ndarray, " rows"]


def annual_return(log_growth: Path, periods_per_year: float) -> float:
    """The compound rate."""
    with np.errstate(over="ignore"):
        return float(np.expm1(log_growth.mean() * periods_per_year))


def volatility(returns: Path, periods_per_year: float) -> float:
    """The annualised sample standard deviation; NaN for a single row."""
    return float(returns.std(ddof=1) * np.sqrt(periods_per_year)) if returns.size > 1 else np.nan


def sharpe(excess_returns: Path, periods_per_year: float) -> float:
    """The annualised mean over the annualised deviation; NaN if the only variation is rounding."""
    risk = volatility(excess_returns, periods_per_year)
    return float(excess_returns.mean() * periods_per_year / risk) if risk > 1e-12 else np.nan


def max_drawdown(log_growth: Path) -> float:
    """The deepest fall from a peak, counting the starting wealth as one. It is at most 0."""
    log_wealth = np.cumulative_sum(log_growth, include_initial=True)
    return float(np.expm1(np.min(log_wealth - np.maximum.accumulate(log_wealth))))
