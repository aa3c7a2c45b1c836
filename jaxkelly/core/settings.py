"""Immutable settings that check themselves.

A continuous setting (`real`) is a pytree leaf, so a grid over it compiles once and `jax.grad` can
reach it. Sizes and choices (`count`, `choice`) are static, because they decide a program's shape.
"""

import dataclasses
import inspect
import math
import numbers
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import equinox as eqx
import jax
import numpy as np

from jaxkelly.core.errors import InputError


def check_real(
    name: str, value: Any, *, above: float = -math.inf, at_least: float = -math.inf, at_most: float = math.inf
) -> None:
    """Refuse anything but a finite number in the range. Traced values are not known yet, and pass."""
    if isinstance(value, jax.core.Tracer):
        return
    number = np.asarray(value)
    is_number = number.ndim == 0 and number.dtype.kind in "fiu" and np.isfinite(number)
    if not (is_number and number > above and at_least <= number <= at_most):
        bounds = {"above": above, "at least": at_least, "at most": at_most}
        wanted = " and".join(f" {word} {bound:g}" for word, bound in bounds.items() if math.isfinite(bound))
        raise InputError(f"{name} must be a finite number{wanted}, not {describe(value)!r}.")


def check_count(name: str, value: Any, *, at_least: int = 1, at_most: int = 10**9) -> None:
    """Refuse anything but a whole number in the range."""
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or not at_least <= int(value) <= at_most:
        raise InputError(f"{name} must be a whole number from {at_least} to {at_most:,}, not {value!r}.")


def check_choice(name: str, value: Any, *, options: Sequence[Any]) -> None:
    """Refuse anything but one of the options."""
    if value not in options:
        raise InputError(f"{name} must be one of {', '.join(map(str, options))}, not {value!r}.")


def refuse_class(name: str, value: Any) -> None:
    """Refuse a class where its instance is meant."""
    if isinstance(value, type):
        raise InputError(f"{name} must be an instance: write {value.__name__}(), with the parentheses.")


def check_instance(name: str, value: Any, *, kind: type) -> None:
    """Refuse anything but an instance of `kind`."""
    if isinstance(value, type) and issubclass(value, kind):
        refuse_class(name, value)
    if not isinstance(value, kind):
        raise InputError(f"{name} must be a jk.{kind.__name__}, not a {type(value).__name__}.")


def checked(check: Callable[[str, Any], None], *, optional: bool = False, **field: Any) -> Any:
    """A field that `check(name, value)` inspects on construction. An optional one may be None."""
    if field.get("static"):
        field.setdefault("converter", _as_python_scalar)
    return eqx.field(metadata={"check": check, "optional": optional}, **field)


def real(default: float, **bounds: Any) -> Any:
    """A continuous setting."""
    return checked(partial(check_real, **bounds), default=default, converter=_as_leaf)


def count(default: int, **bounds: Any) -> Any:
    """A whole-number setting."""
    return checked(partial(check_count, **bounds), default=default, static=True)


def choice(*options: str) -> Any:
    """One of a few names; the first is the default."""
    return checked(partial(check_choice, options=options), default=options[0], static=True)


def sequence(check: Callable[[str, tuple[Any, ...]], None], default: tuple[Any, ...] | None, **field: Any) -> Any:
    """A static tuple of numbers, given as any sequence."""
    return checked(check, optional=default is None, default=default, converter=_as_tuple, static=True, **field)


def _as_python_scalar(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else value


def _as_tuple(values: Any) -> tuple[Any, ...] | None:
    if hasattr(values, "keys"):
        raise InputError("A setting is read in order and would lose these labels. Pass a list, in column order.")
    return None if values is None else tuple(np.ravel(values).tolist())


def _as_leaf(value: Any) -> Any:
    # np.float64 is a Python float to its reader and an array to eqx.filter_jit.
    return np.float64(value) if isinstance(value, int | float) and not isinstance(value, bool) else value


class Settings(eqx.Module):
    """The base of losses, learners and online rules."""

    def __check_init__(self) -> None:
        for field in dataclasses.fields(self):
            value = getattr(self, field.name)
            if "check" in field.metadata and not (value is None and field.metadata["optional"]):
                field.metadata["check"](f"{type(self).__name__}: {field.name}", value)


def describe(value: Any) -> Any:
    """Settings as plain dicts, lists and numbers, ready for JSON."""
    if isinstance(value, Settings):
        fields = {field.name: describe(getattr(value, field.name)) for field in dataclasses.fields(value)}
        return {"type": _type_name(type(value)), **fields}
    if isinstance(value, tuple | list):
        return [describe(item) for item in value]
    if isinstance(value, np.generic | np.ndarray | jax.Array):
        return {"type": "array", "dtype": value.dtype.name, "values": value.tolist()} if value.ndim else value.item()
    return value if isinstance(value, str | int | float | None) else {"type": repr(value)}


def rebuild(description: Any) -> Any:
    """The inverse of `describe`. A field that is left out takes its default.

    A description comes from a file, so it imports nothing: it can name only classes that are already defined.
    `jaxkelly.learners`, `jaxkelly.losses` and `jaxkelly.online` must therefore import their classes eagerly.
    """
    if isinstance(description, list):
        return tuple(rebuild(item) for item in description)
    if not isinstance(description, Mapping):
        return description
    fields = dict(description)
    name = fields.pop("type", None)
    if name == "array" and fields.keys() == {"values", "dtype"}:
        return np.array(fields["values"], fields["dtype"])
    known = {_type_name(kind): kind for kind in _subclasses(Settings) if not inspect.isabstract(kind)}
    if not isinstance(name, str) or name not in known:
        raise InputError(f"There is no type {name!r}. Import its module, or choose from {', '.join(sorted(known))}.")
    settings = [field.name for field in dataclasses.fields(known[name])]
    for field in fields.keys() - settings:
        raise InputError(f"{name} has no setting {field!r}. It has: {', '.join(settings) or 'none'}.")
    arguments = {field: rebuild(value) for field, value in fields.items()}
    try:
        return known[name](**arguments)
    except TypeError as error:
        raise InputError(f"{name} cannot be built from these settings: {error}.") from None


def _type_name(kind: type) -> str:
    """Built-ins go by their bare names, so that moving one between modules breaks no file."""
    return kind.__name__ if kind.__module__.startswith("jaxkelly.") else f"{kind.__module__}:{kind.__qualname__}"


def _subclasses(kind: type) -> Iterator[type]:
    subclasses: list[type] = kind.__subclasses__()
    for subclass in subclasses:
        yield subclass
        yield from _subclasses(subclass)
