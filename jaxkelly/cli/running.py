"""Where a long command's fits run, and where their results wait in case it is killed."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from jaxkelly.backtest.checkpoints import Checkpoints
from jaxkelly.engine.cluster import cluster

Scheduler = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", help="Fit on this Dask scheduler's workers. [default: all local devices]"),
]


@contextmanager
def running_on(scheduler: str | None) -> Iterator[None]:
    """Fit where `--scheduler` says."""
    with cluster(scheduler) as client:
        if client is not None and not client.nthreads():
            typer.echo("The scheduler has no workers yet. Fits start when the first one joins.", err=True)
        yield


@contextmanager
def resuming(out: Path | None) -> Iterator[Checkpoints]:
    """The refits kept for this `--out`. They are removed once the block, which writes the results, succeeds."""
    checkpoints = Checkpoints((out or Path("runs")).expanduser() / ".refits")
    yield checkpoints
    if checkpoints.n_reused:
        typer.echo(f"Resumed: {checkpoints.n_reused:,} refits were kept from an earlier run.", err=True)
    checkpoints.discard()
