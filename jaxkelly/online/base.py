"""What every online rule provides, and the scan that runs one."""

import abc
from typing import Any

import chex
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float, PyTree

from jaxkelly.core.mask import restrict
from jaxkelly.core.programs import jit_current_code
from jaxkelly.core.settings import Settings, check_instance

type Row = Float[Array, " assets"]
type Tradable = Bool[Array, " assets"]
type Returns = Float[Array, "rows assets"]
type Played = tuple[Float[Array, "rows+1 assets"], PyTree]
type Relatives = Float[np.ndarray, "rows assets"]
type Bound = Float[np.ndarray, " rows"] | None


class OnlineRule(Settings):
    """A portfolio rule as a state machine. Write `init`, `weights` and `update`; the rest is optional.

    `weights` and `update` are apart, so a rule never sees the return that it is scored on.
    """

    @abc.abstractmethod
    def init(self, n_assets: int) -> PyTree:
        """The state before any return is known."""

    @abc.abstractmethod
    def weights(self, state: PyTree) -> Row:
        """The portfolio to hold next."""

    @abc.abstractmethod
    def update(self, state: PyTree, returns: Row) -> PyTree:
        """The state after one more row of simple returns."""

    def admit(self, state: PyTree, tradable: Tradable) -> PyTree:
        """The state once it is known which assets can be held next. At least one can."""
        return state

    def regret_bound(self, relatives: Relatives) -> Bound:
        """After each row of 1 + returns, a proven limit on the regret against the best constant portfolio.

        It is None, or NaN on a row, where no theorem covers these settings and this market.
        """
        return None

    def _play(self, state: PyTree, returns: Returns) -> Played:
        """`play` when every asset is always tradable."""
        state, weights = lax.scan(lambda state, row: (self.update(state, row), self.weights(state)), state, returns)
        return jnp.concatenate([weights, self.weights(state)[None]]), state


@jit_current_code
def play(
    rule: OnlineRule, state: PyTree, returns: Returns, tradable: Bool[Array, "rows+1 assets"] | None = None
) -> Played:
    """The weights before each row and after the last one, and the state to go on from.

    Row t of `tradable` says what may be held through row t of the returns.
    """
    chex.assert_rank(returns, 2)
    if tradable is None:
        return rule._play(state, returns)
    chex.assert_shape(tradable, (len(returns) + 1, returns.shape[1]))
    tradable = tradable | ~jnp.any(tradable, axis=1, keepdims=True)

    def step(state: PyTree, row: tuple[Row, Tradable]) -> tuple[PyTree, Row]:
        earned, mask = row
        state = rule.admit(state, mask)
        held = restrict(rule.weights(state), mask)
        return rule.update(state, as_if_asleep(earned, held, mask)), held

    state, weights = lax.scan(step, state, (returns, tradable[:-1]))
    last = restrict(rule.weights(rule.admit(state, tradable[-1])), tradable[-1])
    return jnp.concatenate([weights, last[None]]), state


def as_if_asleep(returns: Row, held: Row, tradable: Tradable) -> Row:
    """Credit each untradable asset with the portfolio's own return, so that it neither gains nor loses favour."""
    return jnp.where(tradable, returns, held @ jnp.where(tradable, returns, 0))


def log_gradient(weights: Row, returns: Row) -> Row:
    """The gradient of log growth in the weights; all ones, which moves nothing, once they are ruined."""
    growth = weights @ (1 + returns)
    return jnp.where(growth > 0, (1 + returns) / jnp.where(growth > 0, growth, 1), 1)


def on_device(*parts: Any) -> Any:
    """The parts of a first state, made with NumPy because `jax.numpy` would compile a program for each."""
    return jax.device_put(parts)


def check_rule(name: str, rule: Any) -> None:
    """Refuse anything but an `OnlineRule`."""
    check_instance(name, rule, kind=OnlineRule)
