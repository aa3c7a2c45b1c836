"""Every point of a grid through one walk-forward."""

import warnings
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from jaxkelly.ablation.grid import (
    FEATURES,
    SEED,
    STRATEGY,
    read_axes,
)
from jaxkelly.ablation.plan import Strategy, feature_tables, plan
from jaxkelly.ablation.result import Ablation, Contrast, Pool, Reference, Scores
from jaxkelly.backtest.accounts import check_cost, partial_moves
from jaxkelly.backtest.checkpoints import Checkpoints
from jaxkelly.backtest.decisions import Decisions
from jaxkelly.backtest.refits import follow
from jaxkelly.backtest.strategies import rule_targets
from jaxkelly.backtest.study import Study
from jaxkelly.backtest.targets import Targets
from jaxkelly.backtest.walk_forward import walk_forward
from jaxkelly.core.errors import FitWarning, InputError
from jaxkelly.core.settings import check_real, describe
from jaxkelly.data.market import as_prices
from jaxkelly.data.tables import Table, is_labelled, listed
from jaxkelly.features.sets import FeatureSet
from jaxkelly.storage.atomic import File
from jaxkelly.storage.fingerprint import fingerprint


def ablate(
    strategies: Strategy | Mapping[str, Strategy],
    prices: Table,
    grid: Mapping[str, Any],
    features: FeatureSet | Table | Mapping[str, Table] = None,
    *,
    context: Table | None = None,
    reference: Reference = None,
    pool: Pool = None,
    cost_bps: float | Sequence[float] = (0, 10),
    level: float = 0.95,
    resume: File | Checkpoints | None = None,
    progress: bool | None = None,
    **schedule: Any,
) -> Ablation:
    """Run every combination of a grid on the same decisions, and compare each with a reference.

    Picking the winner is tuning on the evaluation segment. To choose settings, use `search`.

    Args:
        strategies: A learner or an online rule, or several by name, which become the axis "strategy".
        prices: Dates x assets.
        grid: For each axis, a list of values or a dict of named ones. An axis is a setting at any depth
            ("gamma", "loss"), "seed", "horizon", "refit_every", "window", or "features", whose values are
            tables or what `features.build` takes.
        features: As for `walk_forward`, or what `features.build` takes. A features axis can pick columns from a table.
        context: Untraded series, for the features that are built here.
        reference: The point that the others are compared with, by default each axis's first value.
            Name the axes that differ, as in {"gamma": 3}, or give "equal-weight".
        pool: The axes to average over in the pooled rows. By default "seed", if the grid has it.
        cost_bps: The costs at which to score every point.
        level: The coverage of the intervals.
        resume: A folder that keeps each finished refit, as for `walk_forward`.
        progress: Whether to draw a progress bar on stderr. By default it is drawn in a terminal.
        schedule: The other keywords of `walk_forward`, such as `start` and `refit_every`.
    """
    named = _named(strategies)
    axes = read_axes(named, grid)
    labels = {axis: list(values) for axis, values in axes.items()}
    Contrast.on(labels, reference, pool)
    costs = _costs(cost_bps)
    check_real("level", level, above=0, at_most=1)

    baseline = _equal_weight(prices, schedule)
    if len(baseline.schedule.trades) < 2:
        raise InputError("Too little history: an interval needs at least two decisions. Choose an earlier start.")
    tables = feature_tables(named, axes, baseline.prices, features, context, is_labelled(prices))
    courses, rules = plan(named, axes, tables, baseline)

    unsplit: dict[str, int] = {}

    def targets() -> Iterator[tuple[int, Targets]]:
        for number, (name, rule) in rules.items():
            yield number, rule_targets(name, rule, baseline.prices, baseline.schedule)
        for course, learned in follow(list(courses), baseline.prices, resume, progress):
            if not all(learned.has_split):
                unsplit[course.name] = sum(not split for split in learned.has_split)
            values = baseline.prices.to_numpy()
            yield courses[course], partial_moves(learned.targets, course.learner.moves, values, course.schedule)

    equal_weight, shape = _score(baseline, costs), tuple(map(len, axes.values()))
    scores = Scores(*(np.empty(shape + part.shape) for part in equal_weight))
    for number, weights in targets():
        for whole, part in zip(scores, _score(_study_of(weights, baseline), costs), strict=True):
            whole[np.unravel_index(number, shape)] = part

    if unsplit:
        warnings.warn(
            f"No tree split in {sum(unsplit.values()):,} fits, so their weights ignore the features. "
            f"They belong to {listed(list(unsplit), 3)}.",
            FitWarning,
            stacklevel=2,
        )
    settings = baseline.settings | {
        "strategies": {name: describe(strategy) for name, strategy in named.items()},
        "grid": {axis: _described(axis, values, tables) for axis, values in axes.items() if axis != STRATEGY},
        "costs_bps": costs,
        "level": level,
    }
    dates, metrics = baseline.prices.index[baseline.schedule.trades], list(baseline.summary())
    return Ablation(labels, costs, reference, pool, level, settings, dates, metrics, scores, equal_weight)


def _named(strategies: Any) -> dict[str, Strategy]:
    named = dict(strategies) if isinstance(strategies, Mapping) else {type(strategies).__name__: strategies}
    if not named or not all(isinstance(strategy, Strategy) for strategy in named.values()):
        raise InputError("strategies must be a learner or an online rule, such as jk.KellyBoost(), or a dict of them.")
    return named


def _costs(cost_bps: Any) -> list[float]:
    costs = list(cost_bps) if isinstance(cost_bps, list | tuple | np.ndarray) else [cost_bps]
    if not 0 < len(costs) <= 32:
        raise InputError(f"cost_bps must hold 1 to 32 costs, not {len(costs)}.")
    for cost in costs:
        check_cost(cost)
    return sorted(set(map(float, costs)))


def _equal_weight(prices: Table, schedule: Mapping[str, Any]) -> Study:
    """1/N. Running it checks the prices and the schedule, and fills in their defaults for every point."""
    frame = as_prices(prices)
    held = (frame > 0).to_numpy() | ~(frame > 0).to_numpy().any(axis=1, keepdims=True)
    return walk_forward({"1/N": held / held.sum(axis=1, keepdims=True)}, frame, **schedule)


def _study_of(targets: Targets, like: Study) -> Study:
    seed = like.settings[SEED]
    return Study(
        Decisions(like.prices, like.schedule, {}, {"it": targets}, {}, like.cash, like.periods_per_year, seed, True)
    )


def _score(study: Study, costs: Sequence[float]) -> Scores:
    growth = [study.log_growth(cost).to_numpy()[:, 0] for cost in costs]
    return Scores(np.array(growth), np.array([study.summary(cost).to_numpy()[0] for cost in costs]))


def _described(axis: str, values: Mapping[Hashable, Any], tables: Mapping[Any, pd.DataFrame]) -> list[dict[str, Any]]:
    return [
        {"label": describe(label), "value": fingerprint(tables[label]) if axis == FEATURES else describe(value)}
        for label, value in values.items()
    ]
