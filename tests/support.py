"""Generated data, and small strategies that many tests share so that they share compilations too."""

import jax.numpy as jnp
import numpy as np
import pandas as pd

import jaxkelly as jk

TREES = jk.KellyBoost(n_rounds=8, max_depth=2, max_bin=32)
LEARNERS = {
    "equal-weight": jk.EqualWeight(),
    "constant-kelly": jk.ConstantKelly(),
    "kellyboost": jk.Committee(TREES, size=2),
    "tree-argmax": jk.KellyBoost(jk.ArgmaxCrossEntropy(), n_rounds=8, max_depth=2, subsample=0.7, colsample=0.5),
    "mlp": jk.Committee(jk.MLP(hidden=(8,), n_steps=30), size=2),
    "mlp-argmax": jk.MLP(jk.ArgmaxCrossEntropy(), hidden=(8,), n_steps=30, batch_size=None),
    "two-stage": jk.TwoStage(n_rounds=8, max_depth=2, max_bin=32),
}


class MeanVariance(jk.Loss):
    """A user's loss, with no closed forms and a plain Python setting."""

    aversion: float = 2.0

    def __call__(self, logits, returns):
        earned = jnp.sum(jk.allocate(logits) * returns)
        return self.aversion / 2 * earned**2 - earned


def random_prices(n_rows=420, n_assets=3, seed=0):
    returns = np.random.default_rng(seed).normal(0.0004, 0.012, (n_rows, n_assets))
    dates = pd.bdate_range("2015-01-01", periods=n_rows, name="date")
    return pd.DataFrame(100 * np.cumprod(1 + returns, axis=0), dates, list("ABCDEFGHIJ"[:n_assets]))


def dated(rows, columns="AB"):
    return pd.DataFrame(np.array(rows, float), pd.bdate_range("2020-01-01", periods=len(rows)), list(columns))


def training_rows(n_rows=200, n_features=27, n_assets=3, seed=0):
    """Features with gaps, and returns in which the first feature favours the first asset."""
    rng = np.random.default_rng(seed)
    features, returns = rng.normal(size=(n_rows, n_features)), rng.normal(0, 0.05, (n_rows, n_assets))
    returns[:, 0] += 0.03 * np.sign(features[:, 0])
    features[rng.random(features.shape) < 0.05] = np.nan
    return features, returns


def softmax(logits):
    weights = np.exp(logits - np.max(logits, axis=-1, keepdims=True))
    return weights / weights.sum(axis=-1, keepdims=True)
