"""Kelly on any table of scenarios, with or without a limit on the risk of a fall."""

from typing import Annotated, Any

import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxkelly.betting.formula import formula
from jaxkelly.betting.kinds import Kind, Positive, ScenarioProbabilities, ScenarioReturns, Stakes
from jaxkelly.betting.solver import Scalar, follow, tighten
from jaxkelly.betting.table import Table, batched, certainty_equivalent
from jaxkelly.core.simplex import Vector

type Floor = Annotated[Any, Kind(above=0, below=1)]
type Chance = Annotated[Any, Kind(above=0, at_most=1)]


@formula
def scenario_kelly(
    returns: ScenarioReturns,
    probabilities: ScenarioProbabilities = None,
    *,
    gamma: Positive = 1.0,
    budget: Positive = 1.0,
) -> Stakes:
    """The stakes that maximise expected log wealth, or CRRA utility. What is not staked stays in cash.

    Args:
        returns: Scenarios by bets: the profit on a unit stake, so -1 where it is lost.
        probabilities: Of the scenarios; equal by default.
        gamma: Relative risk aversion.
        budget: The most that the stakes may sum to. Above 1, cash may be borrowed at no interest.
    """
    return _best_utility(returns, probabilities, gamma, budget)


@batched
def _best_utility(
    returns: Float[Array, "scenarios bets"], probabilities: Vector, gamma: Scalar, budget: Scalar
) -> Stakes:
    table = Table.of(returns, probabilities > 0, budget)

    def objective(point: Vector, aversion: Scalar) -> Scalar:
        return -certainty_equivalent(table.log_wealth(point), probabilities, aversion)

    point = follow(table.guarded(objective), table.all_cash, gamma[None] - 1)
    return table.stakes(point, probabilities @ table.log_wealth(point))


@formula
def risk_constrained_kelly(
    returns: ScenarioReturns,
    probabilities: ScenarioProbabilities = None,
    *,
    floor: Floor = 0.7,
    chance: Chance = 0.1,
    budget: Positive = 1.0,
) -> Stakes:
    """Kelly under the bound of Busseti, Ryu and Boyd (2016): E wealth^-lambda <= 1, lambda = ln chance / ln floor.

    Over any number of independent rounds, wealth then falls below `floor` times its starting value with a
    probability under `chance`. A chance of 1 is plain Kelly. The other arguments are those of `scenario_kelly`.
    """
    return _best_within_risk(returns, probabilities, floor, chance, budget)


@batched
def _best_within_risk(
    returns: Float[Array, "scenarios bets"], probabilities: Vector, floor: Scalar, chance: Scalar, budget: Scalar
) -> Stakes:
    table = Table.of(returns, probabilities > 0, budget)

    def growth(point: Vector) -> Scalar:
        return probabilities @ table.log_wealth(point)

    def risk(point: Vector) -> Scalar:
        return -certainty_equivalent(table.log_wealth(point), probabilities, jnp.log(chance) / jnp.log(floor))

    def lagrangian(point: Vector, dial: Scalar) -> Scalar:
        return dial * risk(point) - (1 - dial) * growth(point)

    point, _ = tighten(table.guarded(lagrangian), lambda point, _: risk(point), table.all_cash)
    return table.stakes(point, growth(point))
