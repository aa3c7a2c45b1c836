"""The settings that a search may vary, and a learner with some of them changed."""

import dataclasses
import numbers
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from jaxkelly.core.errors import InputError, within
from jaxkelly.core.settings import Settings
from jaxkelly.learners import MLP, Fractional, Guarded, TwoStage
from jaxkelly.learners.forecaster import Forecaster
from jaxkelly.learners.linear import SparseLinear
from jaxkelly.learners.retargeted import Robust
from jaxkelly.learners.trees.settings import TreeSettings
from jaxkelly.losses import CRRA, LogGrowth, Regularised

type Space = Mapping[str, tuple[float, float] | list[Any]]
"""For each setting, a tuple (low, high) or a list of choices."""


# Only max_depth changes a program's shape, so these cost at most three compilations.
_USUAL: dict[type, Space] = {
    CRRA: {"gamma": (1, 10)},
    TreeSettings: {"learning_rate": (0.01, 0.3), "reg_lambda": (0.1, 1000), "max_depth": [1, 2, 3]},
    TwoStage: {"risk_aversion": (1, 10)},
    MLP: {"learning_rate": (1e-4, 1e-2), "weight_decay": (1e-3, 10)},
    SparseLinear: {"sparsity": (0.1, 2)},
    Regularised: {"pull": (1e-4, 0.1)},
    Robust: {"radius": (1e-4, 0.1)},
    Fractional: {"fraction": (0, 1)},
    Guarded: {"risk_aversion": (1, 10)},
    Forecaster: {"network.learning_rate": (1e-3, 0.1), "network.weight_decay": (1e-3, 10)},
}


class Range(NamedTuple):
    """An interval of a setting. One that spans a factor of ten or more is sampled on a log scale."""

    low: float
    high: float
    is_whole: bool

    @property
    def is_log(self) -> bool:
        """Whether to sample on a log scale."""
        return 0 < 10 * self.low <= self.high


type Dimensions = dict[str, Range | list[Any]]


def default_space(learner: Settings) -> Space:
    """What `search` varies unless told otherwise. It reaches into wrappers such as `Committee`."""
    paths = _values(learner)
    space: dict[str, Any] = {}
    for prefix, part in _parts(learner):
        for name, values in _usual(part).items():
            space.setdefault(prefix + name, values)  # An outer part has the last word on those within it.
    return {_shortest(path, paths): values for path, values in space.items() if values is not None}


def _usual(part: Settings) -> dict[str, Any]:
    """The part's settings to vary. None marks one that it does not use."""
    space: dict[str, Any] = {name: of for kind in _USUAL if isinstance(part, kind) for name, of in _USUAL[kind].items()}
    if isinstance(part, Forecaster) and part.train_on == "squared_error":
        space |= {"risk_aversion": (1, 10)} | dict.fromkeys(_values(part.network.loss, "network.loss."))
    return space


def with_settings[S: Settings](settings: S, changes: Mapping[str, Any]) -> S:
    """A copy with other values. A name is a setting at any depth ("gamma"), or a path ("learner.loss.gamma").

    `LogGrowth()` counts as `CRRA(gamma=1)`, so it has a gamma too. Whole parts, such as a loss, go in before the
    settings within them.
    """
    changed: dict[str, str] = {}
    for name in sorted(changes, key=lambda name: not isinstance(changes[name], Settings)):
        path = locate(settings, name)
        for earlier, other in changed.items():
            if f"{earlier}.".startswith(f"{path}."):
                raise InputError(f"the setting {name} would undo the setting {other}.")
        changed[path], settings = name, _replaced(settings, path.split("."), changes[name])
    return settings


def current(settings: Settings, name: str) -> Any:
    """The value of a setting."""
    return _values(settings)[locate(settings, name)]


def locate(settings: Settings, name: str) -> str:
    """The full path of a setting."""
    paths = _values(settings)
    found = [name] if name in paths else [path for path in paths if path.endswith(f".{name}")]
    if len(found) > 1:
        raise InputError(f"{name!r} could be {' or '.join(found)}. Write one of those.")
    if not found:
        names = ", ".join(_shortest(path, paths) for path in paths)
        raise InputError(f"{type(settings).__name__} has no setting {name!r}. It has: {names or 'none'}.")
    return found[0]


def dimensions(learner: Settings, space: Space) -> Dimensions:
    """Check a space against its learner, so that no trial fails on a value that is out of range."""
    if not isinstance(space, Mapping):
        raise InputError('space must be a dict, such as {"gamma": (1, 10), "max_depth": [2, 3]}.')
    checked: Dimensions = {}
    for name, values in space.items():
        value = current(learner, name)
        if locate(learner, name) in (locate(learner, other) for other in checked):
            raise InputError(f"space: {name} is there twice, under two names.")
        if _is_unscored(learner, name):
            raise InputError(
                f"space: {name} cannot be searched, since it does not change a trial's score. "
                "jaxkelly ablate compares its values in a walk-forward."
            )
        values = values.tolist() if isinstance(values, np.ndarray) else values
        if isinstance(values, list | range) and values:
            checked[name] = list(values)
        elif _is_interval(values):
            checked[name] = Range(
                values[0], values[1], all(isinstance(v, numbers.Integral | None) for v in (value, *values))
            )
        else:
            raise InputError(f"space: {name} must be a tuple (low, high) or a list of choices, not {values!r}.")
        for option in values:
            with_settings(learner, {name: option})
    _check_parts(learner, checked)
    return checked


def _check_parts(learner: Settings, space: Dimensions) -> None:
    """Each choice of a whole part, such as a loss, must have the settings that vary within it."""
    some = {name: of[0] for name, of in space.items()}
    for name, of in space.items():
        for part in (option for option in of if isinstance(option, Settings)):
            with within(f"space: with {name}={type(part).__name__}"):
                with_settings(learner, some | {name: part})


def _is_unscored(learner: Settings, name: str) -> bool:
    """A trial scores weights and not the trades toward them, and its learner is told the search's own horizon."""
    prefix, dot, setting = locate(learner, name).rpartition(".")
    owner = type(dict(_parts(learner))[prefix + dot])
    return setting in ("pace", "horizon") and owner.__module__.startswith("jaxkelly.")


def _is_interval(values: Any) -> bool:
    is_pair = isinstance(values, tuple) and len(values) == 2 and all(isinstance(v, numbers.Real) for v in values)
    return is_pair and values[0] <= values[1]


def _parts(settings: Settings, prefix: str = "") -> Iterator[tuple[str, Settings]]:
    settings = _with_gamma(settings)
    yield prefix, settings
    for field in dataclasses.fields(settings):
        if isinstance(part := getattr(settings, field.name), Settings):
            yield from _parts(part, f"{prefix}{field.name}.")


def _values(settings: Settings, start: str = "") -> dict[str, Any]:
    parts = _parts(settings, start)
    return {
        prefix + field.name: getattr(part, field.name) for prefix, part in parts for field in dataclasses.fields(part)
    }


def _shortest(path: str, paths: Mapping[str, Any]) -> str:
    name = path.rpartition(".")[2]
    return name if sum(other.rpartition(".")[2] == name for other in paths) == 1 else path


def _replaced(settings: Any, path: list[str], value: Any) -> Any:
    settings, (name, *rest) = _with_gamma(settings), path
    return dataclasses.replace(settings, **{name: _replaced(getattr(settings, name), rest, value) if rest else value})


def _with_gamma(settings: Settings) -> Settings:
    return CRRA(gamma=1.0) if type(settings) is LogGrowth else settings
