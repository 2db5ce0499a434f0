"""Calls a model of a running Keras, 2 or 3, for inference, with its inputs and outputs as flat lists."""

from __future__ import annotations

import importlib
from collections.abc import Iterator, Sequence
from typing import Any

from tflite_exporter.schema.errors import ConverterError
from tflite_exporter.schema.ir import dtypes
from tflite_exporter.schema.ir.dtypes import DType


def call_model(keras_model: Any, inputs: Sequence[Any]) -> Any:
    """`inputs` are in the order of `input_specs`."""
    arguments, keywords = _packed(_declared_arguments(keras_model), iter(inputs))
    return keras_model(*arguments, **{**keywords, "training": False})


def input_specs(keras_model: Any) -> list[Any]:
    """Objects with a `name`, which may be None, a `shape` and a `dtype`."""
    return flattened(_declared_arguments(keras_model))


def flattened(nested: Any) -> list[Any]:
    """In Keras's own order, which takes a dictionary by its sorted keys."""
    if isinstance(nested, dict):
        nested = [nested[key] for key in sorted(nested)]
    if isinstance(nested, list | tuple):
        return [leaf for item in nested for leaf in flattened(item)]
    return [] if nested is None else [nested]


def precision_of_policies(policies: Sequence[str]) -> DType:
    """The coarsest float type that layers with these dtype policies compute in."""
    names = {policy.removeprefix("mixed_") for policy in policies}
    return next((dtype for dtype in (dtypes.BFLOAT16, dtypes.FLOAT16) if dtype.name in names), dtypes.FLOAT32)


def _packed(nested: Any, leaves: Iterator[Any]) -> Any:
    if isinstance(nested, dict):
        return {key: _packed(nested[key], leaves) for key in sorted(nested)}
    if isinstance(nested, list | tuple):
        items = [_packed(item, leaves) for item in nested]
        return items if isinstance(nested, list) else tuple(items)
    return None if nested is None else next(leaves)


def _declared_arguments(keras_model: Any) -> tuple[list[Any], dict[str, Any]]:
    """The positional and the keyword arguments of a call, with specifications in the place of tensors."""
    if inputs := getattr(keras_model, "inputs", None):
        # A Sequential model of Keras 3 has no nested form of its inputs.
        return [getattr(keras_model, "input", inputs[0] if len(inputs) == 1 else inputs)], {}
    # A subclassed model remembers its first call: Keras 2 with types, and Keras 3 with shapes only.
    if hasattr(keras_model, "save_spec"):
        if remembered := keras_model.save_spec():
            return list(remembered[0]), dict(remembered[1])
    elif built := keras_model.get_build_config():
        shapes = built["shapes_dict"].values() if "shapes_dict" in built else [built["input_shape"]]
        return [_specs_of(shape, keras_model.input_dtype) for shape in shapes], {}
    raise ConverterError("the shapes of its inputs are unknown; call the model once, or start it with keras.Input")


def _specs_of(shapes: Any, dtype: str) -> Any:
    if isinstance(shapes, dict):
        return {key: _specs_of(item, dtype) for key, item in shapes.items()}
    if shapes is None:
        return None
    if all(size is None or isinstance(size, int) for size in shapes):
        return importlib.import_module("tensorflow").TensorSpec([None, *shapes[1:]][: len(shapes)], dtype)
    return [_specs_of(item, dtype) for item in shapes]
