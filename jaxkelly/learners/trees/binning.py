"""Quantile bins, fitted on the training rows alone."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from jaxkelly.core.batching import running_sums, sweep
from jaxkelly.learners.base import Features
from jaxkelly.learners.trees.fixed_point import as_integers

_CAP_ITERATIONS = 5


class Binned(NamedTuple):
    """Bin 0 holds missing values, and bin b those from `edges[b - 1]` up to, but without, `edges[b]`."""

    codes: Int[Array, "features rows"]
    edges: Float[Array, "features max_bin+1"]
    has_missing: Bool[Array, " features"]


def bin_features(features: Features, is_live: Bool[Array, " rows"], max_bin: int) -> Binned:
    """Give each value its own bin if there is room, and otherwise fill the bins with equal row counts.

    A value that would fill several bins gets one, and the other values share the rest.
    """

    def bin_column(values: Float[Array, " rows"]) -> Binned:
        is_missing = jnp.isnan(values)
        edges = jnp.pad(_edges(values, is_live & ~is_missing, max_bin), (1, 0), constant_values=-jnp.inf)
        codes = jnp.where(is_missing, 0, jnp.searchsorted(edges, values, side="right", method="scan_unrolled"))
        return Binned(codes.astype(jnp.int16), edges, jnp.any(is_missing & is_live))

    return sweep(bin_column, features.T)


def _edges(values: Float[Array, " rows"], counts: Bool[Array, " rows"], max_bin: int) -> Float[Array, " max_bin"]:
    ordered = _sort(jnp.where(counts, values, jnp.inf))
    is_finite, padded = jnp.isfinite(ordered), jnp.pad(ordered, (ordered.size, 0), constant_values=-jnp.inf)

    def mask_repeats(max_repeats: Int[Array, ""] | int) -> Bool[Array, " rows"]:
        """Mask the first `max_repeats` rows of each value."""
        start = jnp.maximum(ordered.size - max_repeats, 0)
        return is_finite & (ordered > lax.dynamic_slice_in_dim(padded, start, ordered.size))

    # A repeated value counts for at most two bins' worth of rows. That shrinks the bins, so it is iterated.
    bin_size = jnp.int32(ordered.size)
    for _ in range(_CAP_ITERATIONS):
        bin_size = -(-jnp.sum(mask_repeats(2 * bin_size), dtype=jnp.int32) // max_bin)
    is_first = mask_repeats(1)
    has_few_values = jnp.sum(is_first) <= max_bin
    rank = running_sums(jnp.where(has_few_values, is_first, mask_repeats(2 * bin_size)).astype(jnp.int32))
    step, total = jnp.arange(1, max_bin + 1, dtype=jnp.int32), jnp.where(has_few_values, max_bin, rank[-1])
    quantile = step * (total // max_bin) + step * (total % max_bin) // max_bin  # step * total // max_bin may overflow
    position = jnp.searchsorted(rank, quantile, side="right")
    edges = ordered.at[position].get(mode="fill", fill_value=jnp.inf)
    # A quantile in a value's second bin moves on to the next value, so that a dominant value has a bin to itself.
    is_second_bin = (position >= bin_size) & (ordered[jnp.maximum(position - bin_size, 0)] == edges)
    next_values = ordered.at[jnp.searchsorted(ordered, edges, side="right")].get(mode="fill", fill_value=jnp.inf)
    return jnp.where(is_second_bin, next_values, edges)


def _sort(values: Float[Array, " rows"]) -> Float[Array, " rows"]:
    """Sort floats by their bit patterns, which is about four times faster on a CPU."""

    def reverse_negatives(bits: Int[Array, " rows"]) -> Int[Array, " rows"]:
        return jnp.where(bits < 0, bits ^ jnp.iinfo(bits.dtype).max, bits)

    keys = lax.sort(reverse_negatives(as_integers(values)), is_stable=False)
    return lax.bitcast_convert_type(reverse_negatives(keys), values.dtype)
