"""A program is never reused after something that a user's class reads has changed."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

import jaxkelly as jk
from tests.support import training_rows

FEATURES, RETURNS = training_rows()
TARGET = {}


class TargetLoss(jk.Loss):
    def __call__(self, logits, returns):
        return jnp.sum((jk.allocate(logits) - TARGET["weights"]) ** 2)


class TargetPolicy(jk.Model):
    fitted_weights: jax.Array

    def __call__(self, features):
        return (self.fitted_weights + TARGET["weights"]) / 2


class TargetLearner(jk.Learner):
    def fit(self, features, returns, row_weight, key):
        return TargetPolicy(jnp.asarray(TARGET["weights"]))


class TargetRule(jk.OnlineRule):
    def init(self, n_assets):
        return jnp.zeros(())

    def weights(self, state):
        return state + TARGET["weights"]

    def update(self, state, returns):
        return state


RUNS = {
    "loss": lambda: jk.fit(jk.MLP(TargetLoss(), hidden=(), learning_rate=0.03), FEATURES, RETURNS).predict(FEATURES),
    "learner and model": lambda: jk.fit(TargetLearner(), FEATURES, RETURNS).predict(FEATURES),
    "online rule": lambda: jk.run_online(TargetRule(), RETURNS).weights,
}


@pytest.mark.parametrize("run", RUNS.values(), ids=RUNS)
def test_a_changed_global_gives_new_weights(run):
    for weights in ([0.6, 0.3, 0.1], [0.2, 0.2, 0.6]):
        TARGET["weights"] = np.array(weights)
        assert_allclose(run()[0], weights, atol=0.01)
