"""`jaxkelly bet`. The closed forms and exact outcomes load neither JAX nor pandas, and so start at once."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer
from typer import Argument, Option

from jaxkelly import betting
from jaxkelly.cli.bet_inputs import net_odds, read_bets, read_chance, read_scenarios
from jaxkelly.core.errors import InputError
from jaxkelly.report.bet_results import bayes_report, odds_forms, outcomes_report, single_report, stakes_report
from jaxkelly.report.bets import BetReport

bet = typer.Typer(help="Size bets. Odds are decimal (2.5), fractional (3/2) or American (+150).", no_args_is_help=True)

RULES: dict[str, Callable[..., Any]] = {
    "fraction": betting.fixed_fraction,
    "bayes": betting.bayes_kelly,
    "progression": betting.progression,
    "martingale": betting.martingale,
}

Json = Annotated[bool, Option("--json", help="Print the results as JSON.")]
Plot = Annotated[Path | None, Option(help="Draw the result in this .png, .pdf or .svg file.")]
Chance = Annotated[str, Argument(help="The chance of a win, as 0.25, 25% or 1/4.")]
Count = Annotated[int, Argument(min=0, max=10**9, help="So far.")]
Odds = Annotated[str | None, Option(help="A quote: 2.5 (decimal, stake included), 3/2 or +150. [default: evens]")]
Win = Annotated[float | None, Option(help="Instead of --odds: net odds, the profit on a unit stake that wins.")]
Loss = Annotated[float, Option(help="What a unit stake loses.")]
Bets = Annotated[list[str], Argument(help="Each as CHANCE@ODDS or NAME=CHANCE@ODDS, such as Ajax=0.5@3/2.")]
Gamma = Annotated[float | None, Option(help="Relative risk aversion. [default: 1, which is Kelly]")]
Floor = Annotated[float | None, Option(help="Limit the risk of ever falling below this share of starting wealth.")]
FloorChance = Annotated[float | None, Option(help="The limit on that risk. [default: 0.1]")]
Radius = Annotated[float | None, Option(help="Bet for the worst probabilities within this KL divergence.")]
Budget = Annotated[float, Option(help="The most that the stakes may sum to; above 1 borrows.")]


@bet.command()
def single(
    chance: Chance,
    odds: Odds = None,
    win: Win = None,
    loss: Loss = 1.0,
    fraction: Annotated[float, Option(help="Scales the stake; 0.5 is half Kelly.")] = 1.0,
    gamma: Annotated[float, Option(help="Relative risk aversion; 1 is Kelly.")] = 1.0,
    as_json: Json = False,
    plot: Plot = None,
) -> None:
    """One bet that is won or lost."""
    p, net = read_chance(chance), net_odds(odds, win)
    stake = betting.kelly_fraction(p, net, loss=loss, fraction=fraction, gamma=gamma)
    single_report(stake, p, net, loss).show(as_json, plot)


@bet.command()
def race(
    bets: Bets,
    cash: Annotated[bool, Option(help="Whether wealth may be kept back.")] = True,
    as_json: Json = False,
    plot: Plot = None,
) -> None:
    """Outcomes of which exactly one happens. List them all."""
    names, chances, decimal = read_bets(bets)
    best = betting.horse_race(chances, decimal, cash=cash)
    stakes_report("Horse race", names, chances * decimal - 1, best).show(as_json, plot)


@bet.command()
def simultaneous(
    bets: Bets,
    gamma: Gamma = None,
    floor: Floor = None,
    chance: FloorChance = None,
    radius: Radius = None,
    budget: Budget = 1.0,
    as_json: Json = False,
    plot: Plot = None,
) -> None:
    """Independent bets that are placed together."""
    names, chances, decimal = read_bets(bets)
    table = betting.independent_bets(chances, decimal - 1)
    _solve(names, table, budget, gamma=gamma, floor=floor, chance=chance, radius=radius).show(as_json, plot)


@bet.command()
def scenarios(
    file: Annotated[
        Path, Argument(help="CSV: a row per scenario, a column of returns per bet, and any `probability`.")
    ],
    gamma: Gamma = None,
    floor: Floor = None,
    chance: FloorChance = None,
    radius: Radius = None,
    budget: Budget = 1.0,
    decimal: Annotated[str | None, Option(metavar=".|,", help="Settles numbers such as 1,234.")] = None,
    as_json: Json = False,
    plot: Plot = None,
) -> None:
    """Any bets, from a table of their joint returns."""
    names, table = read_scenarios(file, decimal)
    _solve(names, table, budget, gamma=gamma, floor=floor, chance=chance, radius=radius).show(as_json, plot)


def _solve(names: list[str], table: betting.Scenarios, budget: float, **options: float | None) -> BetReport:
    solver: Callable[..., betting.Stakes]
    if options["radius"] is not None:
        title, solver = "Robust Kelly", betting.robust_kelly
    elif options["floor"] is not None:
        title, solver = "Risk-constrained Kelly", betting.risk_constrained_kelly
    else:
        title, solver = "Kelly", betting.scenario_kelly
    best = solver(*table, budget=budget, **_settings(solver, title, options))
    return stakes_report(title, names, table.probabilities @ table.returns, best, options["radius"] is not None)


def _settings(function: Callable[..., Any], what: str, options: dict[str, float | None]) -> dict[str, float]:
    """The options that were given. One that `function` would ignore, or needs and lacks, is refused."""
    parameters = inspect.signature(function).parameters
    for name, value in options.items():
        flag = "--" + name.replace("_", "-")
        if value is not None and name not in parameters:
            raise InputError(f"{flag} does not apply to {what}. See --help for the options that go together.")
        if value is None and name in parameters and parameters[name].default is inspect.Parameter.empty:
            raise InputError(f"{what} needs {flag}.")
    return {name: value for name, value in options.items() if value is not None}


@bet.command()
def bayes(
    wins: Count,
    losses: Count,
    prior_wins: Annotated[float, Option(help="The Beta prior's A. The defaults give the KT bettor.")] = 0.5,
    prior_losses: Annotated[float, Option(help="The Beta prior's B.")] = 0.5,
    as_json: Json = False,
    plot: Plot = None,
) -> None:
    """Even-money bets whose chance is learned from the record."""
    bayes_report(wins, losses, (prior_wins, prior_losses)).show(as_json, plot)


@bet.command()
def repeat(
    chance: Chance,
    n_bets: Annotated[int, Option(help="The most bets played.")] = 100,
    odds: Odds = None,
    win: Win = None,
    loss: Loss = 1.0,
    wealth: Annotated[float, Option(help="At the start.")] = 1.0,
    rule: Annotated[str, Option(help=f"One of {', '.join(RULES)}.")] = "fraction",
    fraction: Annotated[float | None, Option(help="fraction: the share of wealth staked. [default: Kelly's]")] = None,
    notional: Annotated[float | None, Option(help="fraction, bayes: capital that is counted but not held.")] = None,
    prior_wins: Annotated[float | None, Option(help="bayes: the Beta prior's A. [default: 0.5]")] = None,
    prior_losses: Annotated[float | None, Option(help="bayes: the Beta prior's B. [default: 0.5]")] = None,
    first: Annotated[float | None, Option(help="progression, martingale: the first stake, in money.")] = None,
    after_win: Annotated[float | None, Option(help="progression: multiplies the stake after a win.")] = None,
    after_loss: Annotated[float | None, Option(help="progression, martingale: multiplies it after a loss.")] = None,
    ruin: Annotated[float, Option(help="Play stops, ruined, at or below this wealth.")] = 0.0,
    target: Annotated[float | None, Option(help="Play stops at or above this wealth.")] = None,
    when_short: Annotated[str, Option(help="At a stake that cannot be paid: stop, borrow or cut.")] = "stop",
    cap: Annotated[float | None, Option(help="Also give the mean if no more than this is paid out.")] = None,
    n_paths: Annotated[int | None, Option(help="Simulate this many games. [default: exact, where that exists]")] = None,
    seed: Annotated[int, Option(help="Draws the simulated games.")] = 0,
    as_json: Json = False,
    plot: Plot = None,
) -> None:
    """The distribution of final wealth when a bet is repeated under a staking rule."""
    game = betting.Game(read_chance(chance), n_bets, net_odds(odds, win), loss, wealth, ruin, target, when_short)
    if rule not in RULES:
        raise InputError(f"--rule must be one of {', '.join(RULES)}, not {rule!r}.")
    if rule == "fraction" and fraction is None:
        fraction = betting.kelly_fraction(game.p, game.odds, loss=loss)
    options = {"fraction": fraction, "notional": notional, "prior_wins": prior_wins, "prior_losses": prior_losses}
    options |= {"first": first, "after_win": after_win, "after_loss": after_loss}
    settings = _settings(RULES[rule], f"--rule {rule}", options)
    staking = RULES[rule](**settings)
    if n_paths is None and (rule == "martingale" or when_short == "cut"):
        n_paths = 10_000
    outcomes = (
        betting.exact_outcomes(game, staking)
        if n_paths is None
        else betting.simulate(game, staking, n_paths, seed=seed)
    )
    outcomes_report(outcomes, {"rule": rule, **settings}, cap, n_paths).show(as_json, plot)


@bet.command(context_settings={"ignore_unknown_options": True})  # -200 is a quote
def odds(quotes: Annotated[list[str], Argument(help="Such as 2.5, 3/2 or -200.")], as_json: Json = False) -> None:
    """Odds in every notation."""
    decimal = [betting.parse_odds(quote) for quote in quotes]
    rows = [{"quote": quote, **odds_forms(price)} for quote, price in zip(quotes, decimal, strict=True)]
    note = "The book is the sum of the break-even chances. Over all outcomes of an event, 1 is fair."
    BetReport("Odds", {"book": np.sum(1 / np.array(decimal))}, {"quotes": rows}, note).show(as_json)
