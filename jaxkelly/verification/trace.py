"""The curvature that a boosting fit met, round by round."""

from operator import itemgetter
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jax import lax
from jaxtyping import Array

from jaxkelly.backtest.fit import FittedModel, training_tables
from jaxkelly.core import curvature
from jaxkelly.core.errors import InputError
from jaxkelly.core.programs import jit_current_code
from jaxkelly.core.settings import check_instance
from jaxkelly.data.tables import Table, is_labelled, match_columns
from jaxkelly.engine.centering import split_offsets, subtract_offsets
from jaxkelly.engine.devices import Hardware, compute_on_host
from jaxkelly.learners import Committee, KellyBoost
from jaxkelly.learners.base import Features, Returns, RowWeight
from jaxkelly.learners.trees.forest import Forest, Tree
from jaxkelly.losses.base import Masked


def curvature_trace(
    model: FittedModel, features: Table, returns: Table, *, row_weight: Table | None = None
) -> pd.DataFrame:
    """Replay a fitted `KellyBoost`, or a committee of them, on its training rows in float64.

    Each round's row describes the loss's exact Hessians before that round's step, whichever curvature
    and solver the fit used. Means are over the weighted rows, the leaves that hold any, and the members.

    Returns:
        A row per round, with the columns
        `loss`;
        `negative_share` and `off_diagonal_mass`, as in `jk.curvature`;
        `cosine_full` and `size_full`, the "full" leaf step's angle to the diagonal step and its length over it;
        `cosine_full_summed` and `size_full_summed`, likewise;
        `eigenvalue_0` and onward, the mean of the rows' ascending eigenvalues.
    """
    check_instance("model", model, kind=FittedModel)
    inputs, labels, weight = training_tables(features, returns, row_weight)
    inputs = match_columns(inputs, model.feature_names, "features", model.labelled and is_labelled(features))
    labels = match_columns(labels, model.asset_names, "returns", model.labelled and is_labelled(returns))
    policy, offsets = split_offsets(model.policy)
    rows = [np.asarray(table)[weight > 0] for table in (subtract_offsets(inputs.to_numpy(), offsets), labels, weight)]
    Hardware().check_memory("The trace", 48 * labels.size * labels.shape[1])
    with compute_on_host("float64"):
        traces = [jax.device_get(_replay(*member, *jax.device_put(rows))) for member in _members(model.learner, policy)]
    columns = jax.tree.map(lambda *members: np.mean(members, axis=0), *traces)
    spectrum = pd.DataFrame(columns.pop("spectrum")).add_prefix("eigenvalue_")
    order = ["loss", "negative_share", "off_diagonal_mass", "cosine_full", "size_full"]
    order += ["cosine_full_summed", "size_full_summed"]
    return pd.DataFrame(columns)[order].join(spectrum).rename_axis("round")


def _members(learner: Any, policy: Any) -> list[tuple[KellyBoost, Forest]]:
    if isinstance(learner, KellyBoost):
        return [(learner, policy.forest)]
    if not isinstance(learner, Committee):
        raise InputError(f"A curvature trace needs a KellyBoost or a Committee of them, not {type(learner).__name__}.")
    members = (jax.tree.map(itemgetter(index), policy.members) for index in range(learner.size))
    return [pair for member in members for pair in _members(learner.learner, member)]


@jit_current_code
def _replay(
    learner: KellyBoost, forest: Forest, features: Features, returns: Returns, row_weight: RowWeight
) -> dict[str, Array]:
    loss, n_leaves = Masked(learner.loss), 2**learner.max_depth

    def mean(values: Array) -> Array:
        return jnp.tensordot(row_weight / jnp.sum(row_weight), values, 1)

    def one_round(logits: Returns, trees: Tree) -> tuple[Returns, dict[str, Array]]:
        gradient, hessian = jax.vmap(loss.gradient)(logits, returns), jax.vmap(loss.hessian)(logits, returns)
        leaf = jax.vmap(lambda tree: jax.vmap(tree.leaf)(features))(trees)

        def sums(values: Array) -> Array:
            by_row = jnp.moveaxis(values, 0, -1)
            return jax.vmap(lambda leaf: curvature.leaf_sums(by_row, leaf, row_weight, n_leaves))(leaf)

        diagonal = jnp.abs(jnp.diagonal(hessian, axis1=1, axis2=2))
        plain = curvature.diagonal_step(sums(gradient), sums(diagonal), learner.reg_lambda)
        found = {
            "loss": mean(jax.vmap(loss)(logits, returns)),
            "negative_share": mean(curvature.negative_share(hessian)),
            "off_diagonal_mass": mean(curvature.off_diagonal_mass(hessian)),
            "spectrum": mean(curvature.spectrum(hessian)),
        }
        for solver, summed in {"full": curvature.rectify(hessian), "full_summed": hessian}.items():
            step = curvature.full_step(sums(gradient), sums(summed), learner.reg_lambda)
            found[f"cosine_{solver}"] = jnp.nanmean(curvature.cosine(plain, step))
            found[f"size_{solver}"] = jnp.nanmean(jnp.linalg.norm(step, axis=-1) / jnp.linalg.norm(plain, axis=-1))
        return logits + jnp.sum(jax.vmap(lambda tree, leaf: tree.leaves[leaf])(trees, leaf), axis=0), found

    per_round = returns.shape[1] if learner.separate_trees else 1
    rounds = jax.tree.map(lambda part: part.reshape(learner.n_rounds, per_round, *part.shape[1:]), forest.trees)
    return lax.scan(one_round, jnp.broadcast_to(forest.start.astype(returns.dtype), returns.shape), rounds)[1]
