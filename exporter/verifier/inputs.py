"""The inputs that a model is verified on: the user's sample, or seeded ones."""

from __future__ import annotations

import itertools
import math
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from tflite_exporter.base.selection import plain_name
from tflite_exporter.schema.errors import ConverterError
from tflite_exporter.schema.ir import dtypes
from tflite_exporter.schema.ir.dims import Dim, Shape, may_equal, shape_text
from tflite_exporter.schema.ir.dtypes import Array, DType
from tflite_exporter.schema.ir.graph import Value
from tflite_exporter.schema.ir.model import Signature

Shapes: TypeAlias = list[tuple[int, ...]]
MAX_ELEMENTS = 2**27
# For unknown dimensions: (the first axis, the second axis, the step to each further axis). Unequal sizes come first,
# because they expose swapped axes. Later entries suit models that need large, equal or tiny sizes.
_FIRST_SIZES = ((1, 32, 16), (1, 96, 32), (1, 256, 64), (1, 16, 0), (1, 224, 0), (4, 4, 0), (1, 3, 0), (1, 1, 0))
_SECOND_SIZES = ((2, 16, 8), (2, 64, 32), (2, 192, 64), (2, 8, 0), (1, 128, 0), (3, 3, 0), (2, 2, 0), (1, 1024, 0))
# An image's channels start at 1, because a multiple of a filter's depth would make its convolution a grouped one.
_CHANNELS = (1, 3, None)
_RANKS = (0, 4, 2, 3)
_MAX_RANK_GUESSES = 16
_MAX_UNKNOWN_ELEMENTS = 2**18
# Plainer values come later, for models that need positive numbers or small indices.
RECIPES = ("varied", "small", "ones", "zeros")


def candidate_shapes(inputs: Sequence[Value], second: bool = False) -> Iterator[Shapes]:
    """Shapes to try, best first. An input of unknown rank is first taken for a scalar."""
    choices = [[value.shape] if value.shape is not None else [(Dim(),) * rank for rank in _RANKS] for value in inputs]
    for ranked in itertools.islice(itertools.product(*choices), _MAX_RANK_GUESSES):
        yield from _sized(ranked, second)


def _sized(ranked: Sequence[Shape], second: bool) -> Iterator[Shapes]:
    seen = []
    for (first, size, step), channels in itertools.product(_SECOND_SIZES if second else _FIRST_SIZES, _CHANNELS):
        shapes, unknown = [], 1
        for dims in ranked:
            guesses = [size + step * (axis - 1) if axis else first for axis in range(len(dims))]
            if len(dims) == 1:
                guesses = [max(first, size // 8)]
            elif len(dims) >= 4:
                guesses[-1] = channels or guesses[-1]
            pairs = list(zip(dims, guesses, strict=True))
            shapes.append(tuple(guess if isinstance(dim, Dim) else dim for dim, guess in pairs))
            unknown = max(unknown, math.prod(guess for dim, guess in pairs if isinstance(dim, Dim)))
        if shapes not in seen and unknown <= _MAX_UNKNOWN_ELEMENTS and sum(map(math.prod, shapes)) <= MAX_ELEMENTS:
            seen.append(shapes)
            yield shapes


def seeded_inputs(inputs: Sequence[Value], shapes: Shapes, recipe: str, seed: int) -> list[Array]:
    """A lone boolean is a switch: even seeds turn it on, and odd ones off."""
    rng = np.random.default_rng(seed)
    return [
        np.full(shape, seed % 2 == 0)
        if value.dtype is dtypes.BOOL and recipe == RECIPES[0] and math.prod(shape) == 1
        else _seeded(value.dtype, shape, recipe, rng)
        for value, shape in zip(inputs, shapes, strict=True)
    ]


def _seeded(dtype: DType, shape: tuple[int, ...], recipe: str, rng: np.random.Generator) -> Array:
    data: Any
    if dtype is dtypes.STRING:
        data = rng.choice(np.array([b"a", b"the", b"1", b"0.5"], object), shape)
    elif recipe in ("ones", "zeros"):
        data = np.full(shape, int(recipe == "ones"))
    elif dtype.is_float or dtype.is_complex:
        data = rng.standard_normal(shape, np.float32) if recipe == "varied" else rng.uniform(0.1, 0.9, shape)
        data = data + 1j * rng.standard_normal(shape) if dtype.is_complex else data
    else:
        limit = 2 if recipe == "small" or dtype is dtypes.BOOL else 256 if dtype is dtypes.UINT8 else 10
        data = rng.integers(0, limit, shape)
    return dtypes.as_array(data, dtype)


def load_sample(sample: str | os.PathLike[str] | Mapping[str, Any]) -> dict[str, Array]:
    if isinstance(sample, Mapping):
        return {plain_name(name): np.asarray(array) for name, array in sample.items()}
    import zipfile
    import zlib

    try:
        with open(sample, "rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            return {plain_name(name): archive[name] for name in archive.files}
    except (OSError, EOFError, zipfile.BadZipFile, zlib.error, MemoryError, RuntimeError, ValueError) as error:
        cause = error.strerror if isinstance(error, OSError) else "it is not an .npz file of plain arrays"
        raise ConverterError(
            f"{os.fspath(sample)}: {cause}; write the sample with numpy.savez(file, NAME=array)"
        ) from error


def sample_inputs(sample: Mapping[str, Array], signature: Signature) -> list[Array] | None:
    """The sample's arrays for this signature, or None if some are missing. A lone array fits a lone input."""
    names = [plain_name(name) for name in signature.input_names]
    if len(names) == len(sample) == 1:
        sample = dict(zip(names, sample.values(), strict=True))
    if not all(name in sample for name in names):
        return None
    return [_checked(name, sample[name], value) for name, value in zip(names, signature.graph.inputs, strict=True)]


def _checked(name: str, array: Array, value: Value) -> Array:
    fits = value.shape is None or (array.ndim == value.rank and all(map(may_equal, array.shape, value.shape)))
    kinds = "OSU" if value.dtype is dtypes.STRING else "biufc" if value.dtype.is_complex else "biuf"
    if fits and array.dtype.kind in kinds:
        converted = dtypes.as_array(array, value.dtype)
        if not value.dtype.is_integer or np.array_equal(converted, array):
            return converted
    raise ConverterError(
        f"the sample for {name!r} is {array.dtype}{shape_text(array.shape)}, "
        f"but the input is {value.dtype}{shape_text(value.shape)}; save an array that fits"
    )
