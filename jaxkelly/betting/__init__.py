"""Kelly bet sizing: closed forms, tables of scenarios, and the outcomes of repeated bets."""

# These modules import JAX, which takes longer than everything else that `jaxkelly bet` does.
__lazy_modules__ = ["jaxkelly.betting.robust", "jaxkelly.betting.scenarios", "jaxkelly.betting.simulation"]

from jaxkelly.betting.bayes import WorstCase, bayes_log_wealth, bayes_stake, bayes_worst_case, best_fixed_log_wealth
from jaxkelly.betting.exact import exact_outcomes
from jaxkelly.betting.game import Game
from jaxkelly.betting.independent import Scenarios, independent_bets
from jaxkelly.betting.kinds import Stakes
from jaxkelly.betting.odds import from_american, parse_odds, to_american, to_fractional
from jaxkelly.betting.outcomes import Band, Outcomes
from jaxkelly.betting.race import horse_race, implied_probabilities
from jaxkelly.betting.robust import robust_kelly, worst_case_kelly
from jaxkelly.betting.rules import Position, bayes_kelly, fixed_fraction, martingale, progression
from jaxkelly.betting.scenarios import risk_constrained_kelly, scenario_kelly
from jaxkelly.betting.simulation import sample_wealth, simulate
from jaxkelly.betting.single import growth_rate, kelly_fraction

__all__ = [
    "Band",
    "Game",
    "Outcomes",
    "Position",
    "Scenarios",
    "Stakes",
    "WorstCase",
    "bayes_kelly",
    "bayes_log_wealth",
    "bayes_stake",
    "bayes_worst_case",
    "best_fixed_log_wealth",
    "exact_outcomes",
    "fixed_fraction",
    "from_american",
    "growth_rate",
    "horse_race",
    "implied_probabilities",
    "independent_bets",
    "kelly_fraction",
    "martingale",
    "parse_odds",
    "progression",
    "risk_constrained_kelly",
    "robust_kelly",
    "sample_wealth",
    "scenario_kelly",
    "simulate",
    "to_american",
    "to_fractional",
    "worst_case_kelly",
]
