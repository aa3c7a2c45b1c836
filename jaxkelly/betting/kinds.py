"""The kinds of number that betting functions take. An annotation with one of these is checked on each call."""

import math
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, NamedTuple

import numpy as np

from jaxkelly.core.errors import InputError

_SUM_TOLERANCE = 1e-6


class Kind(NamedTuple):
    """A range of values, and names for the trailing axes. Any axes before those are a batch."""

    axes: tuple[str, ...] = ()
    above: float = -math.inf
    at_least: float = -math.inf
    below: float = math.inf
    at_most: float = math.inf
    whole: bool = False
    sums_to_one: bool = False

    def read(self, name: str, value: Any) -> np.ndarray:
        """`value` in float64, or an error that names its first bad entry."""
        try:
            array = np.asarray(value, np.float64)
        except (TypeError, ValueError, OverflowError):
            raise InputError(f"{name} must be a number, or a list, array or pandas table of numbers.") from None
        labels = getattr(value, "axes", ())
        inside = (self.above < array) & (array < self.below) & (self.at_least <= array) & (array <= self.at_most)
        refuse(name, array, ~inside | (self.whole & (array != np.round(array))), self._wanted(), labels)
        if self.sums_to_one and array.ndim:
            total = array.sum(axis=-1)
            refuse(f"The sum of {name}", total, np.abs(total - 1) > _SUM_TOLERANCE, "1", labels)
        return array

    def read_one(self, name: str, value: Any) -> np.ndarray:
        """As `read`, where a batch makes no sense."""
        array = self.read(name, value)
        if array.ndim:
            raise InputError(f"{name} must be one number, not {array.size}.")
        return array

    def _wanted(self) -> str:
        bounds = {"above": self.above, "at least": self.at_least, "below": self.below, "at most": self.at_most}
        limits = " and".join(f" {word} {bound:,.10g}" for word, bound in bounds.items() if math.isfinite(bound))
        return f"a {'whole' if self.whole else 'finite'} number{limits}"


def refuse(name: str, array: np.ndarray, is_bad: np.ndarray, wanted: str, labels: Sequence[Any] = ()) -> None:
    """Raise on the first bad entry, if there is one."""
    if np.any(is_bad):
        cell = np.unravel_index(np.argmax(is_bad), array.shape)
        place = [repr(str(labels[axis][i])) if labels else f"index {i}" for axis, i in enumerate(cell)]
        raise InputError(f"{name}{' at ' * bool(place)}{', '.join(place)} must be {wanted}, not {array[cell]:.10g}.")


def kinds_of(annotations: Mapping[str, Any]) -> dict[str, Kind]:
    """The kinds among a function's or a named tuple's annotations, which may be `type` aliases."""
    hints = {name: getattr(hint, "__value__", hint) for name, hint in annotations.items()}
    return {name: hint.__metadata__[0] for name, hint in hints.items() if hasattr(hint, "__metadata__")}


type Real = Annotated[Any, Kind()]
type Positive = Annotated[Any, Kind(above=0)]
type NonNegative = Annotated[Any, Kind(at_least=0)]
type Share = Annotated[Any, Kind(at_least=0, at_most=1)]
type PerBet = Annotated[Any, Kind(("bets",))]
type ScenarioReturns = Annotated[Any, Kind(("scenarios", "bets"))]
type ScenarioProbabilities = Annotated[Any, Kind(("scenarios",), at_least=0, sums_to_one=True)]


class Stakes(NamedTuple):
    """Shares of wealth on each bet and in cash, and the expected log growth of one round."""

    stakes: PerBet
    cash: Real
    growth: Real
