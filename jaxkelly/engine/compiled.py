"""A bounded cache of compiled programs. JAX keeps every program, so a grid over sizes would exhaust the memory."""

import threading
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cache, lru_cache, partial, wraps
from typing import Any, Self

import equinox as eqx
import jax
from jaxtyping import PyTree

from jaxkelly.core.allocator import release_freed_memory

MOST_PROGRAMS = 32


@jax.tree_util.register_static
@dataclass(frozen=True)
class Outline:
    """All of a pytree but the values of its arrays. Pytrees with equal outlines share a program."""

    structure: Any
    leaves: tuple[tuple[Any, Any], ...]

    @classmethod
    def split(cls, tree: PyTree) -> tuple[Self, list[Any]]:
        """A pytree's outline and its arrays."""
        leaves, structure = jax.tree.flatten(tree)
        rest = tuple((None, leaf.shape) if eqx.is_array(leaf) else (type(leaf), leaf) for leaf in leaves)
        return cls(structure, rest), [leaf for leaf, (kind, _) in zip(leaves, rest, strict=True) if kind is None]

    def fill(self, arrays: list[Any]) -> PyTree:
        """The inverse of `split`."""
        remaining = iter(arrays)
        return self.structure.unflatten([next(remaining) if kind is None else leaf for kind, leaf in self.leaves])


def cache_programs[Program](build_program: Callable[..., Program]) -> Callable[..., Program]:
    """Cache the last `MOST_PROGRAMS` results of `build_program`. Threads that pass equal arguments share one call."""
    cache_lock = threading.Lock()

    @lru_cache(MOST_PROGRAMS)
    def get_entry(*key: Hashable) -> tuple[Any, Callable[[], Program]]:
        release_freed_memory()
        return threading.Lock(), cache(partial(build_program, *key))

    @wraps(build_program)
    def get_program(*key: Hashable) -> Program:
        with cache_lock:
            entry_lock, build_once = get_entry(*key)
        with entry_lock:
            return build_once()

    return get_program
