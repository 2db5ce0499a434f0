"""Calibration data in any of its forms, checked once and then kept on disk."""

from __future__ import annotations

import itertools
import os
import pickle
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from tflite_exporter.base.progress import report_progress
from tflite_exporter.base.quantization import Settings
from tflite_exporter.base.selection import plain_name
from tflite_exporter.quantize.calibration.sample_files import (
    IMAGE_SUFFIXES,
    StoredArray,
    list_files,
    open_arrays,
    read_image,
)
from tflite_exporter.schema.errors import ConverterError
from tflite_exporter.schema.ir import dtypes
from tflite_exporter.schema.ir.dims import may_equal, shape_text
from tflite_exporter.schema.ir.dtypes import Array
from tflite_exporter.schema.ir.graph import Value
from tflite_exporter.schema.ir.model import Model


class Sample(NamedTuple):
    """The inputs of one call, in a file of ours, where the interpreter's process reads them."""

    signature: int
    origin: str
    path: str
    offset: int

    def load(self) -> list[Array]:
        with open(self.path, "rb") as file:
            file.seek(self.offset)
            arrays: list[Array] = pickle.load(file)
        return arrays


def store_sample(path: str, signature: int, origin: str, arrays: Sequence[Array]) -> Sample:
    with open(path, "ab") as file:
        sample = Sample(signature, origin, path, file.tell())
        pickle.dump(list(arrays), file, pickle.HIGHEST_PROTOCOL)
    return sample


def read_samples(source: Model, settings: Settings, path: str) -> list[Sample]:
    """Check all the calibration data, and store it at `path`."""
    samples = []
    for index, origin, arrays in _Reader(source, settings).read():
        samples.append(store_sample(path, index, origin, arrays))
        report_progress("Reading samples", len(samples))
    if not samples:
        raise ConverterError("the calibration data has no samples; give at least one, and better 100")
    return samples


class _Reader:
    def __init__(self, source: Model, settings: Settings) -> None:
        self._signatures = source.signatures
        self._aliases = source.aliases
        self._settings = settings

    def read(self) -> Iterator[tuple[int, str, list[Array]]]:
        data = self._settings.calibration
        files = list_files(os.fspath(data)) if isinstance(data, str | os.PathLike) else []
        for file in files:
            yield from self._file(file)
        if files:
            return
        if isinstance(data, Mapping) or hasattr(data, "__array__"):
            yield from self._item(data, "the calibration data", stacked=True)
        else:
            for number, item in enumerate(_items(data), 1):
                yield from self._item(item, f"calibration sample {number}", stacked=False)

    def _file(self, path: str) -> Iterator[tuple[int, str, list[Array]]]:
        if path.lower().endswith(IMAGE_SUFFIXES):
            for index, _ in self._matches({"": None}, path, None):
                image = read_image(path, self._signatures[index].graph.inputs[0], self._settings)
                yield from self._split(index, [image], path)
        else:
            with open_arrays(path) as arrays:
                matches = self._matches(arrays, path, None)
            for index, names in matches:
                with open_arrays(path) as arrays:
                    yield from self._split(index, [arrays[name] for name in names], path)

    def _item(self, item: Any, origin: str, stacked: bool) -> Iterator[tuple[int, str, list[Array]]]:
        key = None
        if isinstance(item, tuple | list) and len(item) == 2 and isinstance(item[0], str):
            key, item = item if isinstance(item[1], Mapping | list | tuple) else (None, item)
        if not isinstance(item, Mapping):
            item = dict(enumerate(item if isinstance(item, tuple | list) else [item]))
        for index, names in self._matches(item, origin, key):
            try:
                arrays = [np.asarray(item[name]) for name in names]
            except ValueError as error:
                raise ConverterError(f"{origin}: an input is not an array ({error})") from error
            yield from self._split(index, arrays, origin, stacked)

    def _matches(self, arrays: Mapping[Any, Any], origin: str, key: str | None) -> list[tuple[int, list[Any]]]:
        """The signatures that these arrays can feed, each with the arrays' keys in the order of its inputs."""
        keys = {plain_name(name): name for name in arrays if isinstance(name, str)}
        candidates = [
            (i, s) for i, s in enumerate(self._signatures) if key is None or self._aliases.get(key, key) == s.key
        ]
        if not candidates:
            known = ", ".join(signature.key for signature in self._signatures)
            raise ConverterError(f"{origin}: there is no signature {key!r}; the signatures are {known}")
        wanted = {index: [plain_name(name) for name in signature.input_names] for index, signature in candidates}
        found = [(index, [keys[n] for n in names]) for index, names in wanted.items() if set(names) <= set(keys)]
        if not any(names for _, names in found) and (not keys or len(arrays) == 1):
            found = [(index, list(arrays)) for index, names in wanted.items() if len(names) == len(arrays)]
        if not found:
            # Data sets often come with their labels, and under names of their own.
            lone = [(index, signature.graph.inputs[0]) for index, signature in candidates if len(wanted[index]) == 1]
            found = [(index, [name for name in keys.values() if _holds_rows(arrays[name], x)]) for index, x in lone]
            found = [(index, names) for index, names in found if len(names) == 1]
        if not found:
            given = f"the arrays {', '.join(keys)}" if any(keys) else f"{len(arrays)} array(s) without names"
            inputs = " or ".join(", ".join(names) for names in wanted.values())
            raise ConverterError(f"{origin}: it has {given}, but the inputs are {inputs}; give one array for each name")
        return found

    def _split(
        self, index: int, arrays: Sequence[StoredArray | Array], origin: str, stacked: bool = True
    ) -> Iterator[tuple[int, str, list[Array]]]:
        """Arrays that fit the inputs are cut into rows only if they are `stacked`: the first axis may be time."""
        signature = self._signatures[index]
        inputs = list(zip(signature.input_names, signature.graph.inputs, strict=True))
        cuts = [
            _cut(array.shape, value, f"{origin}: {name!r}") for array, (name, value) in zip(arrays, inputs, strict=True)
        ]
        counts = {count for _, count in cuts}
        if (len(counts) > 1 or not stacked) and all(
            map(_fits, (array.shape for array in arrays), signature.graph.inputs)
        ):
            cuts, counts = [(array.shape, 1) for array in arrays], {1}
        if len(counts) > 1:
            found = ", ".join(f"{count} for {name!r}" for (name, _), (_, count) in zip(inputs, cuts, strict=True))
            raise ConverterError(f"{origin}: the inputs need the same number of samples, but there are {found}")
        streams = [_pieces(array, *cut) for array, cut in zip(arrays, cuts, strict=True)]
        for number, pieces in enumerate(zip(*streams, strict=True) if streams else [()], 1):
            where = f"{origin}, row {number}" if max(counts, default=1) > 1 else origin
            yield (
                index,
                where,
                [_checked(x, value, f"{where}: {name!r}") for x, (name, value) in zip(pieces, inputs, strict=True)],
            )


