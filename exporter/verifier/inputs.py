"""Makes up seeded inputs."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

# NumPy would load this on first use, and so once in each process that is forked.
import numpy.random

from tflite_exporter.schema.ir import dtypes
from tflite_exporter.schema.ir.dtypes import Array, DType
from tflite_exporter.schema.ir.graph import Value
from tflite_exporter.verifier.flow import Role
from tflite_exporter.verifier.shapes import Shapes

# Plainer values come later, for models that need positive numbers or small indices.
RECIPES = ("varied", "small", "ones", "zeros")
# For a model that hardly responds to the first inputs: how to make others from uniform numbers between 0 and 1.
SCALES: dict[str, Callable[[Array], Array]] = {
    "from 0 to 255": lambda x: x * 255,
    "from 0 to 1": lambda x: x,
    "from -0.1 to 0.1": lambda x: (x - 0.5) / 5,
    "from -30 to 30": lambda x: (x - 0.5) * 60,
    "of 0 and 1": np.rint,
    "of ones": np.ones_like,
    "of zeros": np.zeros_like,
}
_SMALL_INTEGERS = 10
_WORDS = (b"a", b"the", b"1", b"0.5")
# An input as small as this, beside a larger one, is a parameter such as a threshold.
_MAX_PARAMETER_SIZE = 4
_MAX_SIZES = 16
# The calibrated range of a quantized input fills its type, up to this width.
_MAX_QUANTIZED_BYTES = 2


def seeded_inputs(
    inputs: Sequence[Value], roles: Sequence[Role], shapes: Shapes, recipe: str, seed: int
) -> list[Array]:
    rng = np.random.default_rng(seed)
    arrays = []
    for value, role, shape in zip(inputs, roles, shapes, strict=True):
        data = _by_role(value.dtype, role, shape, seed, rng) if recipe == RECIPES[0] else None
        if value.quantization and recipe == RECIPES[0] and value.dtype.itemsize <= _MAX_QUANTIZED_BYTES:
            limits = np.iinfo(value.dtype.numpy)
            data = rng.integers(limits.min, limits.max, shape, value.dtype.numpy, endpoint=True)
        arrays.append(dtypes.as_array(_plain(value.dtype, shape, recipe, rng) if data is None else data, value.dtype))
    return arrays


def _by_role(dtype: DType, role: Role, shape: tuple[int, ...], seed: int, rng: np.random.Generator) -> Any:
    if dtype is dtypes.BOOL and math.prod(shape) == 1:
        # A switch: even seeds turn it on, and odd ones off.
        return np.full(shape, seed % 2 == 0)
    if role.choices:
        return np.resize(np.roll(np.array(role.choices, dtype.numpy), -seed), shape)
    if role.is_mask and shape and dtype is not dtypes.STRING:
        # The last quarter of each sequence is padding, and a few places before it are masked too.
        position = np.arange(shape[-1])
        return (position == 0) | ((position < 0.75 * shape[-1]) & (rng.random(shape, np.float32) < 0.9))
    if role.rows and (dtype.is_integer or dtype.is_float):
        rows = min(role.rows, np.iinfo(dtype.numpy).max if dtype.is_integer else 2**11, 2**31 - 1)
        ids = rng.integers(0, rows, shape, np.int32)
        # The lowest ids have meanings of their own, such as padding.
        return np.where(rng.integers(0, 2, shape, np.bool_), ids % _SMALL_INTEGERS, ids)
    return None


def _plain(dtype: DType, shape: tuple[int, ...], recipe: str, rng: np.random.Generator) -> Any:
    if dtype is dtypes.STRING:
        return rng.choice(np.array(_WORDS, object), shape)
    if recipe in ("ones", "zeros"):
        return np.full(shape, recipe == "ones")
    if dtype.is_float or dtype.is_complex:
        real = (
            rng.standard_normal(shape, np.float32) if recipe == "varied" else rng.random(shape, np.float32) * 0.8 + 0.1
        )
        return real + 1j * rng.standard_normal(shape, np.float32) if dtype.is_complex else real
    limit = 2 if recipe == "small" or dtype is dtypes.BOOL else 256 if dtype is dtypes.UINT8 else _SMALL_INTEGERS
    return rng.integers(0, limit, shape, np.uint8)


def at_scale(arrays: Sequence[Array], roles: Sequence[Role], scale: str) -> list[Array]:
    """Other data at one of `SCALES`. Ids, masks and parameters stay as they are, since the model accepts them."""
    rng = np.random.default_rng(list(SCALES).index(scale))
    results = list(arrays)
    for index in _data_inputs(arrays, roles):
        array = arrays[index]
        data = SCALES[scale](rng.random(array.shape, np.float32))
        if array.dtype.kind in "iu":
            limits = np.iinfo(array.dtype)
            # A few integers are likely to be sizes, and large ones would take gigabytes.
            data = np.fmod(data, _SMALL_INTEGERS) if array.size <= _MAX_SIZES else data
            data = np.clip(np.rint(data), limits.min, limits.max)
        results[index] = np.asarray(data).astype(array.dtype)
    return results


def nudged(arrays: Sequence[Array], roles: Sequence[Role]) -> list[Array]:
    """Other data of the same kind, within the same range."""
    results = list(arrays)
    for index in _data_inputs(arrays, roles):
        array = arrays[index]
        mirrored = np.roll(array.reshape(-1)[::-1], index).reshape(array.shape)
        results[index] = np.asarray(array / 2 + mirrored / 4, array.dtype) if array.dtype.kind == "f" else mirrored
    for index, (array, role) in enumerate(zip(arrays, roles, strict=True)):
        if role.rows and array.dtype.kind in "iuf":
            results[index] = np.asarray(np.where(array > 0, array - 1, min(1, role.rows - 1)), array.dtype)
        elif choices := role.choices or (_WORDS if array.dtype.hasobject else ()):
            following = dict(zip(choices, np.roll(np.array(choices, object), -1 - index), strict=True))
            others = [following.get(item, choices[0]) for item in array.ravel().tolist()]
            results[index] = np.array(others, array.dtype).reshape(array.shape)
    return results


def _data_inputs(arrays: Sequence[Array], roles: Sequence[Role]) -> list[int]:
    has_data = any(array.size > _MAX_PARAMETER_SIZE for array in arrays)
    return [
        index
        for index, (array, role) in enumerate(zip(arrays, roles, strict=True))
        if role == Role() and not array.dtype.hasobject and (array.size > _MAX_PARAMETER_SIZE or not has_data)
    ]
