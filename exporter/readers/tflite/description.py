"""Reads what a .tflite file offers and needs, whoever wrote it."""

from __future__ import annotations

import mmap
import struct
from collections import Counter
from collections.abc import Callable
from typing import Any, NamedTuple

from tflite_exporter.operators.core.key import FLEX_PREFIX, OperatorKey
from tflite_exporter.schema.errors import MALFORMED, ConverterError
from tflite_exporter.schema.ir import dtypes
from tflite_exporter.schema.tflite import bindings
from tflite_exporter.schema.tflite.releases import minimum_release


class TensorInfo(NamedTuple):
    """`shape` has None for an unknown dimension, and is None for an unknown rank."""

    name: str
    dtype: str
    shape: tuple[int | None, ...] | None
    scale: float | None = None
    zero_point: int | None = None
    # Its place among the subgraph's tensors.
    tensor: int | None = None


class SignatureInfo(NamedTuple):
    """A file without signatures has one with an empty key, for its first subgraph."""

    key: str
    inputs: tuple[TensorInfo, ...]
    outputs: tuple[TensorInfo, ...]
    subgraph: int = 0


class Description(NamedTuple):
    signatures: tuple[SignatureInfo, ...]
    # How often each operator code is used, over all subgraphs.
    operators: dict[OperatorKey, int]
    size: int
    weight_bytes: int
    min_runtime: str
    metadata: dict[str, bytes]


def describe_file(path: str) -> Description:
    with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        return describe(data, path)


def has_quantized_tensors(path: str) -> bool:
    """For a file that `describe_file` accepts."""
    with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        return _Reader(data).has_quantized_tensors()


def describe(data: bytes | mmap.mmap, label: str) -> Description:
    if not bindings.is_tflite(data[:8]):
        raise ConverterError(f"{label}: this is not a .tflite file; convert it first")
    try:
        return _Reader(data).describe()
    except (ConverterError, struct.error, *MALFORMED) as error:
        problem = str(error)
    # Raised out here, so that no traceback keeps the mapped file alive.
    raise ConverterError(f"{label}: the .tflite file is cut off or damaged ({problem}); copy or convert it again")


class _Reader:
    def __init__(self, data: bytes | mmap.mmap) -> None:
        self._data = data
        self._model = bindings.generated().Model.GetRootAs(data)
        # Tables may overlap in a damaged file, so the work is bounded by the file's size.
        self._items_left = len(data)

    def describe(self) -> Description:
        model = self._model
        subgraphs = self._list(model, "Subgraphs")
        keys = [self._key(code) for code in self._list(model, "OperatorCodes")]
        used = Counter(keys[op.OpcodeIndex()] for subgraph in subgraphs for op in self._list(subgraph, "Operators"))
        spans = [self._span(buffer) for buffer in self._list(model, "Buffers")]
        metadata = {_text(entry.Name()): spans[entry.Buffer()] for entry in self._list(model, "Metadata")}
        signatures = [self._signature(subgraphs, signature) for signature in self._list(model, "SignatureDefs")]
        if not signatures:
            inputs, outputs = (self._ends(subgraphs[0], end, {}) for end in ("Inputs", "Outputs"))
            signatures = [SignatureInfo("", inputs, outputs)]
        return Description(
            tuple(signatures),
            dict(sorted(used.items())),
            len(self._data),
            sum(map(len, spans)) - sum(map(len, metadata.values())),
            minimum_release((key.name, key.version) for key in used if not key.custom_code),
            {name: self._data[span.start : span.stop] for name, span in metadata.items()},
        )

    def has_quantized_tensors(self) -> bool:
        subgraphs = self._list(self._model, "Subgraphs")
        tables = [tensor.Quantization() for subgraph in subgraphs for tensor in self._list(subgraph, "Tensors")]
        return any(table is not None and table.ScaleLength() for table in tables)

    def _list(self, table: Any, field: str) -> list[Any]:
        count = getattr(table, f"{field}Length")()
        self._items_left -= count
        if self._items_left < 0:
            raise ValueError(f"{field} is longer than the file")
        item: Callable[[int], Any] = getattr(table, field)
        return [item(index) for index in range(count)]

    def _span(self, buffer: Any) -> range:
        length = buffer.DataLength()
        start = buffer._tab.Vector(buffer._tab.Offset(4)) if length else buffer.Offset()
        span = range(start, start + (length or (buffer.Size() if start > 1 else 0)))
        if span.stop > len(self._data):
            raise ValueError("a buffer ends after the file does")
        return span

    @staticmethod
    def _key(code: Any) -> OperatorKey:
        custom = _text(code.CustomCode())
        flex = custom.startswith(FLEX_PREFIX)
        return OperatorKey(
            max(code.BuiltinCode(), code.DeprecatedBuiltinCode()),
            custom,
            code.Version(),
            is_custom_op=bool(custom) and not flex,
            is_flex_op=flex,
            flex_tensorflow_op=custom.removeprefix(FLEX_PREFIX) if flex else "",
        )

    def _signature(self, subgraphs: list[Any], signature: Any) -> SignatureInfo:
        ends = []
        for end in ("Inputs", "Outputs"):
            names: dict[int, list[str]] = {}
            for entry in self._list(signature, end):
                names.setdefault(entry.TensorIndex(), []).append(_text(entry.Name()))
            ends.append(self._ends(subgraphs[signature.SubgraphIndex()], end, names))
        return SignatureInfo(_text(signature.SignatureKey()), ends[0], ends[1], signature.SubgraphIndex())

    def _ends(self, subgraph: Any, end: str, names: dict[int, list[str]]) -> tuple[TensorInfo, ...]:
        """Inputs or outputs in the subgraph's order, under the signature's names where it has them."""
        infos = [self._tensor(subgraph, index) for index in self._list(subgraph, end)]
        for position, info in enumerate(infos):
            labels = names.get(info.tensor or 0)
            if labels:
                label = info.name if info.name in labels else labels[0]
                labels.remove(label)
                infos[position] = info._replace(name=label)
        return tuple(infos)

    def _tensor(self, subgraph: Any, index: int) -> TensorInfo:
        if not 0 <= index < subgraph.TensorsLength():
            raise ValueError(f"there is no tensor {index}")
        tensor = subgraph.Tensors(index)
        sizes = self._list(tensor, "ShapeSignature") or self._list(tensor, "Shape")
        quantization = tensor.Quantization()
        quantized = quantization is not None and quantization.ScaleLength() == quantization.ZeroPointLength() == 1
        return TensorInfo(
            _text(tensor.Name()),
            dtypes.from_tflite(tensor.Type()).name,
            tuple(None if size < 0 else size for size in sizes) if sizes or tensor.HasRank() else None,
            quantization.Scale(0) if quantized else None,
            quantization.ZeroPoint(0) if quantized else None,
            index,
        )


def _text(data: bytes | None) -> str:
    return (data or b"").decode(errors="replace")
