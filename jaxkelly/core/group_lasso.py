"""Proximal gradient descent under a group lasso."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from jaxkelly.core.batching import loop_while

type Groups = Float[Array, "groups members"]
type Scalar = Float[Array, ""]

_TOLERANCE = 1e-6
_LONGEST_MOVE = 0.5
_MEMORY = 0.85


class _Search(NamedTuple):
    point: Groups
    gradient: Groups
    ceiling: Scalar
    length: Scalar
    n_steps: Int[Array, ""]


def group_lasso(
    objective: Callable[[Groups], Scalar], start: Groups, penalty: Float[Array, " groups"], max_steps: int
) -> Groups:
    """A local minimum of objective(x) + sum_j penalty_j |x_j|, whose dropped rows x_j are exactly zero.

    This is SpaRSA: Barzilai-Borwein step lengths, each accepted if it ends below a running mean of the
    earlier values. It ends when a step's slope is a millionth of the first gradient, or after
    `max_steps`. The result is NaN if the objective is not finite at the start.
    """
    tiny = jnp.finfo(start.dtype).tiny

    def evaluate(point: Groups) -> tuple[Scalar, Groups]:
        value, gradient = jax.value_and_grad(objective)(point)
        return value + penalty @ jnp.linalg.norm(point, axis=1), gradient

    def proposal(state: _Search) -> Groups:
        moved = state.point - state.length * state.gradient
        norms = jnp.maximum(jnp.linalg.norm(moved, axis=1), tiny)
        return moved * jnp.maximum(1 - state.length * penalty / norms, 0)[:, None]

    def longest(gradient: Groups) -> Scalar:
        """A softmax is flat far out, and a long step could strand it there."""
        return _LONGEST_MOVE / jnp.maximum(jnp.max(jnp.abs(gradient)), jnp.sqrt(tiny))

    def step(state: _Search) -> _Search:
        point = proposal(state)
        value, gradient = evaluate(point)
        move = point - state.point
        squared, bend = jnp.sum(move**2), jnp.sum(move * (gradient - state.gradient))
        length = jnp.minimum(jnp.where(bend > 0, squared / bend, jnp.inf), longest(gradient))
        accepted = _Search(point, gradient, value + _MEMORY * (state.ceiling - value), length, state.n_steps + 1)
        refused = state._replace(length=state.length / 4, n_steps=state.n_steps + 1)
        descends = value <= state.ceiling - 1e-4 * squared / state.length
        return jax.tree.map(lambda new, old: jnp.where(descends, new, old), accepted, refused)

    value, gradient = evaluate(start)
    enough = _TOLERANCE * jnp.max(jnp.abs(gradient))

    def is_moving(state: _Search) -> Array:
        return (jnp.max(jnp.abs(proposal(state) - state.point)) > enough * state.length) & (state.n_steps < max_steps)

    end = loop_while(is_moving, step, _Search(start, gradient, value, longest(gradient), jnp.int32(0)))
    return jnp.where(jnp.isfinite(value + enough), end.point, jnp.nan)
