"""Telling when a user's code has changed.

JAX caches a program by its function and static arguments, and so misses an edit to a global, a helper or a closure
that a user's class reads. A digest of a fresh trace covers all of them.
"""

import dataclasses
import hashlib
import json
import uuid
from collections.abc import Callable, Iterator
from functools import wraps
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import Literal

from jaxkelly.core.settings import describe


def digest(*parts: Any) -> str:
    """Compute 128 bits of the SHA-256 of arrays and of JSON values."""
    total = hashlib.sha256()
    for part in parts:
        if isinstance(part, jax.Array) and jnp.issubdtype(part.dtype, jax.dtypes.prng_key):
            part = jax.random.key_data(part)
        if hasattr(part, "__array__"):
            array = np.asarray(part, order="C")
            total.update(f"{array.dtype}{array.shape}".encode())
            total.update(array.reshape(-1).view(np.uint8).data)
        else:
            total.update(json.dumps([part], default=describe).encode())
    return total.hexdigest()[:32]


def find_user_code(value: Any) -> Iterator[Any]:
    """Yield the outermost objects within `value` that are neither jaxkelly's or Equinox's classes nor plain values."""
    if isinstance(value, eqx.Module) and type(value).__module__.startswith(("jaxkelly.", "equinox.")):
        value = [getattr(value, field.name) for field in dataclasses.fields(value)]
    if isinstance(value, tuple | list):
        for item in value:
            yield from find_user_code(item)
    elif not (isinstance(value, str | int | float | None) or eqx.is_array(value)):
        yield value


def is_built_in(value: Any) -> bool:
    """Whether `value` holds no user code, so that the libraries' versions determine what it computes."""
    return not list(find_user_code(value))


def digest_program(function: Callable[..., Any], *arguments: Any) -> str:
    """Trace `function` anew on the shapes of `arguments`, and digest its program and the constants that it holds."""
    arrays, static = eqx.partition(arguments, eqx.is_array)
    traced = jax.jit(lambda arrays: eqx.filter(function(*eqx.combine(arrays, static)), eqx.is_array)).trace(arrays)
    text = traced.lower().as_text()
    if "callback" in text and "stablehlo.custom_call" in text:
        return uuid.uuid4().hex  # A callback runs Python that the trace does not show, so it matches nothing.
    return digest(text, *_iterate_constants(traced.jaxpr))


def _iterate_constants(program: Any) -> Iterator[Any]:
    """Yield the arrays that a program closes over, which JAX leaves out of its text."""
    yield from getattr(program, "consts", ())
    jaxpr = getattr(program, "jaxpr", program)
    inputs = [variable for equation in jaxpr.eqns for variable in equation.invars]
    yield from (variable.val for variable in (*inputs, *jaxpr.outvars) if isinstance(variable, Literal))
    for equation in jaxpr.eqns:
        for parameter in equation.params.values():
            for inner in parameter if isinstance(parameter, tuple | list) else [parameter]:
                if hasattr(inner, "eqns"):
                    yield from _iterate_constants(inner)


def jit_current_code[**Parameters, Result](
    function: Callable[Parameters, Result], **options: Any
) -> Callable[Parameters, Result]:
    """As `eqx.filter_jit`, but recompile whenever the user code in the first argument traces differently."""

    def call_version(version: str | None, args: Any, kwargs: Any) -> Result:
        return function(*args, **kwargs)

    call_version.__name__ = function.__name__
    jitted = eqx.filter_jit(call_version, **options)

    @wraps(function)
    def call(*args: Parameters.args, **kwargs: Parameters.kwargs) -> Result:
        if args and is_built_in(args[0]):
            return jitted(None, args, kwargs)
        if any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves((args, kwargs))):
            return function(*args, **kwargs)  # The caller's trace takes it in.
        return jitted(digest_program(call_version, None, args, kwargs), args, kwargs)

    return call
