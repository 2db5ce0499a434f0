"""Random numbers. ONNX does not say which generator makes them, so only their distribution is the same."""

from __future__ import annotations

import zlib
from collections.abc import Callable
from typing import Any

from tflite_exporter.operators.onnx.casts import to_float32
from tflite_exporter.operators.onnx.table import Ints, operator
from tflite_exporter.operators.onnx.tensor import Tensor, tensor, tf
from tflite_exporter.schema.ir.dtypes import FLOAT32, INT32
from tflite_exporter.schema.onnx.tensors import element_type


def _seeds(seed: float | None) -> dict[str, int]:
    """TensorFlow's seed attributes. Without them, each run draws other numbers."""
    return {} if seed is None else {"seed": 1, "seed2": zlib.crc32(repr(seed).encode())}


def _uniform(shape: Tensor, *, low: float = 0.0, high: float = 1.0, seed: float | None = None) -> Tensor:
    return tf.RandomUniform(shape, dtype=FLOAT32, **_seeds(seed)) * (high - low) + low


def _normal(shape: Tensor, *, mean: float = 0.0, scale: float = 1.0, seed: float | None = None) -> Tensor:
    return tf.RandomStandardNormal(shape, dtype=FLOAT32, **_seeds(seed)) * scale + mean


def _distribution(name: str, draw: Callable[..., Tensor]) -> None:
    @operator(name, forwards_to=draw)
    def of_shape(*, shape: Ints, dtype: int = 1, **attrs: Any) -> Tensor:
        return draw(tensor(shape, INT32), **attrs).cast(element_type(dtype))

    @operator(f"{name}Like", forwards_to=draw, keeps_types=True)
    def like(x: Tensor, *, dtype: int = 0, **attrs: Any) -> Tensor:
        return draw(tf.Shape(x), **attrs).cast(element_type(dtype) if dtype else x.dtype)


_distribution("RandomUniform", _uniform)
_distribution("RandomNormal", _normal)


@operator("Bernoulli", keeps_types=True)
def _bernoulli(x: Tensor, *, dtype: int = 0, seed: float | None = None) -> Tensor:
    return (_uniform(tf.Shape(x), seed=seed) < to_float32(x)).cast(element_type(dtype) if dtype else x.dtype)


@operator("Multinomial")
def _multinomial(logits: Tensor, *, dtype: int = 6, sample_size: int = 1, seed: float | None = None) -> Tensor:
    return tf.Multinomial(logits, sample_size, **_seeds(seed)).cast(element_type(dtype))
