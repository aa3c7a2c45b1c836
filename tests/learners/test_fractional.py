import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import jaxkelly as jk
from jaxkelly.core.anchor import place_anchors
from jaxkelly.core.moves import cap_weights
from tests.support import TREES, training_rows

FEATURES, RETURNS = training_rows()


class Fixed(jk.Model, jk.Learner):
    """Always wants the same weights."""

    weights: tuple = (0.7, 0.2, 0.1)

    def fit(self, features, returns, row_weight, key):
        return self

    def __call__(self, features):
        return jax.numpy.asarray(self.weights)


def weights_of(learner, tradable=None):
    return jk.fit(learner, FEATURES, RETURNS).predict(FEATURES[0], tradable)


def test_it_blends_with_the_anchor_among_the_tradable_assets():
    learner = jk.Fractional(Fixed(), 0.25, anchor=[0, 0.5, 0.5])
    assert_allclose(weights_of(learner), [0.175, 0.425, 0.4], atol=1e-7)
    assert_allclose(weights_of(learner, [True, False, True]), [0.25 * 7 / 8, 0, 0.25 / 8 + 0.75], atol=1e-7)


def test_a_cap_is_never_exceeded_though_the_learner_is_float32():
    learner = jk.Fractional(Fixed(), 1.0, cap=0.6)
    for tradable, expected in [(None, [0.6, 0.8 / 3, 0.4 / 3]), ([True, False, True], [0.6, 0, 0.4])]:
        weights = weights_of(learner, tradable)
        assert_allclose(weights, expected, atol=1e-5)
        assert weights.max() <= 0.6


def test_capping_agrees_with_cutting_and_sharing_until_nothing_is_over(x64):
    rng = np.random.default_rng(0)
    for weights, cap in zip(rng.dirichlet(np.full(6, 0.7), 50), rng.uniform(1 / 6, 0.6, 50), strict=True):
        expected = weights
        while expected.max() > cap:
            is_full = expected >= cap
            expected = np.where(is_full, cap, expected * (1 - cap * is_full.sum()) / expected[~is_full].sum())
        assert_allclose(jax.jit(cap_weights)(weights, cap, np.ones(6, bool)), expected, atol=1e-8)
    alone, tradable = np.eye(6)[0], np.arange(6) < 4
    assert_allclose(jax.jit(cap_weights)(alone, 0.4, tradable), [0.4, 0.2, 0.2, 0.2, 0, 0])
    assert_allclose(jax.jit(cap_weights)(alone, 0.25, tradable), 0.25 * tradable)


@pytest.mark.parametrize("untrained", [jk.Committee(jk.KellyBoost(n_rounds=0), size=2), jk.MLP(n_steps=0)])
def test_logits_start_at_the_anchor_smoothed_where_it_holds_zeros(untrained):
    for anchor, expected in [([0.5, 0.3, 0.2], [0.5, 0.3, 0.2]), ([0, 0, 1], 0.05 / 3 + np.array([0, 0, 0.95]))]:
        assert_allclose(weights_of(jk.Fractional(untrained, 1.0, anchor, start_at_anchor=True)), expected, atol=1e-6)


def test_anchors_are_placed_by_name_inside_any_learner():
    inner = jk.KellyBoost(jk.Regularised(anchor={"b": 0.4, "a": 0.6}))
    placed = place_anchors(jk.Fractional(jk.Committee(inner), anchor="cash"), ["a", "CASH", "b"])
    assert_array_equal([placed.anchor, placed.learner.learner.loss.anchor], [[0, 1, 0], [0.6, 0, 0.4]])
    with pytest.raises(jk.InputError, match="no asset 'cash' among 'a', 'b'"):
        place_anchors(jk.Guarded("cash"), ["a", "b"])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"cap": 0.2}, "cap needs at least 5 assets, and there are 3"),
        ({"anchor": [0.5, 0.5]}, "2 weights for 3 assets"),
        ({"anchor": [0.5, 0.4, 0.0]}, "must sum to 1"),
        ({"anchor": [1.5, -0.5, 0.0]}, "at least 0"),
        ({"fraction": 1.5}, "fraction"),
        ({"pace": 0}, "pace"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(jk.InputError, match=message):
        jk.fit(jk.Fractional(TREES, **settings), FEATURES, RETURNS)


def test_a_learner_without_logits_cannot_start_at_the_anchor():
    with pytest.raises(jk.InputError, match="EqualWeight lacks"):
        weights_of(jk.Fractional(jk.EqualWeight(), start_at_anchor=True))


def test_an_inner_cap_bounds_the_anchor_among_the_tradable_assets(tmp_path):
    learner = jk.Fractional(jk.Fractional(jk.EqualWeight(), cap=0.6), 0.5, anchor=[0.5, 0.5, 0])
    model = jk.fit(learner, FEATURES, RETURNS)
    model.save(tmp_path / "model.jk")
    for result in (model, jk.load(tmp_path / "model.jk")):
        assert_allclose(result.predict(FEATURES[0], [True, False, True]), [0.6, 0, 0.4], atol=1e-5)


def test_an_anchor_above_an_inner_cap_needs_an_outer_cap():
    inner = jk.Fractional(Fixed(), 1.0, cap=0.4)
    with pytest.raises(jk.InputError, match=r"anchor has a weight of 1, above cap=0\.4 .* outer Fractional"):
        weights_of(jk.Fractional(inner, 0.5, [0, 0, 1]))
    assert_allclose(weights_of(jk.Fractional(inner, 0.5, [0, 0, 1], cap=1)), [0.2, 0.2, 0.6], atol=1e-5)
    assert_allclose(weights_of(jk.Fractional(inner, 0.5, [0, 0, 1], cap=0.4)), [0.3, 0.3, 0.4], atol=1e-5)
