"""Learners refitted along their schedules, with finished refits kept and reused."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cache

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float

from jaxkelly.backtest.checkpoints import Checkpoints, as_checkpoints
from jaxkelly.backtest.fit import shares
from jaxkelly.backtest.progress import progress_bar
from jaxkelly.backtest.schedule import Schedule
from jaxkelly.core.programs import digest
from jaxkelly.data.tables import show
from jaxkelly.data.universe import forward_returns
from jaxkelly.engine.executors import current_executor
from jaxkelly.engine.fits import Job, code_digest, plan_launch, run_jobs
from jaxkelly.engine.identity import settings_digest, software
from jaxkelly.engine.predict import Predictor, renormalise, split_gains
from jaxkelly.learners.base import Learner, Model
from jaxkelly.storage.atomic import File

# How much is under way at once. It bounds the memory of a large grid, and still fills a large cluster.
_MOST_REFITS, _MOST_COURSES = 8192, 256

Record = Mapping[str, np.ndarray]


@dataclass(frozen=True, eq=False)
class Course:
    """One learner's walk-forward."""

    name: str
    learner: Learner
    features: Float[np.ndarray, "rows features"]
    schedule: Schedule
    seed: int


@dataclass(frozen=True, eq=False)
class Refit(Job):
    """A fit of a course, with the rows of the decisions that its model makes."""

    date: str
    ahead: Float[np.ndarray, "decisions features"]
    tradable: Bool[np.ndarray, "decisions assets"]


class Learned:
    """What a course's refits gave, whatever the order in which they came.

    Attributes:
        targets: Decisions x assets.
        has_split: For each refit of a model with trees, whether any of them split.
    """

    def __init__(self, schedule: Schedule, n_assets: int) -> None:
        self.targets = np.empty((len(schedule.decisions), n_assets))
        self.has_split: list[np.ndarray | None] = []
        self._schedule, self._total = schedule, np.zeros((), np.int64)
        self._scale = 2.0 ** (62 - len(schedule.refits).bit_length())

    def add(self, refit: int, record: Record) -> None:
        """Take in the refit on that row."""
        first = (refit - self._schedule.first) // self._schedule.every
        self.targets[first : first + len(record["weights"])] = record["weights"]
        if "gains" in record:
            self.has_split.append(np.asarray(record["gains"].any()))
            # A sum of integers does not depend on its order.
            self._total = self._total + np.rint(shares(record["gains"]) * self._scale).astype(np.int64)

    @property
    def importances(self) -> Float[np.ndarray, " features"] | None:
        """Each feature's mean share of the gain, or None for a model without trees."""
        return self._total / self._scale / len(self.has_split) if self.has_split else None


def follow(
    courses: Sequence[Course], prices: pd.DataFrame, resume: File | Checkpoints | None, progress: bool | None
) -> Iterator[tuple[Course, Learned]]:
    """Each course with what it learned, in order."""
    checkpoints = as_checkpoints(resume)
    if not courses:
        return
    values, counts = prices.to_numpy(), [len(course.schedule.refits) for course in courses]
    tradable = values > 0
    row_weight, labels = tradable.any(axis=1).astype(float), cache(lambda *span: forward_returns(values, *span))
    keep = _Keeper(checkpoints, values) if checkpoints else None

    def refits_of(course: Course) -> Iterator[Refit]:
        schedule, features = course.schedule, course.features
        for index, row in enumerate(schedule.refits):
            past = schedule.training_rows(row)
            served = slice(row, schedule.served_by(row)[-1] + 1, schedule.every)
            window = features[past], labels(schedule.horizon, schedule.settle_after)[past], row_weight[past]
            ahead = show(prices.index[row]), features[served], tradable[served]
            yield Refit(course.name, course.learner, *window, course.seed, row, *ahead, index=index)

    size = int(np.clip(_MOST_REFITS // max(counts), 1, _MOST_COURSES))
    with progress_bar(progress) as bar:
        task = bar.add_task("Refitting", total=sum(counts))
        for start in range(0, len(courses), size):
            learned = {course: Learned(course.schedule, values.shape[1]) for course in courses[start : start + size]}
            owners = {refit: course for course in learned for refit in refits_of(course)}
            for refit, record in keep.records(owners) if keep else run_jobs(list(owners), _decide):
                learned[owners[refit]].add(refit.stream, record)
                bar.advance(task)
            yield from learned.items()


def _decide(refit: Refit, model: Model) -> Record:
    precision = refit.learner.precision
    raw = Predictor(model, precision)(refit.ahead, refit.tradable, few=True)
    weights = renormalise(raw, refit.returns.shape[1], f"{refit.name}, fitted at {refit.date},")
    gains = split_gains(model, precision)
    return {"weights": weights} if gains is None else {"weights": weights, "gains": gains}


class _Keeper:
    """Names each refit by all that its result depends on, and fits only those that are not on disk."""

    def __init__(self, checkpoints: Checkpoints, prices: np.ndarray) -> None:
        self._checkpoints, self._hardware = checkpoints, current_executor().hardware()
        self._common = digest(software(), prices)
        self._tables: dict[Hashable, str] = {}
        self._programs: dict[Hashable, str] = {}

    def records(self, owners: Mapping[Refit, Course]) -> Iterator[tuple[Refit, Record]]:
        folder_of: Callable[[Course], str] = cache(self._folder)
        missing = {}
        for refit, course in owners.items():
            place = folder_of(course), self._file(refit)
            if (record := self._checkpoints.read(*place)) is None:
                missing[refit] = place
            else:
                yield refit, record
        for refit, record in run_jobs(list(missing), _decide):
            self._checkpoints.write(*missing[refit], record)
            yield refit, record

    def _folder(self, course: Course) -> str:
        table = course.features
        view = table.ctypes.data, table.shape, table.strides  # Courses share tables, and outlive this object.
        if view not in self._tables:
            self._tables[view] = digest(table)
        settings = settings_digest(course.learner), asdict(course.schedule), int(course.seed)
        return digest(self._common, self._tables[view], *settings)

    def _file(self, refit: Refit) -> str:
        hardware, batch_size, _ = plan_launch(refit, self._hardware)
        if refit.program not in self._programs:
            self._programs[refit.program] = code_digest(refit, hardware.wide)
        # The memory limit is left out: it changes a result only through the batch size.
        launch_digest = digest(hardware.kind, hardware.wide, batch_size, self._programs[refit.program])
        return f"{refit.stream}-{launch_digest}.jk"