def _items(data: Any) -> Iterator[Any]:
    if not callable(data) and not isinstance(data, Iterable):
        raise ConverterError(f"a {type(data).__name__} is not calibration data; give a path, arrays or a generator")
    try:
        yield from data() if callable(data) else data
    except Exception as error:
        raise ConverterError(f"the calibration data's own code failed ({type(error).__name__}: {error})") from error


def _fits(shape: Sequence[int], value: Value) -> bool:
    return value.shape is None or (len(shape) == value.rank and all(map(may_equal, shape, value.shape)))


def _holds_rows(array: Any, value: Value) -> bool:
    shape = tuple(getattr(array, "shape", ()))
    return len(shape) > 1 and (_fits(shape[1:], value) or _fits((1, *shape[1:]), value))


def _cut(shape: tuple[int, ...], value: Value, label: str) -> tuple[tuple[int, ...], int]:
    """The shape of one sample in an array, and how many there are."""
    if value.shape is None or not shape:
        if _fits(shape, value):
            return shape, 1
    elif len(shape) == value.rank and _fits((*value.shape[:1], *shape[1:]), value):  # type: ignore[arg-type]
        # Rows of an unknown batch are single samples. A vector of unknown length is one sample.
        batch = value.shape[0] if isinstance(value.shape[0], int) else 1 if value.rank > 1 else shape[0]
        if batch == shape[0] or (not shape[0] and _fits(shape, value)):
            return shape, 1
        if 0 < batch < shape[0]:
            return (batch, *shape[1:]), shape[0] // batch
    elif _fits(shape[1:], value):
        return shape[1:], shape[0]
    elif _fits((1, *shape), value):
        return (1, *shape), 1
    raise ConverterError(
        f"{label} has the shape {shape_text(shape)}, but the input is {shape_text(value.shape)}; "
        "give one input, or many stacked along the first axis"
    )


def _pieces(array: StoredArray | Array, shape: tuple[int, ...], count: int) -> Iterator[Array]:
    if isinstance(array, StoredArray):
        return array.pieces(shape, count)
    if count == 1 and array.size == np.prod(shape):
        return iter([array.reshape(shape)])
    if array.ndim > len(shape):
        return (array[row, ...] for row in range(count))
    return itertools.islice((array[row : row + shape[0]] for row in itertools.count(0, shape[0])), count)


def _checked(array: Array, value: Value, label: str) -> Array:
    """Integers are refused for a float input, because they are nearly always pixels that were not scaled."""
    dtype = value.dtype
    kinds = "OSU" if dtype is dtypes.STRING else "fc" if dtype.is_complex else "f" if dtype.is_float else "biuf"
    if array.dtype.kind not in kinds:
        raise ConverterError(f"{label} is {array.dtype}, but the input is {dtype}; prepare it as the model expects it")
    with np.errstate(all="ignore"):
        converted = dtypes.as_array(array, dtype)
    if (dtype.is_float or dtype.is_complex) and not np.isfinite(converted).all():
        raise ConverterError(f"{label} holds NaN or infinity; remove or repair that sample")
    if kinds == "biuf" and not np.array_equal(converted, array):
        raise ConverterError(f"{label} holds values that are not {dtype}, the type of the input")
    return np.asarray(converted, order="C")
