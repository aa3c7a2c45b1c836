from decimal import Decimal, getcontext

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

import jaxkelly as jk
from tests.support import MeanVariance, softmax

pytestmark = pytest.mark.usefixtures("x64")

LOSSES = [jk.LogGrowth(), jk.ArgmaxCrossEntropy(), *map(jk.CRRA, [0, 0.5, 1, 1 + 1e-9, 1.14, 3, 10])]
WEIGHTS, RETURNS = np.array([0.5, 0.3, 0.2]), np.array([0.1, -0.05, 0.0])


@jax.jit
def both_ways(loss, logits, returns):
    def of_row(z, y):
        hessian = jax.hessian(loss)(z, y)
        closed = loss.gradient(z, y), loss.hessian_diagonal(z, y), loss.hessian(z, y)
        return closed, (jax.grad(loss)(z, y), jnp.diagonal(hessian), hessian)

    return jax.vmap(of_row)(logits, returns)


@pytest.mark.parametrize("loss", LOSSES, ids=repr)
@pytest.mark.parametrize("n_assets", [2, 8])
def test_closed_forms_equal_autodiff(loss, n_assets):
    rng = np.random.default_rng(n_assets)
    closed, automatic = both_ways(loss, rng.normal(size=(100, n_assets)), rng.normal(0, 0.1, (100, n_assets)))
    for ours, theirs in zip(closed, automatic, strict=True):
        assert_allclose(ours, theirs, rtol=1e-12, atol=1e-14)


@pytest.mark.parametrize(
    ("loss", "value", "gradient", "diagonal"),
    [
        (jk.LogGrowth(), -0.03440142672, [-0.031400966, 0.024637681, 0.006763285], [0.000986021, 0.010462088]),
        (jk.CRRA(3.0), -0.03324464982, [-0.029313138, 0.022999539, 0.006313599], [0.002761383, 0.010899782]),
    ],
)
def test_worked_example(loss, value, gradient, diagonal):
    logits = np.log(WEIGHTS)
    assert_allclose(loss(logits, RETURNS), value, atol=1e-11)
    assert_allclose(loss.gradient(logits, RETURNS), gradient, atol=1e-9)
    assert_allclose(loss.hessian_diagonal(logits, RETURNS)[:2], diagonal, atol=1e-9)


@pytest.mark.parametrize("gamma", ["0", "0.999999", "1.000000001", "1.14", "3.9", "3.91", "10", "80"])
def test_crra_value_and_gamma_derivative_equal_decimal_arithmetic(gamma):
    getcontext().prec = 80

    def exact(gamma):
        return -(Decimal("1.035") ** (1 - gamma) - 1) / (1 - gamma)

    step = Decimal("1e-25")
    slope = (exact(Decimal(gamma) + step) - exact(Decimal(gamma) - step)) / (2 * step)
    ours = jax.value_and_grad(lambda gamma: jk.CRRA(gamma)(np.log(WEIGHTS), RETURNS))(float(gamma))
    assert_allclose(ours, [float(exact(Decimal(gamma))), float(slope)], rtol=1e-12)


def test_crra_at_one_is_log_growth_and_still_moves_with_gamma():
    value, slope = jax.value_and_grad(lambda gamma: jk.CRRA(gamma)(np.log(WEIGHTS), RETURNS))(1.0)
    assert_allclose([value, slope], [-np.log(1.035), np.log(1.035) ** 2 / 2], rtol=1e-13)


def test_crra_keeps_float32_and_its_digits_next_to_one():
    value = jk.CRRA(1 + 1e-6)(np.log(WEIGHTS).astype("float32"), RETURNS.astype("float32"))
    assert value.dtype == "float32"
    assert_allclose(value, -0.03440142613, rtol=1e-6)


def test_growth_keeps_its_digits_near_ruin():
    logits, returns = np.array([0, -25], "float32"), np.array([-1, 1], "float32")
    assert_allclose(jk.LogGrowth()(logits, returns), 25 - np.log(2), rtol=1e-6)
    assert_allclose(jk.LogGrowth().gradient(logits, returns), [1, -1], rtol=1e-5)


def test_tied_winners_share_the_label():
    gradient = jk.ArgmaxCrossEntropy().gradient(np.log(WEIGHTS), np.array([0.1, 0.1, 0.0]))
    assert_allclose(gradient, WEIGHTS - [0.5, 0.5, 0], atol=1e-15)


@pytest.mark.parametrize("loss", [jk.LogGrowth(), jk.CRRA(3.0), jk.ArgmaxCrossEntropy()], ids=repr)
def test_a_masked_asset_drops_out(loss):
    logits, returns = np.array([[0.3, -np.inf, 0.0]]), np.array([[0.1, np.nan, -0.1]])
    for gradient, _, hessian in both_ways(loss, logits, returns):
        assert gradient[0, 1] == 0
        assert not hessian[0, 1].any()
        assert_allclose(gradient[0, ::2], loss.gradient(logits[0, ::2], returns[0, ::2]), rtol=1e-12)


def test_a_users_loss_gets_its_derivatives_by_autodiff():
    earned = WEIGHTS @ RETURNS
    expected = (2 * earned - 1) * WEIGHTS * (RETURNS - earned)
    assert_allclose(MeanVariance().gradient(np.log(WEIGHTS), RETURNS), expected, rtol=1e-12)


class Twice:
    def __call__(self, logits, returns):
        return 2 * super().__call__(logits, returns)


class ByMixin(Twice, jk.LogGrowth):
    pass


class ByOverride(jk.LogGrowth):
    def __call__(self, logits, returns):
        return 2 * super().__call__(logits, returns)


@pytest.mark.parametrize("doubled", [ByMixin(), ByOverride()], ids=repr)
def test_a_new_value_does_not_inherit_closed_forms(doubled):
    for name in ("gradient", "hessian_diagonal", "hessian"):
        ours, parent = (getattr(loss, name)(np.log(WEIGHTS), RETURNS) for loss in (doubled, jk.LogGrowth()))
        assert_allclose(ours, 2 * parent, rtol=1e-11)


def test_allocate_is_the_softmax():
    logits = np.array([800.0, 799.0, -5.0])
    assert_allclose(jk.allocate(logits), softmax(logits))
