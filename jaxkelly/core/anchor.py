"""The anchor: the fixed allocation that a cautious learner starts from, and falls back on.

It is given as "equal" for 1/N, as one asset's name such as "cash", as weights by name, or as weights in
column order. Learners see no names, so entry points call `place_anchors` first.
"""

import dataclasses
from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxkelly.core.errors import InputError
from jaxkelly.core.settings import Settings, check_real, checked

type Anchor = Any

_SMOOTHING = 0.05


def anchor_setting() -> Any:
    """A field that holds an anchor, 1/N by default."""
    return checked(_check_anchor, default="equal", converter=_as_static, static=True)


def anchor_weights(anchor: Anchor, n_assets: int, dtype: Any, name: str = "anchor") -> Float[Array, " assets"]:
    """The anchor's weights, in column order. `name` is the setting that holds it."""
    if anchor == "equal":
        return jnp.full(n_assets, 1 / n_assets, dtype)
    if _is_named(anchor):
        raise InputError("This anchor names assets, and there are no names here. Give its weights in column order.")
    if len(anchor) != n_assets:
        raise InputError(f"{name} has {len(anchor)} weights for {n_assets} assets.")
    return jnp.asarray(np.divide(anchor, sum(anchor)), dtype)


def anchor_logits(weights: Float[Array, " assets"]) -> Float[Array, " assets"]:
    """Logits to start from. An anchor with zeros is first mixed with 5% of 1/N, since -inf could never move."""
    smoothed = (1 - _SMOOTHING) * weights + _SMOOTHING / weights.size
    return jnp.log(jnp.where(jnp.all(weights > 0), weights, smoothed))


def place_anchors[Anchored: Settings](settings: Anchored, assets: Iterable[Hashable]) -> Anchored:
    """The settings, with every anchor in them that names assets turned into weights in the order of `assets`."""
    assets = list(assets)
    changes: dict[str, Any] = {}
    for field in dataclasses.fields(settings):
        value = getattr(settings, field.name)
        if field.metadata.get("check") is _check_anchor and _is_named(value):
            changes[field.name] = _in_order(value, assets)
        elif isinstance(value, Settings) and (placed := place_anchors(value, assets)) is not value:
            changes[field.name] = placed
    return dataclasses.replace(settings, **changes) if changes else settings


def check_weights(name: str, weights: Sequence[Any], **bounds: float) -> None:
    """Refuse weights that are out of bounds, or do not sum to one."""
    for weight in weights:
        check_real(f"each of {name}", weight, **bounds)
    if abs(sum(weights) - 1) > 1e-6:
        raise InputError(f"{name} must sum to 1, not {sum(weights):g}.")


def _in_order(anchor: Anchor, assets: list[Hashable]) -> tuple[float, ...]:
    weights = [0.0] * len(assets)
    for name, weight in [(anchor, 1.0)] if isinstance(anchor, str) else anchor:
        matches = [asset for asset in assets if asset == name]
        matches = matches or [asset for asset in assets if str(asset).lower() == str(name).lower()]
        if len(matches) != 1:
            raise InputError(f"anchor: there is no asset {name!r} among {', '.join(map(repr, assets[:12]))}.")
        weights[assets.index(matches[0])] += weight
    return tuple(weights)


def _is_named(anchor: Anchor) -> bool:
    return anchor != "equal" and (isinstance(anchor, str) or any(isinstance(entry, tuple) for entry in anchor))


def _as_static(anchor: Anchor) -> Anchor:
    if hasattr(anchor, "items"):
        return tuple(anchor.items())
    if isinstance(anchor, str):
        return anchor
    return tuple(anchor) if isinstance(anchor, list | tuple) else tuple(np.ravel(anchor).tolist())


def _check_anchor(name: str, anchor: Anchor) -> None:
    if isinstance(anchor, str):
        return
    are_pairs = all(isinstance(entry, tuple) and len(entry) == 2 for entry in anchor)
    check_weights(name, [weight for _, weight in anchor] if are_pairs else anchor, at_least=0)
