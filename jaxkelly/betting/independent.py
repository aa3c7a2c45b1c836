"""Independent bets that are settled at the same time, as a table of scenarios."""

from typing import Annotated, Any, NamedTuple

from jaxkelly.betting.formula import formula, namespace
from jaxkelly.betting.kinds import Kind, ScenarioProbabilities, ScenarioReturns
from jaxkelly.core.errors import InputError

MAX_INDEPENDENT = 20

type Chances = Annotated[Any, Kind(("bets",), at_least=0, at_most=1)]
type Amounts = Annotated[Any, Kind(("bets",), above=0)]


class Scenarios(NamedTuple):
    """The first two arguments of `scenario_kelly`, `risk_constrained_kelly` and `robust_kelly`."""

    returns: ScenarioReturns
    probabilities: ScenarioProbabilities


@formula
def independent_bets(p: Chances, odds: Amounts = 1.0, *, loss: Amounts = 1.0) -> Scenarios:
    """Every combination of wins and losses. The arguments are those of `kelly_fraction`, with one entry a bet."""
    xp, n_bets = namespace(p), p.shape[-1]
    if n_bets > MAX_INDEPENDENT:
        raise InputError(
            f"{n_bets} bets have 2^{n_bets} outcomes, and the limit is {MAX_INDEPENDENT} bets. "
            "Give a table of sampled scenarios instead."
        )
    bits = xp.arange(2**n_bets)[:, None] >> xp.arange(n_bets)[None]
    won = xp.broadcast_to(bits % 2 == 1, (*p.shape[:-1], *bits.shape))
    p, odds, loss = (values[..., None, :] for values in (p, odds, loss))
    return Scenarios(xp.where(won, odds, -loss), xp.prod(xp.where(won, p, 1 - p), axis=-1))
