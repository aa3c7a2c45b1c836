"""Kelly when the probabilities are uncertain: the best worst case over a set of them (Sun and Boyd 2018)."""

from typing import Annotated, Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxkelly.betting.formula import formula
from jaxkelly.betting.kinds import Kind, NonNegative, Positive, ScenarioProbabilities, ScenarioReturns, Stakes
from jaxkelly.betting.solver import Scalar, follow, tighten
from jaxkelly.betting.table import Table, batched, certainty_equivalent
from jaxkelly.core.simplex import Vector

type Distributions = Annotated[Any, Kind(("distributions", "scenarios"), at_least=0, sums_to_one=True)]


@formula
def robust_kelly(
    returns: ScenarioReturns,
    probabilities: ScenarioProbabilities = None,
    *,
    radius: NonNegative,
    budget: Positive = 1.0,
) -> Stakes:
    """The best worst growth over every distribution q with KL(q || probabilities) <= radius.

    `.growth` is that worst case. Radius 0 is plain Kelly. The other arguments are those of `scenario_kelly`.
    """
    return _best_in_ball(returns, probabilities, radius, budget)


@batched
def _best_in_ball(
    returns: Float[Array, "scenarios bets"], probabilities: Vector, radius: Scalar, budget: Scalar
) -> Stakes:
    # By duality the worst case is the largest certainty equivalent less radius / aversion.
    table = Table.of(returns, probabilities > 0, budget)

    def aversion(dial: Scalar) -> Scalar:
        return dial / (1 - dial + jnp.finfo(dial.dtype).eps ** 0.5)

    def value(point: Vector, aversion: Scalar) -> Scalar:
        return certainty_equivalent(table.log_wealth(point), probabilities, aversion)

    def unused_radius(point: Vector, dial: Scalar) -> Scalar:
        return radius + aversion(dial) ** 2 * jax.grad(value, argnums=1)(point, aversion(dial))

    objective = table.guarded(lambda point, dial: -value(point, aversion(dial)))
    point, dial = tighten(objective, unused_radius, table.all_cash)
    return table.stakes_if_growing(
        point, value(point, aversion(dial)) - radius / jnp.where(dial > 0, aversion(dial), 1)
    )


@formula
def worst_case_kelly(returns: ScenarioReturns, distributions: Distributions, *, budget: Positive = 1.0) -> Stakes:
    """The best worst growth over the rows of `distributions` and all their mixtures.

    `.growth` is that worst case. For a chance known to lie in an interval, give the interval's two ends.
    """
    return _best_in_hull(returns, distributions, budget)


@batched
def _best_in_hull(
    returns: Float[Array, "scenarios bets"], distributions: Float[Array, "distributions scenarios"], budget: Scalar
) -> Stakes:
    table = Table.of(returns, jnp.any(distributions > 0, axis=0), budget)
    evenly = jnp.full_like(distributions[:, 0], 1 / len(distributions))

    def growths(point: Vector) -> Vector:
        return distributions @ table.log_wealth(point)

    # A minimum has kinks, on which Newton steps stall. This soft one sharpens until rounding would show.
    sharpness = jnp.geomspace(1, jnp.finfo(returns.dtype).eps ** (-2 / 3), 16, dtype=returns.dtype)
    objective = table.guarded(lambda point, dial: -certainty_equivalent(growths(point), evenly, dial))
    point = follow(objective, table.all_cash, sharpness)
    return table.stakes_if_growing(point, jnp.min(growths(point)))
