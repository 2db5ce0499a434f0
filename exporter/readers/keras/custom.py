"""Layers that the user builds from TensorFlow operators."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from tflite_exporter.schema.errors import ConverterError


class CustomLayer(NamedTuple):
    build: Callable[..., Any]
    keeps_mask: bool


_registered: dict[str, CustomLayer] = {}


def register_keras_layer(name: str, build: Callable[..., Any], *, keeps_mask: bool = False) -> None:
    """Say what a custom layer, a custom activation or a Lambda layer computes.

    `name` is that of the class or the activation function; for a Lambda it is the layer's own name.
    `build(tf, inputs, weights, config)` returns a tensor or a list of them. `tf` has TensorFlow's raw operators, as in
    `tf.Mul(inputs[0], weights[0])`. With `keeps_mask`, the mask of the first input passes on to the outputs.
    """
    if not isinstance(name, str) or not name or not callable(build):
        raise ConverterError("register_keras_layer takes a name and a function build(tf, inputs, weights, config)")
    _registered[name] = CustomLayer(build, keeps_mask)


def find_custom(name: str) -> CustomLayer | None:
    """Keras writes a class that is registered with it as `package>Class`."""
    return _registered.get(name) or _registered.get(name.rpartition(">")[2])
