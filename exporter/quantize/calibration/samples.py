"""Calibration and evaluation data in any of its forms, checked once and then kept on disk."""

from __future__ import annotations

import hashlib
import itertools
import os
import pickle
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from tflite_exporter.base.progress import report_progress
from tflite_exporter.base.quantization import Settings
from tflite_exporter.base.scratch import writing_scratch_files
from tflite_exporter.base.selection import plain_name
from tflite_exporter.quantize.calibration.classes import LABELS, ClassFolders, labels_among, labels_by_sample
from tflite_exporter.quantize.calibration.sample_files import (
    IMAGE_SUFFIXES,
    StoredArray,
    list_files,
    normalized_pixels,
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
    # The same for samples that are equal but for rounding.
    digest: bytes
    # The true class of each row, for evaluation data that has them.
    labels: tuple[int, ...] = ()

    def load(self) -> list[Array]:
        with open(self.path, "rb") as file:
            file.seek(self.offset)
            arrays: list[Array] = pickle.load(file)
        return arrays


class Data(NamedTuple):
    samples: Sequence[Sample] = ()
    # The inputs that will be uint8, and were given bytes that are their real values too.
    raw_pixels: Collection[str] = ()
    # The number of class folders, if only their order tells which class each is.
    class_count: int | None = None


class _Call(NamedTuple):
    signature: int
    origin: str
    arrays: Sequence[Array]
    labels: tuple[int, ...]


def store_sample(path: str, signature: int, origin: str, arrays: Sequence[Array]) -> Sample:
    with writing_scratch_files(), open(path, "ab") as file:
        sample = Sample(signature, origin, path, file.tell(), _digest(arrays))
        pickle.dump(list(arrays), file, pickle.HIGHEST_PROTOCOL)
    return sample


def _digest(arrays: Sequence[Array]) -> bytes:
    """Floats count without their last byte, in which two ways to scale the same pixels differ."""
    digest = hashlib.sha256()
    for array in map(np.ascontiguousarray, arrays):
        coarse = (array.view(np.uint32) + np.uint32(128)) >> 8 if array.dtype == np.float32 else array
        digest.update(repr(array.tolist()).encode() if array.dtype.hasobject else coarse.tobytes())
    return digest.digest()


def read_data(source: Model, settings: Settings, path: str, is_evaluation: bool = False) -> Data:
    """Check all the calibration or evaluation data, and store it at `path`."""
    reader, samples = _Reader(source, settings, is_evaluation), []
    for index, origin, arrays, labels in reader.read():
        samples.append(store_sample(path, index, origin, arrays)._replace(labels=labels))
        report_progress("Reading samples", len(samples))
    if not samples:
        raise ConverterError(f"the {reader.purpose} data has no samples; give at least one, and better 100")
    return Data(samples, reader.raw_pixels, reader.class_count)


class _Reader:
    def __init__(self, source: Model, settings: Settings, is_evaluation: bool) -> None:
        self._signatures = source.signatures
        self._aliases = source.aliases
        self._settings = settings
        self._is_evaluation = is_evaluation
        self.purpose = "evaluation" if is_evaluation else "calibration"
        self.raw_pixels: set[str] = set()
        self.class_count: int | None = None

    def read(self) -> Iterator[_Call]:
        data = self._settings.evaluation if self._is_evaluation else self._settings.calibration
        if isinstance(data, str | os.PathLike):
            yield from self._files(os.fspath(data))
        elif isinstance(data, Mapping) or hasattr(data, "__array__") or self._is_inputs_and_labels(data):
            yield from self._item(data, f"the {self.purpose} data", stacked=True)
        else:
            for number, item in enumerate(_items(data, self.purpose), 1):
                yield from self._item(item, f"{self.purpose} sample {number}", stacked=False)

    def _is_inputs_and_labels(self, data: Any) -> bool:
        """As in `(x, y)`. Two samples would have the same rank."""
        if not self._is_evaluation or not isinstance(data, tuple) or len(data) < 2:
            return False
        shapes = [tuple(getattr(part, "shape", ())) for part in data[:-1]]
        last = tuple(getattr(data[-1], "shape", (len(data[-1]),) if isinstance(data[-1], list) else ()))
        return all(shapes) and bool(last) and shapes[0] != last and (len(last) == 1 or shapes[0][0] == last[0] > 1)

    def _files(self, path: str) -> Iterator[_Call]:
        files = list_files(path)
        folders = ClassFolders(path, files if self._is_evaluation else (), self._settings.class_names)
        for file in files:
            label = folders.label_of(file)
            for call in self._file(file):
                if label is not None and not call.labels:
                    self.class_count = folders.count
                    call = call._replace(labels=(label,) * self._batch(call.signature))
                yield call

    def _batch(self, index: int) -> int:
        shape = self._signatures[index].graph.inputs[0].shape or ()
        return shape[0] if len(shape) in (2, 4) and isinstance(shape[0], int) else 1

    def _file(self, path: str) -> Iterator[_Call]:
        if path.lower().endswith(IMAGE_SUFFIXES):
            for index, _ in self._matches({"": None}, path, None):
                image = read_image(path, self._signatures[index].graph.inputs[0], self._settings)
                yield from self._split(index, [image], None, path)
        else:
            with open_arrays(path) as arrays:
                matches = self._matches(arrays, path, None)
            for index, names in matches:
                with open_arrays(path) as arrays:
                    labels = self._labels(arrays, matches, path)
                    yield from self._split(index, [arrays[name] for name in names], labels, path)

    def _item(self, item: Any, origin: str, stacked: bool) -> Iterator[_Call]:
        key = None
        if isinstance(item, tuple | list) and len(item) == 2 and isinstance(item[0], str):
            key, item = item if isinstance(item[1], Mapping | list | tuple) else (None, item)
        if not isinstance(item, Mapping):
            item = self._named(item if isinstance(item, tuple | list) else [item])
        matches = self._matches(item, origin, key)
        for index, names in matches:
            try:
                arrays, labels = [np.asarray(item[name]) for name in names], self._labels(item, matches, origin)
            except ValueError as error:
                raise ConverterError(f"{origin}: an input is not an array ({error})") from error
            yield from self._split(index, arrays, labels, origin, stacked)

    def _named(self, arrays: Sequence[Any]) -> dict[Any, Any]:
        """Arrays by position. In evaluation data, one more than there are inputs is the labels."""
        counts = [len(signature.input_names) for signature in self._signatures]
        if not self._is_evaluation or len(arrays) in counts or len(arrays) - 1 not in counts:
            return dict(enumerate(arrays))
        names = self._signatures[counts.index(len(arrays) - 1)].input_names
        return {**dict(zip(names, arrays, strict=False)), LABELS: arrays[-1]}

    def _labels(
        self, arrays: Mapping[Any, Any], matches: Sequence[tuple[int, list[Any]]], origin: str
    ) -> list[int] | None:
        taken = {name for _, names in matches for name in names}
        spare = {name: array for name, array in arrays.items() if name not in taken}
        return labels_among(spare, origin) if self._is_evaluation else None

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
        self,
        index: int,
        arrays: Sequence[StoredArray | Array],
        labels: list[int] | None,
        origin: str,
        stacked: bool = True,
    ) -> Iterator[_Call]:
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
        classes = labels_by_sample(labels, *_rows(arrays[0].shape, *cuts[0]), origin) if arrays else []
        for number, pieces in enumerate(zip(*streams, strict=True) if streams else [()]):
            where = f"{origin}, row {number + 1}" if max(counts, default=1) > 1 else origin
            real = [self._real(x, *end, len(inputs) == 1) for x, end in zip(pieces, inputs, strict=True)]
            checked = [_checked(x, value, f"{where}: {name!r}") for x, (name, value) in zip(real, inputs, strict=True)]
            yield _Call(index, where, checked, classes[number] if classes else ())

    def _real(self, array: Array, name: str, value: Value, is_alone: bool) -> Array:
        """Bytes for a float input are pixels, if the settings say what pixels mean."""
        settings = self._settings
        if array.dtype != np.uint8 or not value.dtype.is_float or not (is_alone or array.ndim > 2):
            return array
        if settings.mean is None and settings.std is None:
            if settings.input_type != "uint8":
                return array
            self.raw_pixels.add(plain_name(name))
        return normalized_pixels(array, settings)


