"""Exact solvers on the probability simplex. A solver that does not converge returns NaN."""

from collections.abc import Callable
from typing import NamedTuple

import chex
import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from jaxkelly.core.batching import loop_while
from jaxkelly.core.curvature import rectify
from jaxkelly.core.definite import Matrix, Solver, solve_definite

type Vector = Float[Array, " n"]
type Subset = Bool[Array, " n"]

_PATIENCE = 3
_NEWTON_STEPS = 5000


def project(point: Vector, allowed: Subset) -> Vector:
    """The nearest point of the simplex that is zero off the allowed entries."""
    # Measured from the top, the entries that stay positive lie within 1 of zero and keep their digits.
    below = jnp.where(allowed, point - jnp.max(point, where=allowed, initial=-jnp.inf), -1)
    levels = (jnp.cumsum(-jnp.sort(-below)) - 1) / jnp.arange(1, point.size + 1)
    return jnp.where(allowed, jnp.maximum(below - jnp.max(levels), 0), 0)


class _Pivoting(NamedTuple):
    support: Bool[Array, " n"]
    point: Vector
    n_wrong: Int[Array, ""]
    fewest_wrong: Int[Array, ""]
    patience: Int[Array, ""]
    n_steps: Int[Array, ""]


def solve_qp(
    quadratic: Matrix,
    linear: Vector,
    support: Subset | None = None,
    allowed: Subset | None = None,
    solve: Solver = solve_definite,
) -> Vector:
    """Minimise p'Ap / 2 - b'p on the simplex, for a positive definite A (see `make_definite`).

    This is block principal pivoting. It solves on a guessed support, and swaps every entry whose
    weight or multiplier is negative. That can cycle, so when the number of such entries stops falling
    it swaps only the first one (Murty's rule), which ends after finitely many steps.

    Args:
        quadratic: A.
        linear: b.
        support: A first guess at the positive entries, such as those of a nearby problem.
        allowed: The entries that may be positive. By default, or if there is none, all may.
        solve: Solves a definite linear system.
    """
    n = linear.size
    chex.assert_shape(quadratic, (n, n))
    identity = jnp.eye(n, dtype=linear.dtype)
    max_steps = 1000 + 20 * n
    allowed = jnp.ones(n, bool) if allowed is None else allowed | ~jnp.any(allowed)

    def pivot(state: _Pivoting) -> _Pivoting:
        free = state.support
        on_support = jnp.where(free[:, None] & free[None], quadratic, identity)
        # A constant added to b changes nothing, and centring it avoids cancellation below.
        centred = linear - jnp.mean(linear, where=free)
        sides = jnp.stack([centred * free, free.astype(linear.dtype)], axis=1)
        toward_b, toward_one = solve(on_support, sides).T
        level = (1 - jnp.sum(toward_b)) / jnp.sum(toward_one)
        point = toward_b + level * toward_one
        multiplier = quadratic @ point - centred - level
        rounding = 16 * jnp.finfo(point.dtype).eps * (jnp.abs(quadratic) @ jnp.abs(point) + jnp.abs(centred))
        wrong = jnp.where(free, point < 0, allowed & (multiplier < -rounding))
        n_wrong = jnp.sum(wrong, dtype=jnp.int32)
        patience = jnp.where(n_wrong < state.fewest_wrong, _PATIENCE, state.patience - 1)
        swap = wrong & ((patience > 0) | (jnp.arange(n) == jnp.argmax(wrong)))
        fewest_wrong = jnp.minimum(n_wrong, state.fewest_wrong)
        return _Pivoting(free ^ swap, point, n_wrong, fewest_wrong, patience, state.n_steps + 1)

    first = allowed if support is None else allowed & (support | ~jnp.any(support & allowed))
    start = _Pivoting(first, jnp.zeros_like(linear), *jnp.array([n + 1, n + 1, _PATIENCE, 0], jnp.int32))
    end = lax.while_loop(lambda state: (state.n_wrong > 0) & (state.n_steps < max_steps), pivot, start)
    return jnp.where(end.n_wrong == 0, end.point / jnp.sum(end.point), jnp.nan)


def make_definite(quadratic: Matrix, linear: Vector) -> Matrix:
    """Prepare a singular covariance or Hessian for `solve_qp`.

    A multiple of 11' is constant on the simplex, and covers a riskless asset exactly. A relative ridge
    of 1e-10 (in float64) settles what is left, such as duplicate assets.
    """
    info = jnp.finfo(linear.dtype)
    scale = jnp.mean(jnp.diagonal(quadratic)) + 1e-3 * jnp.ptp(linear)
    scale = jnp.where(scale > info.tiny / info.eps, scale, 1.0)
    return quadratic + scale * (1 + info.eps ** (2 / 3) * jnp.eye(linear.size, dtype=linear.dtype))


class _Descent(NamedTuple):
    point: Vector
    damping: Float[Array, ""]
    is_moving: Bool[Array, ""]
    n_steps: Int[Array, ""]


def minimise(objective: Callable[[Vector], Float[Array, ""]], start: Vector, allowed: Subset | None = None) -> Vector:
    """Minimise a smooth function on the simplex by Newton steps, each one a `solve_qp`.

    Negative curvature is rectified, so a function that is not convex reaches a local minimum.
    One with kinks stops close to its minimum. Entries that are not `allowed` must start at zero, and stay there.
    """
    identity = jnp.eye(start.size, dtype=start.dtype)
    tangent = identity - 1 / start.size
    eps = jnp.finfo(start.dtype).eps

    def newton_step(state: _Descent) -> _Descent:
        point = state.point
        (value, gradient), linearised = jax.linearize(jax.value_and_grad(objective), point)
        hessian = lax.map(lambda direction: linearised(direction)[1], tangent, batch_size=8) @ tangent
        curvature = make_definite(rectify(hessian) + state.damping * identity, gradient)
        direction = solve_qp(curvature, curvature @ point - gradient, allowed=allowed) - point
        slope = (gradient - jnp.mean(gradient)) @ direction
        noise = 8 * eps * (jnp.abs(value) + jnp.ptp(gradient))

        def is_too_long(length: Array) -> Array:
            descends = objective(point + length * direction) <= value + 1e-4 * length * slope + noise
            return ~descends & (length > eps)

        length = loop_while(is_too_long, lambda length: length / 2, jnp.ones((), start.dtype))
        moved = jnp.maximum(point + length * direction, 0)
        # Where the Hessian understated the curvature, as at a kink, the next step is damped to match.
        damping = jnp.where(length < 1, -slope / (length * direction @ direction), state.damping / 4)
        is_moving = length * slope < -noise * jnp.where(length < 1, 1e3, 1.0)
        return _Descent(moved, damping, is_moving, state.n_steps + 1)

    first = _Descent(start, jnp.zeros((), start.dtype), jnp.array(True), jnp.int32(0))
    end = lax.while_loop(lambda state: state.is_moving & (state.n_steps < _NEWTON_STEPS), newton_step, first)
    has_failed = end.is_moving | ~jnp.isfinite(objective(end.point))
    return jnp.where(has_failed, jnp.nan, end.point / jnp.sum(end.point))
