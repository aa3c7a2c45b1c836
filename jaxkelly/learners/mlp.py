"""A multilayer perceptron that emits logits, trained on any loss."""

import math
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any

import chex
import equinox as eqx
import jax
import jax.numpy as jnp
import optax
from jax import lax
from jaxtyping import Array, Int

from jaxkelly.core.anchor import anchor_logits, anchor_weights, check_weights
from jaxkelly.core.settings import check_count, checked, choice, count, real, sequence
from jaxkelly.learners.base import FeatureRow, Features, Model, Returns, RowWeight, Weights
from jaxkelly.learners.moments import Scaler, last_live_row, mean_and_scale
from jaxkelly.learners.objective import ALL_ROWS, Logits, Objective, PerRow, Rows, Trainable
from jaxkelly.losses.base import Loss, Row, Scalar, allocate, check_loss, check_scalar_valued
from jaxkelly.losses.growth import LogGrowth

_MAX_SAMPLED_ROWS = 2**18

type _State = tuple[Network, optax.OptState]


class Network(eqx.Module):
    """ReLU layers, and an output layer that starts at zero so that training starts from 1/N."""

    layers: list[eqx.nn.Linear]

    def __init__(self, sizes: tuple[int, ...], dtype: Any, key: Array) -> None:
        keys = jax.random.split(key, len(sizes) - 1)
        shapes = zip(pairwise(sizes), keys, strict=True)
        *hidden, output = (eqx.nn.Linear(n_in, n_out, dtype=dtype, key=key) for (n_in, n_out), key in shapes)
        self.layers = [*hidden, jax.tree.map(jnp.zeros_like, output)]

    def __call__(self, values: FeatureRow) -> Row:
        for layer in self.layers[:-1]:
            values = jax.nn.relu(layer(values))
        return self.layers[-1](values)


class NetworkPolicy(Model):
    """The softmax of a network's logits."""

    scaler: Scaler
    network: Network

    def __call__(self, features: FeatureRow) -> Weights:
        return allocate(self.network(self.scaler(features.astype(self.scaler.mean.dtype))))


def _check_widths(name: str, widths: tuple[Any, ...]) -> None:
    check_count(f"the length of {name}", len(widths), at_least=0, at_most=64)
    for width in widths:
        check_count(f"each of {name}", width, at_most=16_384)


