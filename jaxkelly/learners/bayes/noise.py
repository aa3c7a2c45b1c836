"""What noise alone would show, and how strongly a term's sums stand out from it."""

from typing import NamedTuple, Self

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float

from jaxkelly.core.batching import factorise
from jaxkelly.learners.base import Returns, RowWeight
from jaxkelly.learners.blocks import time_blocks

type Square = Float[Array, "assets assets"]
type PerTerm = Float[Array, " terms"]
type Coefficients = Float[Array, "terms assets"]

# The prior variances of an effect, equally likely, in units of its estimate's sampling variance.
_SIZES = (2.0, 4.0, 12.0, 60.0)
_ONE_ASSET_SHARE = 0.1
# An effect on all assets moves wealth in proportion to their count, and on noise its mean posterior odds equal its
# prior odds. Above this count the prior falls as 1 / count, so the expected move on noise does not grow with it.
_REFERENCE_ASSET_COUNT = 8
# With fewer labels than this, effects of those sizes would be implausibly strong. They get smaller and rarer.
_ENOUGH_LABELS = 120
# Differences between near twins are easily predicted and not worth trading. Shrinkage keeps them from counting.
_LEAST_SHRINKAGE = 0.4
# S contains the signal, so its inverse caps a signal's chi-square per degree near n_labels / (1 - shrinkage) / assets.
# Shrinkage keeps that cap above this value. Detection needs about 1.6, and one term explains only part of a signal.
_SIGNAL_HEADROOM = 4
# Alternate time blocks form two halves of the rows that share few labels and cover the same period.
_SPLIT_BLOCK_COUNT = 8


def ratio(numerator: ArrayLike, denominator: Array) -> Array:
    """The quotient, or zero where the denominator is not positive."""
    return jnp.where(denominator > 0, numerator / jnp.where(denominator > 0, denominator, 1), 0)


