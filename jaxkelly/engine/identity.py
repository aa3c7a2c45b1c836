"""Digests of everything that a fit's result depends on, apart from its data."""

from functools import cache
from importlib import import_module
from pathlib import Path

import equinox as eqx
import jax

from jaxkelly.core.programs import digest, is_built_in
from jaxkelly.core.settings import describe
from jaxkelly.learners.base import Learner

LIBRARIES = ("jaxkelly", "jax", "jaxlib", "equinox", "optax", "numpy")


def software() -> dict[str, str]:
    """The libraries' versions. jaxkelly's source counts too, since a checkout changes under one version."""
    return {name: import_module(name).__version__ for name in LIBRARIES} | {"jaxkelly's source": _source_digest()}


@cache
def _source_digest() -> str:
    return digest(*(path.read_text("utf-8") for path in sorted(Path(__file__).parents[1].rglob("*.py"))))[:12]


def settings_digest(learner: Learner) -> str:
    """A learner's settings. For one with a user's code in it, `code_digest` covers all but the arrays."""
    arrays = filter(eqx.is_array, jax.tree.leaves(learner))
    return digest(describe(learner) if is_built_in(learner) else type(learner).__qualname__, *arrays)
