"""What a search has done so far, kept in a file so that a killed search resumes."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from time import monotonic

from jaxkelly.core.errors import InputError
from jaxkelly.core.programs import digest
from jaxkelly.core.settings import describe
from jaxkelly.engine.executors import current_executor
from jaxkelly.engine.fits import code_digest
from jaxkelly.engine.identity import settings_digest, software
from jaxkelly.learners.base import Learner
from jaxkelly.selection.development import Development
from jaxkelly.selection.holdout import Fold, fold_job
from jaxkelly.selection.space import Dimensions, Range, with_settings
from jaxkelly.selection.trials import Trial
from jaxkelly.storage.atomic import replacing


def identify(learner: Learner, data: Development, folds: Sequence[Fold], space: Dimensions, seed: int) -> str:
    """A digest of everything that a trial's score depends on, the code of a user's classes included."""
    pool, hardware = data.features.to_numpy(), current_executor().hardware()

    def of_learner(variant: Learner) -> list[str]:
        variant = data.prepare(variant)
        job = fold_job("", variant, pool[:, :4], data.labels, folds, 0, seed)
        return [settings_digest(variant), code_digest(job, hardware.wide)]

    dimensions = [
        [name, describe(of) if isinstance(of, Range) else [of_learner(with_settings(learner, {name: v})) for v in of]]
        for name, of in space.items()
    ]
    splits = (rows for fold in folds for rows in fold)
    return digest(software(), of_learner(learner), dimensions, [data.horizon, seed], pool, data.labels, *splits)


class Journal:
    """Rankings of features, finished trials, and the time that they took. With a path, it starts from that file."""

    def __init__(self, path: Path | None) -> None:
        self._path = path
        self.rankings: list[list[int]] = []
        self.trials: dict[int, Trial] = {}
        self._began = monotonic()
        if self._path and self._path.is_file():
            self._read(self._path)

    @property
    def seconds(self) -> float:
        """The time spent, in this run and earlier ones."""
        return monotonic() - self._began

    def add(self, trial: Trial) -> None:
        """Keep a finished trial."""
        self.trials[trial.number] = trial
        self.save()

    def save(self) -> None:
        """Replace the file in one step."""
        if self._path:
            trials = [asdict(trial) for trial in self.trials.values()]
            with replacing(self._path) as file:
                file.write(json.dumps({"seconds": self.seconds, "rankings": self.rankings, "trials": trials}).encode())

    def _read(self, path: Path) -> None:
        try:
            saved = json.loads(path.read_bytes())
            self.rankings = saved["rankings"]
            self.trials = {trial["number"]: Trial(**trial) for trial in saved["trials"]}
            self._began -= saved["seconds"]
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise InputError(f"{path} cannot be resumed ({error!r}). Delete it to start this search afresh.") from None
