"""Optima on the simplex of a family of objectives, differentiable in whatever the objectives close over.

A family has one dial, from 0 to 1. `minimise` loops until it converges, which reverse mode cannot follow,
so derivatives come from the conditions that hold at the optimum.
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from jaxkelly.core.batching import factorise
from jaxkelly.core.simplex import Vector, minimise

type Scalar = Float[Array, ""]
type Family = Callable[[Vector, Scalar], Scalar]


def follow(objective: Family, start: Vector, dials: Float[Array, " steps"]) -> Vector:
    """The optimum at the last dial, with each optimum the start of the next."""

    def step(point: Vector, dial: Scalar) -> tuple[Vector, None]:
        return minimise(lambda point: objective(point, dial), point), None

    def search(point: Vector) -> Vector:
        # A second run starts undamped, and gains the digits that the objective's value cannot show.
        return lax.scan(step, point, jnp.repeat(dials, 2))[0]

    return _root(lambda point: _stationarity(objective, point, dials[-1]), search, start)


def tighten(objective: Family, excess: Family, start: Vector) -> tuple[Vector, Scalar]:
    """The optimum and the dial at which `excess`, which falls as the dial rises, first is at most 0."""
    eps = jnp.finfo(start.dtype).eps

    def halve(state: tuple[Vector, Scalar, Scalar, Scalar]) -> tuple[Vector, Scalar, Scalar, Scalar]:
        point, dial, low, high = state
        point = minimise(lambda point: objective(point, dial), point)
        low, high = jnp.where(excess(point, dial) > 0, jnp.stack([dial, high]), jnp.stack([low, dial]))
        return point, (low + high) / 2, low, high

    def bisect(guess: Vector) -> Vector:
        first = guess[:-1], guess[-1], guess[-1], guess[-1] + 1
        point, _, _, high = lax.while_loop(lambda state: state[3] - state[2] > eps, halve, first)
        return jnp.append(point, high)

    def conditions(unknowns: Vector) -> Vector:
        point, dial = unknowns[:-1], unknowns[-1]
        binding = jnp.where((dial > 0) & (dial < 1), excess(point, dial), dial - lax.stop_gradient(dial))
        return jnp.append(_stationarity(objective, point, dial), binding)

    found = _root(conditions, bisect, jnp.pad(start, (0, 1)))
    return found[:-1], found[-1]


def _stationarity(objective: Family, point: Vector, dial: Scalar) -> Vector:
    """Zero where the held entries have equal slopes and sum to one, and the others are zero."""
    slopes, is_held = jax.grad(objective)(point, dial), point > 0
    return jnp.where(is_held, slopes - jnp.mean(slopes, where=is_held) + jnp.sum(point) - 1, point)


def _root(conditions: Callable[[Vector], Vector], search: Callable[[Vector], Vector], start: Vector) -> Vector:
    def solve_linear(linear: Callable[[Vector], Vector], side: Vector) -> Vector:
        # The pseudo-inverse, because duplicate bets and fair books have many optima.
        return factorise(lambda matrix: jnp.linalg.pinv(matrix), jax.jacfwd(linear)(jnp.zeros_like(start))) @ side

    return lax.custom_root(conditions, start, lambda _, guess: search(guess), solve_linear)
