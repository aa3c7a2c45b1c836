"""The softmax allocation, and what every loss provides."""

import abc
from typing import Any, Self

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxkelly.core.errors import InputError
from jaxkelly.core.settings import Settings, check_instance

type Scalar = Float[Array, ""]
type Row = Float[Array, " assets"]
type Square = Float[Array, "assets assets"]

DERIVATIVES = ("gradient", "hessian_diagonal", "hessian")


def allocate(logits: Row) -> Row:
    """Long-only weights that sum to one. A logit of -inf gives a weight of exactly zero."""
    return jax.nn.softmax(logits)


def softmax_jacobian(logits: Row) -> Square:
    """diag(s) - s s' for the weights s, which is also the Hessian of any cross-entropy on them."""
    weights = allocate(logits)
    return jnp.diag(weights) - jnp.outer(weights, weights)


def softmax_diagonal(logits: Row) -> Row:
    """The diagonal of `softmax_jacobian`."""
    weights = allocate(logits)
    return weights * (1 - weights)


def mask_returns(logits: Row, returns: Row, fill: float) -> Row:
    """Replace the returns of assets whose logit is -inf. They cannot be held, and may be NaN."""
    return jnp.where(jnp.isneginf(logits), fill, returns)


class Loss(Settings):
    """A loss of one row. Write `__call__`; derivatives in the logits default to autodiff."""

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)

        def distance(name: str) -> int:
            return next(index for index, parent in enumerate(cls.__mro__) if name in vars(parent))

        # A closed form from further up than `__call__` is the derivative of some other value.
        for name in DERIVATIVES:
            if distance(name) > distance("__call__"):
                setattr(cls, name, vars(Loss)[name])

    @abc.abstractmethod
    def __call__(self, logits: Row, returns: Row) -> Scalar:
        """The loss of holding `allocate(logits)` through simple `returns`."""

    def gradient(self, logits: Row, returns: Row) -> Row:
        """The first derivatives."""
        return jax.grad(self.__call__)(logits, returns)

    def hessian_diagonal(self, logits: Row, returns: Row) -> Row:
        """The second derivative in each logit alone."""
        return jnp.diagonal(self.hessian(logits, returns))

    def hessian(self, logits: Row, returns: Row) -> Square:
        """All second derivatives."""
        return jax.hessian(self.__call__)(logits, returns)

    def hard_settings(self) -> dict[str, Self]:
        """Copies of this loss at settings where digits are easily lost, for `jk.verify` to try too."""
        return {}


class Masked(Loss):
    """A loss over the assets that were tradable. One whose return is NaN is not held, and has derivatives of 0."""

    loss: Loss

    def __call__(self, logits: Row, returns: Row) -> Scalar:
        return self.loss(*tradable_only(logits, returns))

    def gradient(self, logits: Row, returns: Row) -> Row:
        return jnp.where(jnp.isnan(returns), 0, self.loss.gradient(*tradable_only(logits, returns)))

    def hessian_diagonal(self, logits: Row, returns: Row) -> Row:
        return jnp.where(jnp.isnan(returns), 0, self.loss.hessian_diagonal(*tradable_only(logits, returns)))

    def hessian(self, logits: Row, returns: Row) -> Square:
        is_absent = jnp.isnan(returns)
        return jnp.where(is_absent[:, None] | is_absent[None], 0, self.loss.hessian(*tradable_only(logits, returns)))


def tradable_only(logits: Row, returns: Row) -> tuple[Row, Row]:
    """A logit of -inf and a return of zero for each asset whose return is NaN."""
    is_absent = jnp.isnan(returns)
    return jnp.where(is_absent, -jnp.inf, logits), jnp.where(is_absent, 0, returns)


def check_loss(name: str, loss: Any) -> None:
    """Refuse anything but a `Loss`."""
    check_instance(name, loss, kind=Loss)


def check_scalar_valued(loss: Loss, n_assets: int) -> None:
    """Refuse a loss that does not give one number for one row."""
    row = jax.ShapeDtypeStruct((n_assets,), jnp.result_type(float))
    try:
        shape = jnp.shape(jax.eval_shape(lambda logits, returns: loss(logits, returns), row, row))
    except (TypeError, ValueError) as error:
        raise InputError(
            f"{type(loss).__name__} fails on a row of {n_assets} assets: {str(error).splitlines()[0]} "
            "It must be written in jax.numpy, and suit the number of assets (n_assets, when verifying)."
        ) from error
    if shape != ():
        raise InputError(f"{type(loss).__name__} must return one number for a row, not an array of shape {shape}.")
