"""A loss's closed forms against autodiff of its value, and both against finite differences."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

from jaxkelly.core.errors import InputError
from jaxkelly.core.programs import jit_current_code
from jaxkelly.core.settings import check_count, describe
from jaxkelly.engine.devices import compute_on_host
from jaxkelly.engine.fits import check_seed
from jaxkelly.losses.base import DERIVATIVES, Loss, Row, check_loss, check_scalar_valued
from jaxkelly.verification.judge import Judge
from jaxkelly.verification.results import Check, Verification
from jaxkelly.verification.rows import NEAR_RUIN, Rows, trial_rows

ASSET_COUNTS = (2, 8, 200)
MAX_ASSETS = 1000
TOLERANCES = {"ordinary": 1e-12, "hard": 1e-9}
DIFFERENCE_TOLERANCE = 1e-7

# Each entry is held to the better of two steps: the long one is accurate, and the short one rarely spans a kink.
_STEPS = (2.0**-10, 2.0**-19)
_STENCIL = {-2: 1 / 12, -1: -2 / 3, 1: 2 / 3, 2: -1 / 12}
_SHIFT, _NUDGE = 3.0, 1e-9


def verify(
    loss: Loss, n_assets: int | Sequence[int] = ASSET_COUNTS, *, seed: int = 0, shift_invariant: bool = True
) -> Verification:
    """Check a loss's derivatives in float64, on ordinary rows and on hard ones.

    A row's error is its largest difference over max(1, its largest entry). A derivative with no closed
    form is autodiff already, so that comparison is skipped and finite differences alone check it.

    Args:
        loss: The loss to check.
        n_assets: The width of the rows, or several widths.
        seed: Draws the rows.
        shift_invariant: Require that adding a constant to every logit changes nothing, as holds for any
            function of the weights. Pass False for a loss that penalises the logits themselves.
    """
    check_loss("loss", loss)
    check_seed(seed)
    counts = np.ravel(n_assets).tolist()
    for count in counts or [None]:
        check_count("n_assets", count, at_least=2, at_most=MAX_ASSETS)

    found: dict[str, list[Check]] = defaultdict(list)
    with compute_on_host("float64"):
        for count in counts:
            check_scalar_valued(loss, count)
            rows = trial_rows(count, seed)
            for setting, variant in {"": loss, **loss.hard_settings()}.items():
                values = jax.device_get(_evaluate(variant, *jax.device_put((rows.logits, rows.returns))))
                with np.errstate(all="ignore"):
                    for check in _checks(values, rows, setting, shift_invariant):
                        found[check.name].append(check)
    worst = (max(checks, key=lambda check: (check.status == "FAILED", check.error or 0)) for checks in found.values())
    return Verification(_title(loss), tuple(worst))


def closed_forms(loss: Loss) -> list[str]:
    """The derivatives that a loss does not leave to autodiff. A closed Hessian supplies its diagonal too."""
    given = {name for name in DERIVATIVES if getattr(type(loss), name) is not getattr(Loss, name)}
    return [name for name in DERIVATIVES if name in given or (name == "hessian_diagonal" and "hessian" in given)]


@jit_current_code
def _evaluate(loss: Loss, logits: Float[Array, "rows assets"], returns: Float[Array, "rows assets"]) -> dict[str, Any]:
    n_assets = logits.shape[1]
    # Every point goes through one traced gradient, which saves compiling. The first three are
    # the row itself, its logits shifted, and its returns nudged; the rest are the stencils.
    stencils = np.multiply.outer(np.outer(_STEPS, list(_STENCIL)), np.eye(n_assets))
    moves = np.vstack([np.outer([0, _SHIFT, 0], np.ones(n_assets)), stencils.reshape(-1, n_assets)])
    nudges = _NUDGE * (np.arange(len(moves)) == 2)[:, None]
    weights = np.outer(1 / np.array(_STEPS), list(_STENCIL.values()))

    def differenced(at: Array) -> Array:
        """Fourth-order central differences, for each step: of values the gradient, and of gradients the Hessian."""
        return jnp.einsum("sp,sp...->s...", weights, at[3:].reshape(*stencils.shape[:3], *at.shape[1:]))

    def of_row(logits: Row, returns: Row) -> dict[str, Any]:
        closed = {name: jnp.asarray(getattr(loss, name)(logits, returns)) for name in closed_forms(loss)}
        for name, derivative in closed.items():
            if derivative.shape != logits.shape * (2 if name == "hessian" else 1):
                raise InputError(f"{type(loss).__name__}.{name} has shape {derivative.shape} for {n_assets} assets.")
        values, gradients = jax.vmap(jax.value_and_grad(loss))(logits[None] + moves, returns[None] + nudges)
        return {
            "values": values[:2],
            "sensitivity": [(at[2] - at[0]) / _NUDGE for at in (values, gradients)],
            "autodiff": _named(gradients[0], jax.hessian(loss)(logits, returns)),
            "differences": _named(differenced(values), differenced(gradients)),
            "closed": closed,
        }

    return lax.map(lambda row: of_row(*row), (logits, returns))


def _named(gradient: Array, hessian: Array) -> dict[str, Array]:
    return dict(zip(DERIVATIVES, (gradient, jnp.diagonal(hessian, axis1=-2, axis2=-1), hessian), strict=True))


def _checks(values: dict[str, Any], rows: Rows, setting: str, shift_invariant: bool) -> Iterator[Check]:
    closed, autodiff, (value, shifted) = values["closed"], values["autodiff"], values["values"].T
    judge = Judge(rows, setting, value, autodiff["gradient"], values["sensitivity"])
    if not judge.is_defined.all():
        yield Check(f"some rows with returns {NEAR_RUIN}", None, 0, "the loss itself is not finite there")

    def against_differences(name: str, source: str) -> Check:
        gaps = np.abs(values["differences"][name] - values[source][name][:, None]).reshape(len(value), len(_STEPS), -1)
        gaps = np.fmin.reduce(np.maximum(gaps - (judge.rounding[:, None] / _STEPS)[..., None], 0), axis=1)
        return judge.worst(f"{name}: {source} against differences", gaps, autodiff[name], DIFFERENCE_TOLERANCE)

    for name in DERIVATIVES:
        if name != "hessian_diagonal":
            yield against_differences(name, "autodiff")
        if name not in closed:
            yield Check(f"{name}: closed", None, 0, "no closed form is given, so autodiff is used")
            continue
        yield against_differences(name, "closed")
        for kind, among in {"ordinary": judge.is_ordinary, "hard": ~judge.is_ordinary}.items():
            title = f"{name}: closed against autodiff, {kind}"
            yield judge.worst(title, closed[name] - autodiff[name], autodiff[name], TOLERANCES[kind], among)

    gradient, _, hessian = ((autodiff | closed)[name] for name in DERIVATIVES)
    yield judge.worst("symmetry of the hessian", hessian - hessian.mT, hessian, TOLERANCES["hard"])
    if shift_invariant:
        yield judge.worst("shift invariance of the value", shifted - value, value, TOLERANCES["hard"])
        yield judge.worst("shift invariance of the gradient", gradient.sum(axis=-1), gradient, TOLERANCES["hard"])
        yield judge.worst("shift invariance of the hessian", hessian.sum(axis=-1), hessian, TOLERANCES["hard"])


def _title(loss: Loss) -> str:
    settings = describe(loss)
    del settings["type"]
    return f"{type(loss).__name__}({', '.join(f'{name}={value}' for name, value in settings.items())})"
