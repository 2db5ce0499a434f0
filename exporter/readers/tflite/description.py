"""Reads what a .tflite file offers and needs, whoever wrote it."""

from __future__ import annotations

import mmap
import re
import struct
from collections import Counter
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from tflite_exporter.operators.core.key import FLEX_PREFIX, OperatorKey
from tflite_exporter.schema.errors import ConverterError
from tflite_exporter.schema.ir import dtypes
from tflite_exporter.schema.tflite import bindings
from tflite_exporter.schema.tflite.releases import MINIMUM_ENTRY, latest, minimum_release

_RELEASE = re.compile(r"[0-9]{1,3}(\.[0-9]{1,3}){2}")

Result = TypeVar("Result")
# How the flatbuffers library refuses an offset outside the file, a negative one, and a vector that is too long.
_FLATBUFFERS_ERRORS = (struct.error, TypeError, ValueError)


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
    return parse_file(path, Parser.describe)


def describe(data: bytes, label: str) -> Description:
    return parse(data, label, Parser.describe)


def parse_file(path: str, read: Callable[[Parser], Result]) -> Result:
    with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        return parse(data, path, read)


def parse(data: bytes | mmap.mmap, label: str, read: Callable[[Parser], Result]) -> Result:
    """What `read` takes from a file. Each field is decoded only when it is asked for, and may then prove damaged."""
    if not bindings.is_tflite(data[:8]):
        raise ConverterError(f"{label}: this is not a .tflite file; convert it first")
    try:
        return read(Parser(data))
    except (ConverterError, IndexError, *_FLATBUFFERS_ERRORS) as error:
        problem = str(error)
    # Raised out here, so that no traceback keeps the mapped file alive.
    raise ConverterError(f"{label}: the .tflite file is cut off or damaged ({problem}); copy or convert it again")


class Parser:
    """Reads the tables of LiteRT's generated bindings, and checks the numbers in them."""

    def __init__(self, data: bytes | mmap.mmap) -> None:
        self._data = data
        self._model = bindings.generated().Model.GetRootAs(data)
        # Tables may overlap in a damaged file, so the work is bounded by the file's size.
        self._items_left = len(data)
        self.subgraphs = self.items(self._model, "Subgraphs")
        self.keys = [self._key(code) for code in self.items(self._model, "OperatorCodes")]

    def describe(self) -> Description:
        model, subgraphs, keys = self._model, self.subgraphs, self.keys
        used = Counter(keys[op.OpcodeIndex()] for subgraph in subgraphs for op in self.items(subgraph, "Operators"))
        spans = [self._span(buffer) for buffer in self.items(model, "Buffers")]
        metadata = {text_of(entry.Name()): spans[entry.Buffer()] for entry in self.items(model, "Metadata")}
        signatures = [self._signature(signature) for signature in self.items(model, "SignatureDefs")]
        if not signatures:
            inputs, outputs = (self._ends(subgraphs[0], end, {}) for end in ("Inputs", "Outputs"))
            signatures = [SignatureInfo("", inputs, outputs)]
        entries = {name: self._data[span.start : span.stop] for name, span in metadata.items()}
        # The record also covers the limits that no version marks, but a file need not have one.
        recorded = _RELEASE.match(text_of(entries.get(MINIMUM_ENTRY)))
        by_version = minimum_release((key.name, key.version) for key in used if not key.custom_code)
        return Description(
            tuple(signatures),
            dict(sorted(used.items())),
            len(self._data),
            sum(map(len, spans)) - sum(map(len, metadata.values())),
            latest(by_version, recorded[0] if recorded else ""),
            entries,
        )

    def has_quantized_tensors(self) -> bool:
        tables = [tensor.Quantization() for subgraph in self.subgraphs for tensor in self.items(subgraph, "Tensors")]
        return any(table is not None and table.ScaleLength() for table in tables)

    def buffer_sizes(self) -> list[int]:
        return [len(self._span(buffer)) for buffer in self.items(self._model, "Buffers")]

    def items(self, table: Any, field: str) -> list[Any]:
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
        custom = text_of(code.CustomCode())
        flex = custom.startswith(FLEX_PREFIX)
        return OperatorKey(
            max(code.BuiltinCode(), code.DeprecatedBuiltinCode()),
            custom,
            code.Version(),
            is_custom_op=bool(custom) and not flex,
            is_flex_op=flex,
            flex_tensorflow_op=custom.removeprefix(FLEX_PREFIX) if flex else "",
        )

    def _signature(self, signature: Any) -> SignatureInfo:
        ends = []
        for end in ("Inputs", "Outputs"):
            names: dict[int, list[str]] = {}
            for entry in self.items(signature, end):
                names.setdefault(entry.TensorIndex(), []).append(text_of(entry.Name()))
            ends.append(self._ends(self.subgraphs[signature.SubgraphIndex()], end, names))
        return SignatureInfo(text_of(signature.SignatureKey()), ends[0], ends[1], signature.SubgraphIndex())

    def _ends(self, subgraph: Any, end: str, names: dict[int, list[str]]) -> tuple[TensorInfo, ...]:
        """Inputs or outputs in the subgraph's order, under the signature's names where it has them."""
        infos = [self.tensor(subgraph, index) for index in self.items(subgraph, end)]
        for position, info in enumerate(infos):
            labels = names.get(info.tensor or 0)
            if labels:
                label = info.name if info.name in labels else labels[0]
                labels.remove(label)
                infos[position] = info._replace(name=label)
        return tuple(infos)

    def tensor(self, subgraph: Any, index: int) -> TensorInfo:
        if not 0 <= index < subgraph.TensorsLength():
            raise ValueError(f"there is no tensor {index}")
        tensor = subgraph.Tensors(index)
        sizes = self.items(tensor, "ShapeSignature") or self.items(tensor, "Shape")
        quantization = tensor.Quantization()
        quantized = quantization is not None and quantization.ScaleLength() == quantization.ZeroPointLength() == 1
        return TensorInfo(
            text_of(tensor.Name()),
            dtypes.from_tflite(tensor.Type()).name,
            tuple(None if size < 0 else size for size in sizes) if sizes or tensor.HasRank() else None,
            quantization.Scale(0) if quantized else None,
            quantization.ZeroPoint(0) if quantized else None,
            index,
        )


def text_of(data: bytes | None) -> str:
    return (data or b"").decode(errors="replace")