class Noise(NamedTuple):
    """The null distribution of relative returns: a mean of zero, and their second moment S as the covariance.

    S is not centered. A centered S omits the direction of the sample mean, so its inverse amplifies that direction,
    increasingly with assets per label. The sample mean then tests as significant and, because every row contains it,
    forecasts correlate with held-out rows. The uncentered S does not depend on the sign of any row, so a held-out
    block is as likely to contradict a forecast as to confirm it.

    Attributes:
        metric: M, the inverse of S after shrinkage toward a multiple of the identity.
        asset_variance: The variance of each entry of `spread @ metric`, which is the diagonal of MSM.
        degrees: The effective number of directions in which noise varies.
        scale: `degrees / trace(MS)`, which gives a squared norm under M the mean of that chi-square.
        n_labels: The effective number of independent labels.
    """

    metric: Square
    asset_variance: Float[Array, " assets"]
    degrees: Float[Array, ""]
    scale: Float[Array, ""]
    n_labels: Float[Array, ""]

    @classmethod
    def of(cls, spread: Returns, row_weight: RowWeight, n_labels: Float[Array, ""]) -> Self:
        """Estimate the distribution from relative returns, which are zero where an asset has none."""
        n_assets, tiny = spread.shape[1], jnp.finfo(spread.dtype).eps ** 2
        share, is_even = ratio(row_weight, jnp.sum(row_weight)), time_blocks(row_weight, _SPLIT_BLOCK_COUNT) % 2 == 0
        even, odd = (((share * mask)[:, None] * spread).T @ spread for mask in (is_even, ~is_even))
        moment, identity = even + odd, jnp.eye(n_assets, dtype=spread.dtype)
        shrinkage = jnp.maximum(_LEAST_SHRINKAGE, n_assets / (n_assets + n_labels / _SIGNAL_HEADROOM))
        shrinkage = jnp.maximum(shrinkage, _estimate_shrinkage(even, odd))
        shrunk = (1 - shrinkage) * moment + (shrinkage * jnp.trace(moment) / n_assets + tiny) * identity
        metric = _center_matrix(factorise(jnp.linalg.inv, shrunk))
        even, odd = metric @ even, metric @ odd
        degrees = _estimate_degrees(even, odd)
        asset_variance = jnp.sum((even + odd) * metric, axis=1)
        return cls(metric, asset_variance, degrees, ratio(degrees, jnp.trace(even + odd)), n_labels)

    def product(self, first: Returns, second: Returns) -> Float[Array, " rows"]:
        """Each row's inner product, scaled so that the square of noise is about a chi-square of `degrees`."""
        return jnp.sum(first @ self.metric * second, axis=1) * self.scale

    def wildness(self, spread: Returns) -> Float[Array, " rows"]:
        """Each row's squared size, where noise has a mean of one."""
        return ratio(self.product(spread, spread), self.degrees)

    @property
    def maturity(self) -> Float[Array, ""]:
        """How far the labels are on the way to being enough, from 0 to 1."""
        return jnp.minimum(self.n_labels / _ENOUGH_LABELS, 1)

    def posterior(self, sums: Coefficients, variance: PerTerm, prior: PerTerm) -> tuple[Coefficients, PerTerm]:
        """The posterior mean of the signal in each term's `sums`, and each term's chance of being the effect.

        Without a signal, a term's sums have `variance` times the covariance. The effect moves all assets or
        one. Given enough labels and at most `_REFERENCE_ASSET_COUNT` assets, it is as likely to be absent as present.
        """
        sizes, measured = self.maturity * jnp.asarray(_SIZES, sums.dtype)[:, None, None], sums @ self.metric
        kept = sizes / (1 + sizes)

        def log_odds(chi_square: Float[Array, "terms ways"], degrees: ArrayLike, share: float) -> Array:
            log_prior = jnp.log(self.maturity * share * prior / (sizes.size * chi_square.shape[1]))
            return (kept * chi_square[None] - degrees * jnp.log1p(sizes)) / 2 + log_prior[None, :, None]

        one_variance = jnp.outer(variance, self.asset_variance)
        all_assets_share = (1 - _ONE_ASSET_SHARE) * min(1, _REFERENCE_ASSET_COUNT / sums.shape[1])
        of_all = log_odds(ratio(self.product(sums, sums), variance)[:, None], self.degrees, all_assets_share)
        of_one = log_odds(ratio(measured**2, one_variance), 1, _ONE_ASSET_SHARE)
        top = jnp.maximum(jnp.max(of_all, initial=0), jnp.max(of_one))
        of_all, of_one = jnp.exp(of_all - top), jnp.exp(of_one - top)
        odds = jnp.sum(of_all, axis=(0, 2)) + jnp.sum(of_one, axis=(0, 2))
        alone = ratio(measured, jnp.diagonal(self.metric)[None])
        mean = jnp.sum(kept * of_all, axis=0) * sums + jnp.sum(kept * of_one, axis=0) * alone
        total = jnp.exp(-top) + jnp.sum(odds)
        return mean / total, odds / total


def _center_matrix(matrix: Square) -> Square:
    """Project both axes of `matrix` onto the vectors that sum to zero."""
    centered = matrix - jnp.mean(matrix, axis=0, keepdims=True)
    return centered - jnp.mean(centered, axis=1, keepdims=True)


def _estimate_shrinkage(even: Square, odd: Square) -> Float[Array, ""]:
    """Estimate the share of the second moment's squared distance from isotropy that is sampling error.

    This is the shrinkage that minimizes the expected squared error. `even` and `odd` are the moments of two halves of
    the rows. Their errors are independent, so the inner product of their deviations measures only real structure.
    """
    asset_count = len(even)
    isotropic = _center_matrix(jnp.eye(asset_count, dtype=even.dtype)) / max(asset_count - 1, 1)
    even, odd = (ratio(moment, jnp.trace(moment)) - isotropic for moment in (even, odd))
    return jnp.clip(ratio(jnp.sum((even - odd) ** 2), jnp.sum((even + odd) ** 2)), 0, 1)


def _estimate_degrees(even: Square, odd: Square) -> Float[Array, ""]:
    """Estimate Satterthwaite's degrees of freedom, `trace(A)**2 / trace(A @ A)`, from A = MS on two halves of the rows.

    Squaring one estimate of A also squares its sampling error, which caps the result near the number of labels. The
    product of two independent estimates has no such bias. The biased value and the rank of M bound the result.
    """

    def compute_degrees(first: Square, second: Square) -> Float[Array, ""]:
        return ratio(jnp.trace(first) * jnp.trace(second), jnp.sum(first * second.T))

    return jnp.clip(compute_degrees(even, odd), compute_degrees(even + odd, even + odd), len(even) - 1)
