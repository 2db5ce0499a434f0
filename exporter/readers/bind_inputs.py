"""Applies the user's input shapes and constant values to a model of any format."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from tflite_exporter.base.selection import Selection, plain_name
from tflite_exporter.schema.errors import ConverterError, suggestion
from tflite_exporter.schema.ir import dtypes
from tflite_exporter.schema.ir.constant import Constant
from tflite_exporter.schema.ir.dims import Dim, fresh_shape, is_static, may_equal, shape_text
from tflite_exporter.schema.ir.dtypes import Array
from tflite_exporter.schema.ir.graph import Value
from tflite_exporter.schema.ir.model import Model, Signature
from tflite_exporter.schema.tensorflow.tensors import checked_byte_count
from tflite_exporter.schema.tflite.stored import OPAQUE


def bind_inputs(model: Model, selection: Selection) -> dict[Value, Array]:
    """Apply --shape and --set. Returns the inputs that have become constants, with their values."""
    for name, sizes in selection.shapes.items():
        for _, value in _inputs_named(model, name):
            _set_shape(name, value, sizes)
    if selection.shapes:
        # TensorFlow's shape hints are now out of date, apart from their ranks. The nodes of a .tflite source keep their
        # shapes, because nothing infers those.
        for node in (node for node in model.nodes() if node.dialect not in ("tfl", OPAQUE)):
            for value in node.outputs:
                value.shape = value.shape and tuple(Dim() for _ in value.shape)
    constants = {}
    for name, given in selection.values.items():
        for signature, value in _inputs_named(model, name):
            constants[value] = _as_content(name, value, given)
            value.replace_uses(Value.of(Constant.of(constants[value], value.dtype), value.name, value.quantization))
            position = signature.graph.inputs.index(value)
            del signature.graph.inputs[position], signature.input_names[position]
    return constants


def _inputs_named(model: Model, name: str) -> list[tuple[Signature, Value]]:
    inputs = [
        (signature, label, value)
        for signature in model.signatures
        for label, value in zip(signature.input_names, signature.graph.inputs, strict=True)
    ]
    found = [(signature, value) for signature, label, value in inputs if plain_name(label) == plain_name(name)]
    found = found or [
        (signature, value) for signature, _, value in inputs if plain_name(value.name) == plain_name(name)
    ]
    if not found:
        labels = list(dict.fromkeys(label for _, label, _ in inputs))
        raise ConverterError(
            f"{name!r} is not an input; the inputs are: {', '.join(labels) or 'none'}.{suggestion(name, labels)}"
        )
    return found


def _set_shape(name: str, value: Value, sizes: Sequence[int | None]) -> None:
    if not all(size is None or (isinstance(size, int | np.integer) and -1 <= size < 2**31) for size in sizes):
        raise ConverterError(f"input {name!r}: {list(sizes)} is not a shape; use whole numbers, and None for unknown")
    if value.shape is not None and len(value.shape) != len(sizes):
        raise ConverterError(
            f"input {name!r} has the shape {shape_text(value.shape)}, so {shape_text(sizes)} cannot replace it; "
            f"give {len(value.shape)} dimensions"
        )
    value.shape = fresh_shape(None if size is None else int(size) for size in sizes)


def _as_content(name: str, value: Value, given: Any) -> Array:
    """Text is read as JSON in any letter case, with or without a list's brackets, unless the input is a string."""
    problem = f"input {name!r} is {value.dtype}{shape_text(value.shape)}, and cannot be set to {given!r}"
    try:
        if isinstance(given, str) and value.dtype is not dtypes.STRING:
            text = re.sub("inf(inity)?", "Infinity", given.lower()).replace("nan", "NaN")
            items = json.loads(f"[{text}]")
            given = items[0] if len(items) == 1 else items
        array = dtypes.as_array(given, value.dtype)
        exact = not (value.dtype.is_integer or value.dtype is dtypes.BOOL) or np.array_equal(array, given)
        if value.shape and is_static(value.shape) and array.ndim == 0:
            sizes = tuple(map(int, value.shape))
            checked_byte_count(value.dtype, sizes)
            array = np.broadcast_to(array, sizes)
    except (OverflowError, RecursionError, TypeError, ValueError) as error:
        # This is how JSON and NumPy refuse what is not an array of this type.
        raise ConverterError(f"{problem}; give a number, true, false or a list such as [1, 2]") from error
    fits = value.shape is None or (array.ndim == value.rank and all(map(may_equal, array.shape, value.shape)))
    if not exact or not fits:
        raise ConverterError(f"{problem}; give a value of that type and shape")
    return array