def _items(data: Any, purpose: str) -> Iterator[Any]:
    if not callable(data) and not isinstance(data, Iterable):
        raise ConverterError(f"a {type(data).__name__} is not {purpose} data; give a path, arrays or a generator")
    try:
        yield from data() if callable(data) else data
    except Exception as error:
        raise ConverterError(f"the {purpose} data's own code failed ({type(error).__name__}: {error})") from error


def _rows(shape: tuple[int, ...], piece: tuple[int, ...], count: int) -> tuple[int, int]:
    """How many examples an array has, and how many of them one sample takes."""
    if len(shape) > len(piece):
        return count, 1
    return (shape[0], piece[0] or 1) if len(shape) == len(piece) > 1 else (1, 1)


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
        pixels = ", or say what pixels mean with --mean and --std (0 and 1 leave them as they are)"
        fix = f"prepare it as the model expects it{pixels if array.dtype == np.uint8 and dtype.is_float else ''}"
        raise ConverterError(f"{label} is {array.dtype}, but the input is {dtype}; {fix}")
    with np.errstate(all="ignore"):
        converted = dtypes.as_array(array, dtype)
    if (dtype.is_float or dtype.is_complex) and not np.isfinite(converted).all():
        raise ConverterError(f"{label} holds NaN or infinity; remove or repair that sample")
    if kinds == "biuf" and not np.array_equal(converted, array):
        raise ConverterError(f"{label} holds values that are not {dtype}, the type of the input")
    return np.asarray(converted, order="C")
