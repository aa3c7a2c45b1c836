"""`jaxkelly verify`."""

import json
import pkgutil
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from jaxkelly import verification
from jaxkelly.core.errors import InputError
from jaxkelly.engine.devices import count_threads
from jaxkelly.learners import KellyBoost
from jaxkelly.learners.trees.newton import LEAF_SOLVERS
from jaxkelly.losses import CRRA, ArgmaxCrossEntropy, LogGrowth, Loss
from jaxkelly.losses.base import check_loss
from jaxkelly.verification.derivatives import ASSET_COUNTS


def verify(
    loss: Annotated[
        str | None, Option(help="Your own loss, a class or an instance, as module:Name. [default: the built-ins]")
    ] = None,
    n_assets: Annotated[
        list[int] | None, Option(help="A number of assets; repeat it for more. [default: 2, 8, 200]")
    ] = None,
    shift_invariant: Annotated[bool, Option(help="Require that the loss depends on the weights alone.")] = True,
    seed: Annotated[int, Option(help="Draws the rows.")] = 0,
    as_json: Annotated[bool, Option("--json", help="Print the results as JSON.")] = False,
) -> None:
    """Check derivatives against autodiff and finite differences, and the trees against brute force."""
    losses = [LogGrowth(), CRRA(), ArgmaxCrossEntropy()] if loss is None else [_import_loss(loss)]
    of_loss = partial(
        verification.verify, n_assets=n_assets or ASSET_COUNTS, seed=seed, shift_invariant=shift_invariant
    )
    tasks: list[Callable[[], verification.Verification]] = [partial(of_loss, each) for each in losses]
    for solver in LEAF_SOLVERS:
        depth = 2 if solver == "diagonal" else 1  # The solvers share the split search, and depth is slow to compile.
        tasks.append(partial(verification.verify_trees, KellyBoost(max_depth=depth, leaf_solver=solver), seed=seed))
    with ThreadPoolExecutor(count_threads(task_bytes=2**30)) as pool:
        results = list(pool.map(lambda task: task(), tasks))

    failed = [result.subject for result in results if not result.passed]
    if as_json:
        typer.echo(json.dumps({"passed": not failed, "results": [result.record() for result in results]}, indent=2))
    else:
        typer.echo("\n\n".join([*map(str, results), f"FAILED: {', '.join(failed)}" if failed else "No check failed."]))
    raise typer.Exit(1 if failed else 0)


def _import_loss(name: str) -> Loss:
    if ":" not in name:
        raise InputError(f"--loss takes module:Name, such as my_losses:Mine, not {name!r}.")
    sys.path.insert(0, str(Path.cwd()))
    try:
        found = pkgutil.resolve_name(name.replace(".py:", ":"))
        loss = found() if isinstance(found, type) and issubclass(found, Loss) else found
    except Exception as error:  # The user's module may raise anything.
        raise InputError(f"--loss {name} cannot be loaded: {type(error).__name__}: {error}") from None
    check_loss(f"--loss {name}", loss)
    return loss
