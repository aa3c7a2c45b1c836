import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxkelly as jk
from tests.support import MeanVariance


def failures(result):
    return [check.name for check in result.checks if check.status == "FAILED"]


class Plain(jk.Loss):
    """Log growth as a textbook writes it, with no care for rounding."""

    def __call__(self, logits, returns):
        return -jnp.log(1 + jax.nn.softmax(logits) @ returns)

    def gradient(self, logits, returns):
        weights = jax.nn.softmax(logits)
        return -weights * (returns - weights @ returns) / (1 + weights @ returns)

    def hessian(self, logits, returns):
        s, g = jax.nn.softmax(logits), Plain.gradient(self, logits, returns)
        return jnp.diag(g) - jnp.outer(s, g) - jnp.outer(g, s) + jnp.outer(g, g)


@pytest.mark.parametrize(
    "loss", [jk.LogGrowth(), jk.ArgmaxCrossEntropy(), *map(jk.CRRA, [0, 1.14, 3, 10]), Plain()], ids=repr
)
def test_right_closed_forms_pass_at_the_stated_limits(loss):
    result = jk.verify(loss)
    assert result.passed, result
    errors = {kind: [c.error for c in result.checks if c.name.endswith(kind)] for kind in ("ordinary", "hard")}
    assert len(errors["ordinary"]) == len(errors["hard"]) == 3
    assert max(errors["ordinary"]) <= 1e-12
    assert max(errors["hard"]) <= 1e-9


@pytest.mark.parametrize("name", ["gradient", "hessian_diagonal", "hessian"])
@pytest.mark.parametrize("factor", [-1, 1.0001])
def test_a_flipped_sign_and_a_tiny_error_are_rejected(name, factor):
    def wrong(self, logits, returns):
        return factor * getattr(jk.LogGrowth, name)(self, logits, returns)

    result = jk.verify(type("Wrong", (jk.LogGrowth,), {name: wrong})(), n_assets=8)
    assert not result
    assert f"{name}: closed against differences" in failures(result)
    assert all(failure.startswith(f"{name}: closed") for failure in failures(result))


def test_the_circulating_wrong_hessian_is_rejected():
    class Circulating(jk.LogGrowth):
        def hessian(self, logits, returns):
            s = jax.nn.softmax(logits)
            net = s @ returns
            a = s * (returns - net)
            rest = net * jnp.outer(s, s) - jnp.outer(s, a) - jnp.outer(a, s) - jnp.diag(a)
            return jnp.outer(a, a) / (1 + net) ** 2 + rest / (1 + net)

    found = failures(jk.verify(Circulating(), n_assets=8))
    assert {"hessian: closed against autodiff, ordinary", "shift invariance of the hessian"} <= set(found)


def test_an_asymmetric_hessian_is_rejected():
    class Lopsided(jk.LogGrowth):
        def hessian(self, logits, returns):
            return jnp.tril(super().hessian(logits, returns))

    assert "symmetry of the hessian" in failures(jk.verify(Lopsided(), n_assets=3))


def test_without_closed_forms_it_says_so_and_uses_differences():
    result = jk.verify(MeanVariance(), n_assets=8)
    assert result.passed
    assert [check.status for check in result.checks if "closed" in check.name] == ["skipped"] * 3
    assert str(result).count("no closed form") == 3


def test_autodiff_itself_can_fail():
    class Detached(jk.Loss):
        def __call__(self, logits, returns):
            earned = jk.allocate(logits) @ returns
            return jax.lax.stop_gradient(earned) ** 2 - earned

    assert "gradient: autodiff against differences" in failures(jk.verify(Detached(), n_assets=8))


def test_a_tiny_loss_cannot_hide_a_wrong_sign():
    class Tiny(jk.Loss):
        def __call__(self, logits, returns):
            return 1e-15 * jk.LogGrowth()(logits, returns)

        def gradient(self, logits, returns):
            return -1e-15 * jk.LogGrowth().gradient(logits, returns)

    assert "gradient: closed against autodiff, ordinary" in failures(jk.verify(Tiny(), n_assets=8))


