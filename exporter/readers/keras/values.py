"""The values in a Keras configuration: tagged JSON objects, and nested lists and dictionaries of tensors."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from tflite_exporter.schema.errors import ConverterError, InvalidNode
from tflite_exporter.schema.ir import dtypes
from tflite_exporter.schema.ir.dims import Dim
from tflite_exporter.schema.ir.graph import Value

MAX_VALUE_DEPTH = 32
# What a parameter of a layer or a function may be annotated with, besides `Value` and Python's own classes.
Axes: TypeAlias = int | list[int]
# A tensor, or numbers that are left as they are, so that they can take the type of another operand.
Operand: TypeAlias = Any
# Like `Operand`, but a float64 tensor is not replaced with its `LayerCall.float32_form`.
Exact: TypeAlias = Any
# A tensor that is cast to a float type first.
Real: TypeAlias = Value
TypeName: TypeAlias = str | dtypes.DType


class Reference(NamedTuple):
    """An output of one call of a layer."""

    layer: str
    call: int
    output: int


class Tensor:
    """A value and the boolean mask of its valid time steps, if it has one.

    Keras keeps a mask on the tensor object, so a layer that returns its input passes the mask on, and a layer that
    takes the mask off does so for all that read the tensor later.
    """

    __slots__ = ("mask", "value")

    def __init__(self, value: Value, mask: Value | None = None) -> None:
        self.value = value
        self.mask = mask


def field(stored: Any, key: str, *classes: type) -> Any:
    """An entry of a JSON object, which must be of one of these classes. A missing one counts as None."""
    if not isinstance(stored, dict):
        raise InvalidNode(f"it has {stored!r:.80} in the place of an object with {key}")
    if classes and type(stored.get(key)) not in classes:
        raise InvalidNode(f"its {key} cannot be {stored[key]!r:.80}" if key in stored else f"its {key} is missing")
    return stored.get(key)


def dictionaries_in(config: Any) -> Iterator[dict[str, Any]]:
    """Every object in a JSON value, at any depth."""
    pending = [config]
    for item in pending:
        if isinstance(item, dict):
            yield item
        pending += item.values() if isinstance(item, dict) else item if isinstance(item, list) else ()


def is_operand(given: Any) -> bool:
    return all(map(is_operand, given)) if type(given) is list else isinstance(given, Value | Dim) or is_numbers(given)


def _of_class(*classes: type) -> Callable[[Any], bool]:
    return lambda given: type(given) in classes


_ANNOTATIONS: dict[str, Callable[[Any], bool]] = {
    "Axes": lambda given: all(type(axis) is int for axis in listed(given)),
    "bool": _of_class(bool, int),
    "dict[str, Any]": _of_class(dict),
    "Exact": is_operand,
    "float": _of_class(float, int),
    "int": _of_class(int),
    "None": _of_class(type(None)),
    "Operand": is_operand,
    "Real": _of_class(Value),
    "str": _of_class(str),
    "TypeName": _of_class(str, dtypes.DType),
    "Value": _of_class(Value),
}


def fits(annotation: str, given: Any) -> bool:
    """Anything fits an annotation that is not in `_ANNOTATIONS`, such as `Any`."""
    if " | " in annotation:
        return any(fits(word, given) for word in annotation.split(" | "))
    if annotation.startswith("list["):
        return type(given) is list and all(fits(annotation[5:-1], item) for item in given)
    return annotation not in _ANNOTATIONS or _ANNOTATIONS[annotation](given)


def is_numbers(given: Any) -> bool:
    if isinstance(given, np.ndarray):
        return given.dtype.kind in "biuf"
    return all(map(is_numbers, given)) if type(given) is list else isinstance(given, int | float)


def tensors_in(nested: Any) -> list[Value]:
    """The leaves of an argument that may hold nothing but tensors and None."""
    found = [leaf for leaf in leaves(nested) if leaf is not None]
    if not all(isinstance(leaf, Value) for leaf in found):
        raise InvalidNode(f"it is given {nested!r:.80} in the place of tensors")
    return found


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
        return reference(field(content, "keras_history", list, dict))
    if tag in ("__tuple__", "TensorShape"):
        items = content.get("value") if isinstance(content, dict) else content
        return decode(stored.get("items", items), depth + 1)
    if tag in ("__numpy__", "__tensor__"):
        if field(content, "dtype", str).startswith(("str", "bytes", "object")):
            return decode(field(content, "value"), depth + 1)
        dtype = dtypes.from_name(field(content, "dtype", str))
        try:
            array = np.array(field(content, "value"), dtype.numpy)
        except TypeError as error:
            raise InvalidNode(f"an array in it holds other things than {dtype}") from error
        return array if array.ndim else array.item()
    if tag == "__bytes__":
        return field(content, "value", str)
    if tag == "__ellipsis__":
        return Ellipsis
    bounds = field(stored, "config", dict) if tag == "__slice__" else stored
    if bounds.keys() == {"start", "stop", "step"}:
        limits = [decode(bounds[key], depth + 1) for key in ("start", "stop", "step")]
        if any(isinstance(limit, dict) for limit in limits):
            raise InvalidNode(f"{limits!r:.80} are not the bounds of a slice")
        return slice(*limits)
    if stored.get("type") == "ndarray":
        return decode(field(stored, "value"), depth + 1)
    # Layers are parsed when their turn comes, and have their own limit of depth.
    return stored if tag is not None else {key: decode(item, depth + 1) for key, item in stored.items()}


def reference(stored: Any) -> Reference:
    layer, call, output = listed(decode(stored))[:3]
    if type(layer) is not str or type(call) is not int or type(output) is not int or min(call, output) < 0:
        raise ValueError(f"{stored} does not name a layer's output")
    return Reference(layer, call, output)


def leaves(nested: Any) -> list[Any]:
    """Flatten nested lists, dictionaries and slices in Keras's order, which sorts a dictionary's keys."""
    if type(nested) is list:
        return [leaf for item in nested for leaf in leaves(item)]
    if type(nested) is dict:
        return [leaf for key in sorted(nested) for leaf in leaves(nested[key])]
    if type(nested) is slice:
        return leaves([nested.start, nested.stop, nested.step])
    return [nested]


def references_in(nested: Any) -> list[Reference]:
    return [leaf for leaf in leaves(nested) if type(leaf) is Reference]


def map_leaves(function: Callable[[Any], Any], nested: Any) -> Any:
    if type(nested) is list:
        return [map_leaves(function, item) for item in nested]
    if type(nested) is dict:
        return {key: map_leaves(function, item) for key, item in nested.items()}
    if type(nested) is slice:
        return slice(*map_leaves(function, [nested.start, nested.stop, nested.step]))
    return function(nested)


def unmasked_tensors(nested: Any) -> Any:
    """The same structure, with each `Value` wrapped in a `Tensor` that has no mask."""
    return map_leaves(lambda leaf: Tensor(leaf) if isinstance(leaf, Value) else leaf, nested)


def listed(item: Any) -> list[Any]:
    return item if type(item) is list else [item]
