"""The values in a Keras configuration: tagged JSON objects, and nested lists and dictionaries of tensors."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from tflite_exporter.schema.errors import ConverterError
from tflite_exporter.schema.ir import dtypes
from tflite_exporter.schema.ir.graph import Value

MAX_VALUE_DEPTH = 32


class Reference(NamedTuple):
    """An output of one call of a layer."""

    layer: str
    call: int
    output: int


class Tensor(NamedTuple):
    """A value and the boolean mask of its valid time steps, if it has one."""

    value: Value
    mask: Value | None = None


def decode(stored: Any, depth: int = 0) -> Any:
    """Tuples become lists, and arrays, slices and references become what they stand for."""
    if not isinstance(stored, list | dict):
        return stored
    if depth > MAX_VALUE_DEPTH:
        raise ConverterError(f"a value in its configuration is nested more than {MAX_VALUE_DEPTH} levels deep")
    if isinstance(stored, list):
        return [decode(item, depth + 1) for item in stored]
    tag, content = stored.get("class_name"), stored.get("config")
    if tag == "__keras_tensor__":
        return reference(stored["config"]["keras_history"])
    if tag in ("__tuple__", "TensorShape"):
        items = content.get("value") if isinstance(content, dict) else content
        return decode(stored.get("items", items), depth + 1)
    if tag in ("__numpy__", "__tensor__"):
        array = np.array(stored["config"]["value"], dtypes.from_name(stored["config"]["dtype"]).numpy)
        return array if array.ndim else array.item()
    if tag == "__ellipsis__":
        return Ellipsis
    bounds = stored["config"] if tag == "__slice__" else stored
    if bounds.keys() == {"start", "stop", "step"}:
        return slice(*(decode(bounds[key], depth + 1) for key in ("start", "stop", "step")))
    if stored.get("type") == "ndarray":
        return decode(stored["value"], depth + 1)
    # Layers are parsed when their turn comes, and have their own limit of depth.
    return stored if tag is not None else {key: decode(item, depth + 1) for key, item in stored.items()}


def reference(stored: Any) -> Reference:
    layer, call, output = decode(stored)[:3]
    if type(layer) is not str or type(call) is not int or type(output) is not int or min(call, output) < 0:
        raise ValueError(f"{stored} does not name a layer's output")
    return Reference(layer, call, output)


def leaves(nested: Any) -> list[Any]:
    """In Keras's order, which sorts a dictionary's keys."""
    if type(nested) is list:
        return [leaf for item in nested for leaf in leaves(item)]
    if type(nested) is dict:
        return [leaf for key in sorted(nested) for leaf in leaves(nested[key])]
    if type(nested) is slice:
        return leaves([nested.start, nested.stop, nested.step])
    return [nested]


def map_leaves(function: Callable[[Any], Any], nested: Any) -> Any:
    if type(nested) is list:
        return [map_leaves(function, item) for item in nested]
    if type(nested) is dict:
        return {key: map_leaves(function, item) for key, item in nested.items()}
    if type(nested) is slice:
        return slice(*map_leaves(function, [nested.start, nested.stop, nested.step]))
    return function(nested)


def listed(item: Any) -> list[Any]:
    return item if type(item) is list else [item]
