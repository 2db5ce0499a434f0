"""The user's sample: inputs under their names, and perhaps expected outputs under theirs."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from tflite_exporter.base.selection import plain_name
from tflite_exporter.schema.errors import ConverterError, suggestion
from tflite_exporter.schema.ir import dtypes
from tflite_exporter.schema.ir.dims import may_equal, shape_text
from tflite_exporter.schema.ir.dtypes import Array
from tflite_exporter.schema.ir.graph import Value
from tflite_exporter.schema.ir.model import Model


class Sample(NamedTuple):
    """Both are by signature key. An output that the sample lacks is None."""

    inputs: Mapping[str, list[Array]] = {}
    outputs: Mapping[str, list[Array | None]] = {}
    warnings: tuple[str, ...] = ()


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


def match_sample(arrays: Mapping[str, Array] | None, model: Model) -> Sample:
    """A lone array fits a lone input. An output is `NAME`, or `SIGNATURE/NAME` if several signatures have that name."""
    if arrays is None:
        return Sample()
    input_names = list(dict.fromkeys(plain_name(name) for name, _ in model.inputs()))
    labels = {s.key: [(f"{s.key}/{plain_name(n)}", plain_name(n)) for n in s.output_names] for s in model.signatures}
    output_names = [name for pairs in labels.values() for pair in pairs for name in pair]
    given = [name for name in arrays if name in input_names or name not in output_names] or list(arrays)
    inputs, used = {}, set()
    for signature in model.signatures:
        names = given if len(given) == len(signature.input_names) == 1 else list(map(plain_name, signature.input_names))
        if all(name in arrays for name in names):
            pairs = zip(signature.input_names, names, signature.graph.inputs, strict=True)
            inputs[signature.key] = [_checked(label, arrays[name], value) for label, name, value in pairs]
            used.update(names)
    if not inputs:
        raise ConverterError(
            f"the sample has the arrays {', '.join(arrays) or 'none'}, but the inputs are {', '.join(input_names)}; "
            "save one array under each input's name"
        )
    owners = Counter(short for key in inputs for _, short in dict.fromkeys(labels[key]))
    left = {name: array for name, array in arrays.items() if name not in used}
    outputs = {}
    for key in inputs:
        names = [short if full not in left and owners[short] == 1 else full for full, short in labels[key]]
        outputs[key] = [left.get(name) for name in names]
        used.update(names)
    warnings = (
        f"the sample's array {name!r} is not used, because it names no input, nor the output of one signature."
        + suggestion(name, [other for other in (*input_names, *output_names) if other != name])
        for name in arrays
        if name not in used
    )
    return Sample(inputs, outputs, tuple(warnings))


def _checked(name: str, array: Array, value: Value) -> Array:
    fits = value.shape is None or (array.ndim == value.rank and all(map(may_equal, array.shape, value.shape)))
    kinds = "OSU" if value.dtype is dtypes.STRING else "biufc" if value.dtype.is_complex else "biuf"
    if fits and value.quantization and array.dtype.kind == "f":
        return value.quantization.quantize(array, value.dtype)
    if fits and array.dtype.kind in kinds:
        converted = dtypes.as_array(array, value.dtype)
        if not value.dtype.is_integer or np.array_equal(converted, array):
            return converted
    raise ConverterError(
        f"the sample for {name!r} is {array.dtype}{shape_text(array.shape)}, "
        f"but the input is {value.dtype}{shape_text(value.shape)}; save an array that fits"
    )
