"""Lets the method's formulas work on one container's floats, or on arrays that have a value for each of many.

A round feeds one sample to each container, for which numpy would be slow. A scan feeds weeks to thousands, for which
Python would be.
"""

import math
from copy import copy
from typing import Any, TypeAlias

import numpy as np

Value: TypeAlias = Any
"""A number or a truth value, or an array of them."""


def maximum(one: Value, other: Value) -> Value:
    return np.maximum(one, other) if np.ndarray in (type(one), type(other)) else max(one, other)


def minimum(one: Value, other: Value) -> Value:
    return np.minimum(one, other) if np.ndarray in (type(one), type(other)) else min(one, other)


def where(condition: Value, then: Value, otherwise: Value) -> Value:
    if isinstance(condition, np.ndarray):
        return np.where(condition, then, otherwise)
    return then if condition else otherwise


def any_of(value: Value) -> Value:
    return np.count_nonzero(value) if isinstance(value, np.ndarray) else value


def round_up(value: Value) -> Value:
    return np.ceil(value).astype(np.int64) if isinstance(value, np.ndarray) else math.ceil(value)


def median(values: list[Value]) -> Value:
    return plain(np.median(values, axis=0))


def plain(value: Value) -> Value:
    """Of a value that numpy has given."""
    return value if isinstance(value, np.ndarray) else float(value)


def column(value: Value) -> Value:
    """To stand beside a row of single-precision values for each container."""
    return value.astype(np.float32)[:, np.newaxis] if isinstance(value, np.ndarray) else float(value)


def one_of(many: Value, position: int) -> Value:
    """One container's part of a value, a list or an object that holds many."""
    if isinstance(many, np.ndarray):
        return many[position].item() if many.ndim == 1 else many[position].copy()
    if isinstance(many, list):
        return [one_of(each, position) for each in many]
    one = copy(many)
    for name, value in getattr(many, "__dict__", {}).items():
        setattr(one, name, one_of(value, position))
    return one
