"""The axes of an ablation, and its points."""

import dataclasses
import math
from collections.abc import Hashable, Iterator, Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from jaxkelly.core.errors import InputError
from jaxkelly.core.settings import Settings, describe
from jaxkelly.data.tables import listed
from jaxkelly.selection.space import with_settings

MAX_POINTS = 10_000
STRATEGY, FEATURES, SEED = "strategy", "features", "seed"
SCHEDULE_AXES = ("horizon", "refit_every", "window")
_UNPAIRED = ("start", "every", "delay", "settle_after")

type Axes = dict[str, dict[Hashable, Any]]
"""For each axis, its values by their labels."""

type Point = dict[str, Hashable]
"""A label on each axis."""


def read_axes(strategies: Mapping[str, Any], grid: Any) -> Axes:
    """Check a grid. Several strategies are its first axis."""
    if not isinstance(grid, Mapping) or not all(isinstance(name, str) for name in grid):
        raise InputError('grid must give the values of each axis by its name, such as {"gamma": [1, 3, 10]}.')
    for name, values in grid.items():
        if name in _UNPAIRED:
            raise InputError(f"grid: {name} cannot vary, since points are compared on the same trades.")
        if name == STRATEGY:
            raise InputError("grid: to compare strategies, give several as the strategies. They become an axis.")
        is_list = isinstance(values, Sequence | Mapping) or getattr(values, "ndim", 0) == 1
        if isinstance(values, str) or not is_list or not len(values):
            raise InputError(f"grid: {name} must be a list of one or more values, or a table of named values.")
    given = ({STRATEGY: strategies} if len(strategies) > 1 or not grid else {}) | dict(grid)
    n_points = math.prod(map(len, given.values()))
    if n_points > MAX_POINTS:
        sizes = " x ".join(f"{len(values):,} {name}" for name, values in given.items())
        raise InputError(f"grid: {sizes} is past the limit of {MAX_POINTS:,} points. Vary fewer things at a time.")
    return {name: _labelled(name, values) for name, values in given.items()}


def _labelled(name: str, values: Any) -> dict[Hashable, Any]:
    if isinstance(values, Mapping):
        return dict(values)
    labelled = {}
    for value in values:
        if isinstance(value, pd.DataFrame | pd.Series) or getattr(value, "ndim", 0) > 1:
            raise InputError(f'grid: {name} holds tables, so name them: {{"few": table, "all": other}}.')
        if (label := _label(value)) in labelled:
            raise InputError(f"grid: {name} has {label!r} twice.")
        labelled[label] = value
    return labelled


def _label(value: Any) -> Hashable:
    if isinstance(value, Settings):
        fields = [(field, _label(getattr(value, field.name))) for field in dataclasses.fields(value)]
        shown = [f"{f.name}={label}" for f, label in fields if len(fields) == 1 or label != _label(f.default)]
        return type(value).__name__ + (f"({', '.join(shown)})" if shown else "")
    value = value.tolist() if isinstance(value, np.ndarray) else value
    plain = describe(tuple(value.items()) if isinstance(value, Mapping) else value)
    return plain if isinstance(plain, str | int | float) else str(plain)


def points(axes: Mapping[str, Any]) -> Iterator[Point]:
    """Every combination, with the last axis changing fastest."""
    return (dict(zip(axes, labels, strict=True)) for labels in product(*axes.values()))


def point_name(point: Point) -> str:
    """Such as 'mlp, gamma=3, seed=0'."""
    return ", ".join(short(label) if axis == STRATEGY else f"{axis}={short(label)}" for axis, label in point.items())


def short(label: Hashable) -> str:
    """A label as text."""
    return f"{label:.6g}" if isinstance(label, float) else str(label)


def strategy_at(strategy: Any, values: Mapping[str, Any]) -> Any:
    """The strategy with a point's settings."""
    others = (STRATEGY, FEATURES, SEED, *SCHEDULE_AXES)
    return with_settings(strategy, {name: value for name, value in values.items() if name not in others})


def position_of(axes: Mapping[str, Sequence[Hashable]], point: Any) -> dict[str, int]:
    """Where a point lies on each axis. On one that it leaves out, it is the first value."""
    if not isinstance(point, Mapping):
        raise InputError(f'reference must be "equal-weight", or a value for some of the axes, not {point!r}.')
    check_axes("reference", axes, list(point))
    position = dict.fromkeys(axes, 0)
    for axis, value in point.items():
        labels = list(axes[axis])
        matches = [n for n, label in enumerate(labels) if _is_same(label, _label(value))]
        if not matches:
            raise InputError(f"reference: {axis} has no value {value!r}. It has {listed(labels)}.")
        position[axis] = matches[0] if _label(value) not in labels else labels.index(_label(value))
    return position


def _is_same(label: Hashable, wanted: Hashable) -> bool:
    """A computed axis may hold 0.30000000000000004 where its user reads 0.3."""
    if isinstance(label, float) and isinstance(wanted, int | float):
        return bool(np.isclose(label, wanted, rtol=1e-9, atol=0))
    return label == wanted


def check_axes(what: str, axes: Mapping[str, Any], names: Sequence[Any]) -> None:
    """Refuse a name that is not an axis."""
    for name in names:
        if not isinstance(name, str) or name not in axes:
            raise InputError(f"{what}: there is no axis {name!r}. The grid has {listed(list(axes))}.")
