"""Purged validation: held-out rows whose labels share no return with a training label."""

import abc
import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
from jaxtyping import Int

from jaxkelly.backtest.schedule import HORIZON
from jaxkelly.core.errors import InputError
from jaxkelly.core.settings import check_choice, check_count

type Rows = Int[np.ndarray, " rows"]

MAX_SPLITS = 100_000
EMBARGO_HORIZONS = 3


def purged_rows(n_rows: int, test: Any, horizon: int, embargo: int = 0) -> Rows:
    """The rows that may train a model which is scored on the rows `test`.

    `horizon - 1` rows go on each side of a test row, since their labels overlap its own. `embargo` more
    go after those, since their features remember its label.
    """
    check_count("n_rows", n_rows)
    check_count("horizon", horizon)
    check_count("embargo", embargo, at_least=0)
    test = np.asarray(test)
    if test.ndim != 1 or test.dtype.kind not in "iu" or not test.size or test.min() < 0 or test.max() >= n_rows:
        raise InputError(f"The test rows must be a list of row numbers from 0 to {n_rows - 1}.")
    test, rows = np.sort(test), np.arange(n_rows)
    n_near = np.searchsorted(test, rows + horizon) - np.searchsorted(test, rows - horizon - embargo, side="right")
    return rows[n_near == 0]


@dataclass(frozen=True, kw_only=True)
class PurgedSplitter(abc.ABC):
    """A scikit-learn splitter for rows in date order.

    Attributes:
        horizon: Rows that a label spans.
        embargo: Rows dropped after each test block's purge.
        past_only: Test only the later half of the rows, and train only on rows before the test.
    """

    horizon: int = HORIZON
    embargo: int = EMBARGO_HORIZONS * HORIZON
    past_only: bool = False

    def __post_init__(self) -> None:
        check_count("horizon", self.horizon)
        check_count("embargo", self.embargo, at_least=0)
        check_choice("past_only", self.past_only, options=(False, True))

    @abc.abstractmethod
    def _tests(self, rows: Rows) -> list[Rows]:
        """The test rows of each split."""

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[Rows, Rows]]:
        """Yield the positions of the training rows and the test rows. Only the length of X is read."""
        n_rows = _length(X)
        for test in self._tests_of(n_rows):
            train = purged_rows(n_rows, test, self.horizon, self.embargo)
            train = train[train < test[0]] if self.past_only else train
            if not train.size:
                raise InputError(f"Too little history: {self} leaves none of {n_rows} rows to train on.")
            yield train, test

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """How many splits `split` yields."""
        if X is None:
            raise InputError(f"{type(self).__name__} needs X to count its splits.")
        return len(self._tests_of(_length(X)))

    def _tests_of(self, n_rows: int) -> list[Rows]:
        tests = self._tests(np.arange(n_rows // 2 if self.past_only else 0, n_rows))
        if not tests or not all(test.size for test in tests):
            raise InputError(f"Too little history: {n_rows} rows are too few for {self}.")
        return tests


@dataclass(frozen=True)
class PurgedKFold(PurgedSplitter):
    """Cuts the rows into `n_splits` consecutive blocks, and tests every choice of `n_test_blocks` of them."""

    n_splits: int = 6
    n_test_blocks: int = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count("n_splits", self.n_splits, at_least=2, at_most=MAX_SPLITS)
        check_count("n_test_blocks", self.n_test_blocks, at_most=self.n_splits - 1)
        if self.get_n_splits() > MAX_SPLITS:
            raise InputError(f"{self} is past the limit of {MAX_SPLITS:,} splits.")

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return math.comb(self.n_splits, self.n_test_blocks)

    def _tests(self, rows: Rows) -> list[Rows]:
        blocks = np.array_split(rows, self.n_splits)
        return [np.concatenate(chosen) for chosen in combinations(blocks, self.n_test_blocks)]


@dataclass(frozen=True)
class PurgedBlocks(PurgedSplitter):
    """Tests one block of `size` rows at a time, starting every `every` rows. The defaults are those of Li (2026)."""

    size: int = 1
    every: int = 11

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count("size", self.size)
        check_count("every", self.every)

    def _tests(self, rows: Rows) -> list[Rows]:
        return [rows[start : start + self.size] for start in range(0, len(rows), self.every)]


def _length(table: Any) -> int:
    # A sparse matrix has a shape and no len.
    return table.shape[0] if hasattr(table, "shape") else len(table)