class MLP(Trainable):
    """A network trained by AdamW with a cosine-decayed learning rate.

    Attributes:
        loss: What to minimise.
        hidden: The width of each hidden layer; none gives a linear softmax.
        n_steps: Optimiser steps.
        batch_size: Rows drawn for each step, in proportion to their weight. None uses every row.
        learning_rate: The first step's rate.
        weight_decay: AdamW's decoupled decay.
        dtype: The precision of training.
        initial_weights: The allocation that training starts from and weight decay pulls toward, in column
            order; 1/N by default. One that holds zeros is smoothed.
    """

    loss: Loss = checked(check_loss, default=LogGrowth())
    hidden: tuple[int, ...] = sequence(_check_widths, (64,))
    n_steps: int = count(1000, at_least=0, at_most=10**7)
    batch_size: int | None = checked(partial(check_count, at_most=10**6), default=256, static=True, optional=True)
    learning_rate: float = real(3e-3, above=0)
    weight_decay: float = real(0.01, at_least=0)
    dtype: str = choice("float32", "float64")
    initial_weights: tuple[float, ...] | None = sequence(partial(check_weights, at_least=0), None)

    @property
    def precision(self) -> str:
        return self.dtype

    @property
    def padding_is_cheap(self) -> bool:
        return self.batch_size is not None

    @property
    def lengths_per_doubling(self) -> int:
        return 4  # A padded row costs as much as any other, and a network compiles quickly.

    @property
    def needs_centering(self) -> bool:
        return True

    def workspace(self, n_rows: int, n_features: int, n_assets: int, wide: bool) -> int:
        sizes = (n_features, *self.hidden, n_assets)
        n_numbers = sum(n_in * n_out for n_in, n_out in pairwise(sizes)) + (self.batch_size or n_rows) * sum(sizes)
        sampled_rows = min(self.n_steps * (self.batch_size or 0), _MAX_SAMPLED_ROWS)
        return super().workspace(n_rows, n_features, n_assets, wide) + 32 * n_numbers + 16 * sampled_rows

    def train(
        self, objective: Objective, features: Features, returns: Returns, row_weight: RowWeight, key: Array
    ) -> NetworkPolicy:
        chex.assert_equal_shape_prefix([features, returns, row_weight], 1)
        check_scalar_valued(self.loss, returns.shape[1])
        problem = objective.on(self.loss, returns, row_weight)
        if self.initial_weights is None:
            return NetworkPolicy(*self.descend(problem.mean, features, returns.shape[1], row_weight, key))
        start = anchor_logits(anchor_weights(self.initial_weights, returns.shape[1], returns.dtype, "initial_weights"))

        def from_start(logits_at: Logits, rows: Rows, weight: PerRow) -> Scalar:
            return problem.mean(lambda rows: logits_at(rows) + start[None], rows, weight)

        scaler, network = self.descend(from_start, features, returns.shape[1], row_weight, key)
        return NetworkPolicy(scaler, eqx.tree_at(lambda net: net.layers[-1].bias, network, replace_fn=start.__add__))

    def descend(
        self,
        batch_loss: Callable[[Logits, Rows, PerRow], Scalar],
        features: Features,
        n_outputs: int,
        row_weight: RowWeight,
        key: Array,
    ) -> tuple[Scaler, Network]:
        """Train a network on a function of its outputs, a batch of rows, and their weights within the batch."""
        dtype = jnp.result_type(features, row_weight)
        scaler = Scaler(*mean_and_scale(features, row_weight))
        inputs = jax.vmap(scaler)(features)
        first_key, batch_key = jax.random.split(key)

        def mean_loss(network: Network, rows: Rows | None) -> Scalar:
            if rows is None:
                return batch_loss(jax.vmap(network)(inputs).__getitem__, ALL_ROWS, row_weight)
            return batch_loss(lambda rows: jax.vmap(network)(inputs[rows]), rows, jnp.ones(self.batch_size, dtype))

        decay = optax.cosine_decay_schedule(1.0, max(self.n_steps, 1))
        optimiser = optax.adamw(
            lambda step: (self.learning_rate * decay(step)).astype(dtype),
            weight_decay=jnp.asarray(self.weight_decay, dtype),
        )

        def update(state: _State, rows: Rows | None) -> tuple[_State, None]:
            network, moments = state
            updates, moments = optimiser.update(jax.grad(mean_loss)(network, rows), moments, network)
            return (optax.apply_updates(network, updates), moments), None

        def run_chunk(state: _State, steps: Int[Array, " steps"]) -> tuple[_State, None]:
            if self.batch_size is None:
                return lax.scan(update, state, length=len(steps))
            return lax.scan(update, state, _sample_batches(row_weight.astype(dtype), self.batch_size, batch_key, steps))

        # Batches are sampled a chunk of steps at a time, which saves a GPU the kernel launches of a search in each
        # step. The last chunk may run past `n_steps`, where the learning rate is 0.
        max_chunk_length = max(1, _MAX_SAMPLED_ROWS // (self.batch_size or 1))
        chunk_count = max(1, math.ceil(self.n_steps / max_chunk_length))
        steps = jnp.arange(chunk_count * math.ceil(self.n_steps / chunk_count)).reshape(chunk_count, -1)
        network = Network((features.shape[1], *self.hidden, n_outputs), dtype, first_key)
        (network, _), _ = lax.scan(run_chunk, (network, optimiser.init(network)), steps)
        return scaler, network


def _sample_batches(
    row_weight: RowWeight, batch_size: int, key: Array, steps: Int[Array, " steps"]
) -> Int[Array, "steps batch"]:
    """Sample each step's row indices with replacement, in proportion to `row_weight`."""
    cumulative_weight = jnp.cumsum(row_weight)
    uniform_samples = jax.vmap(
        lambda step: jax.random.uniform(jax.random.fold_in(key, step), (batch_size,), row_weight.dtype)
    )(steps)
    rows = jnp.searchsorted(cumulative_weight, uniform_samples * cumulative_weight[-1], side="right")
    return jnp.minimum(rows, last_live_row(row_weight))
