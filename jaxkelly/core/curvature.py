"""Hessians of rows: how far they are from positive and diagonal, and the leaf steps that they give.

The diagnostics take any batch of Hessians, such as `jax.vmap(loss.hessian)(logits, returns)`.
"""

from functools import partial

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Int

from jaxkelly.core.batching import factorise

type Hessians = Float[Array, "*batch assets assets"]
type Steps = Float[Array, "*batch assets"]


@jax.jit
def negative_share(hessians: Hessians) -> Float[Array, "*batch"]:
    """The share of each diagonal that is negative."""
    return jnp.mean(jnp.diagonal(hessians, axis1=-2, axis2=-1) < 0, axis=-1, dtype=hessians.dtype)


@jax.jit
def off_diagonal_mass(hessians: Hessians) -> Float[Array, "*batch"]:
    """The Frobenius norm off the diagonal over the whole norm: a ratio of norms, not of their squares."""
    is_diagonal = jnp.broadcast_to(jnp.eye(hessians.shape[-1], dtype=bool), hessians.shape)
    off, whole = (jnp.linalg.matrix_norm(part) for part in (jnp.where(is_diagonal, 0, hessians), hessians))
    return off / jnp.where(whole == 0, 1, whole)


@jax.jit
def spectrum(hessians: Hessians) -> Steps:
    """The eigenvalues, ascending."""
    return _eigh(hessians)[0]


@jax.jit
def rectify(hessians: Hessians) -> Hessians:
    """The same eigenvectors with absolute eigenvalues: to a matrix what |h| is to a number."""
    values, vectors = _eigh(hessians)
    return (vectors * jnp.abs(values)[..., None, :]) @ vectors.mT


@jax.jit
def cosine(steps: Steps, others: Steps) -> Float[Array, "*batch"]:
    """The cosine between two steps; NaN if either is zero."""
    return jnp.vecdot(steps, others) / (jnp.linalg.norm(steps, axis=-1) * jnp.linalg.norm(others, axis=-1))


@jax.jit
def diagonal_step(gradient: Steps, curvature: Steps, reg_lambda: ArrayLike) -> Steps:
    """-G / (H + lambda) for each asset alone; zero where there is no curvature at all."""
    damped = curvature + jnp.asarray(reg_lambda, curvature.dtype)
    return -gradient / jnp.where(damped == 0, jnp.inf, damped)


@jax.jit
def full_step(gradient: Steps, hessians: Hessians, reg_lambda: ArrayLike) -> Steps:
    """-(rectify(H) + lambda I)^-1 G.

    Adding a constant to every logit changes nothing, so H has a null direction. Lambda damps it, and
    where lambda is too small to, no step is taken along it.
    """
    values, vectors = _eigh(hessians)
    damped = jnp.abs(values) + jnp.asarray(reg_lambda, values.dtype)
    is_null = damped <= jnp.finfo(values.dtype).eps ** (2 / 3) * jnp.max(damped, axis=-1, keepdims=True)
    along = jnp.einsum("...ae,...a->...e", vectors, gradient)
    return -jnp.einsum("...ae,...e->...a", vectors, along / jnp.where(is_null, jnp.inf, damped))


def leaf_sums(
    values: Float[Array, "*cells rows"], leaf: Int[Array, " rows"], row_weight: Float[Array, " rows"], n_leaves: int
) -> Float[Array, " leaves *cells"]:
    """Weighted sums over each leaf's rows. A product, unlike a float scatter, repeats exactly on a GPU."""
    membership = jnp.where(leaf[:, None] == jnp.arange(n_leaves, dtype=leaf.dtype)[None], row_weight[:, None], 0)
    # The barrier keeps XLA from transposing `values`, which would cost several times the product.
    sums = values.reshape(-1, leaf.size) @ jax.lax.optimization_barrier(membership.reshape(-1)).reshape(-1, n_leaves)
    return sums.T.reshape(n_leaves, *values.shape[:-1])


def _eigh(hessians: Hessians) -> tuple[Steps, Hessians]:
    of_one = partial(factorise, lambda matrix: tuple(jnp.linalg.eigh(matrix)))
    return jnp.vectorize(of_one, signature="(n,n)->(n),(n,n)")(hessians)
