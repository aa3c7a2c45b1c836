"""How features move expected returns, now and some rows ahead.

A feature is a unit-variance AR(1) series, so its later value is normal given today's. Each function of a
feature here takes that normal's mean and deviation, and gives the function's expectation.
"""

__lazy_modules__ = ["scipy.special"]

from collections.abc import Callable

import numpy as np
from jaxtyping import Float
from numpy.polynomial.hermite_e import hermegauss
from scipy.special import erf

type Column = Float[np.ndarray, " rows"]
type Signal = Callable[[Float[np.ndarray, "drivers rows"], float], tuple[Column, Column]]

N_DRIVERS = 3
"""The leading features that a market may depend on: two for returns, and one for volatility."""

_NODES, _MASSES = hermegauss(48)


def _sign(mean: Column, deviation: float) -> Column:
    return erf(mean / (np.sqrt(2) * deviation)) if deviation else np.sign(mean)


def _tanh(mean: Column, deviation: float) -> Column:
    return np.tanh(2 * (mean[:, None] + deviation * _NODES)) @ _MASSES / _MASSES.sum()


SIGNALS: dict[str, Signal] = {
    "none": lambda x, _: (np.zeros_like(x[0]), np.zeros_like(x[0])),
    "linear": lambda x, _: (x[0], x[1]),
    "threshold": lambda x, spread: (_sign(x[0] - 0.5, spread), _sign(x[1] + 0.5, spread)),
    "interaction": lambda x, spread: (2 * _sign(x[0], spread) * _sign(x[1], spread), np.zeros_like(x[0])),
    "mixed": lambda x, spread: (_tanh(x[0], spread), _sign(x[1], spread)),
}
"""By name, the two series that tilt expected returns along the two `patterns`."""


def patterns(n_assets: int) -> Float[np.ndarray, "2 assets"]:
    """The first half of the assets against the second, and the odd quarters against the even ones."""
    position = np.arange(n_assets)
    return (-1.0) ** np.stack([2 * position // n_assets, 4 * position // n_assets])


def variance_factor(mean: Column, deviation: float, swing: float) -> Column:
    """exp(2 swing x), scaled to a long-run mean of one."""
    return np.exp(2 * swing * mean + 2 * swing**2 * (deviation**2 - 1))