def test_a_loss_with_a_kink_passes():
    class Downside(jk.Loss):
        def __call__(self, logits, returns):
            earned = jk.allocate(logits) @ returns
            return 3 * jnp.maximum(-earned, 0) - earned

    assert all(jk.verify(Downside(), n_assets=8, seed=seed) for seed in range(10))


def test_the_worst_row_is_given_and_reproduces_the_error(x64):
    class Clipped(jk.LogGrowth):
        def gradient(self, logits, returns):
            return super().gradient(logits, jnp.maximum(returns, -0.99))

    result = jk.verify(Clipped(), n_assets=4)
    assert "near -1" in result.worst.where
    assert "gradient: closed against autodiff, ordinary" not in failures(result)
    row = result.worst.inputs
    right = jk.LogGrowth().gradient(**row)
    assert np.abs(Clipped().gradient(**row) - right).max() == pytest.approx(result.worst.error)
    assert "logits = [" in str(result)


def test_the_naive_power_form_fails_at_gamma_one():
    class Naive(jk.CRRA):
        def __call__(self, logits, returns):
            return (1 - (1 + jk.allocate(logits) @ returns) ** (1 - self.gamma)) / (1 - self.gamma)

    result = jk.verify(Naive(3.0), n_assets=3)
    assert not result.passed
    assert "gamma = 1.0: not finite" in result.worst.where


def test_a_penalty_on_the_logits_must_be_declared():
    class Ridge(jk.Loss):
        def __call__(self, logits, returns):
            return jk.LogGrowth()(logits, returns) + logits @ logits / 100

    assert [name.split()[0] for name in failures(jk.verify(Ridge(), 3))] == ["shift"] * 3
    assert jk.verify(Ridge(), 3, shift_invariant=False).passed


def test_bad_input_is_refused():
    class Flat(jk.LogGrowth):
        def hessian(self, logits, returns):
            return self.hessian_diagonal(logits, returns)

    for arguments, message in [
        ((Flat(), 3), "hessian has shape"),
        ((jk.CRRA,), "parentheses"),
        ((jk.CRRA(), 1), "n_assets"),
        ((jk.CRRA(), []), "n_assets"),
        ((jk.CRRA(), 10**6), "n_assets"),
    ]:
        with pytest.raises(jk.InputError, match=message):
            jk.verify(*arguments)


def of_weights(formula):
    return type("Own", (jk.Loss,), {"__call__": lambda _, logits, returns: formula(jk.allocate(logits), returns)})()


@pytest.mark.parametrize(
    "formula",
    [
        lambda w, y: ((1 + w @ y) ** -2 - 1) / 2,
        lambda w, y: ((1 + w @ y) ** -9 - 1) / 9,
        lambda w, y: jnp.abs(w - 1 / w.size).sum() / 1000 - jnp.log1p(w @ y),
        lambda w, y: w.max() / 100 - jnp.log1p(w @ y),
        lambda w, y: -jnp.log1p(w @ y - w @ w / 1000),
    ],
    ids=["textbook CRRA", "steep CRRA", "turnover from 1/N", "largest weight", "cost inside the log"],
)
def test_right_losses_as_people_write_them_pass(formula):
    loss = of_weights(formula)
    for seed in range(8):
        result = jk.verify(loss, n_assets=(2, 8), seed=seed)
        assert result.passed, result


def test_a_textbook_closed_form_is_not_blamed_for_rounding_near_ruin():
    class Steep(jk.Loss):
        def __call__(self, logits, returns):
            return ((1 + jk.allocate(logits) @ returns) ** -9 - 1) / 9

        def gradient(self, logits, returns):
            earned = jk.allocate(logits) @ returns
            return -jk.allocate(logits) * (returns - earned) * (1 + earned) ** -10

    assert all(jk.verify(Steep(), n_assets=2, seed=seed) for seed in range(8))


def test_a_gradient_that_is_nan_where_training_starts_fails():
    result = jk.verify(of_weights(lambda w, y: jnp.linalg.norm(w - 1 / w.size) - w @ y), n_assets=2)
    assert not result
    assert "equal logits: not finite" in result.worst.where


def test_a_loss_of_fixed_width_is_told_about_n_assets():
    with pytest.raises(jk.InputError, match=r"2 assets.*n_assets"):
        jk.verify(of_weights(lambda w, y: (w - jnp.ones(3) / 3) @ y))
