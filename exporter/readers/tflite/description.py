"""Reads what a .tflite file offers and needs, whoever wrote it."""

from __future__ import annotations

import mmap
import re
import struct
from collections import Counter
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import numpy as np

from tflite_exporter.operators.core.key import FLEX_PREFIX, OperatorKey
from tflite_exporter.schema.errors import ConverterError, Unsupported
from tflite_exporter.schema.ir import dtypes
from tflite_exporter.schema.ir.dtypes import Array
from tflite_exporter.schema.ir.graph import Quantization
from tflite_exporter.schema.tflite import bindings
from tflite_exporter.schema.tflite.releases import MINIMUM_ENTRY, latest, minimum_release

_RELEASE = re.compile(r"[0-9]{1,3}(\.[0-9]{1,3}){2}")

Result = TypeVar("Result")
# How the flatbuffers library refuses an offset outside the file, a negative one, and a vector that is too long.
_FLATBUFFERS_ERRORS = (struct.error, OverflowError, TypeError, ValueError)
_TOO_NEW = "so the file is damaged, or newer than the installed ai-edge-litert; copy it again, or upgrade that package"


class TensorInfo(NamedTuple):
    """`shape` has None for an unknown dimension, and is None for an unknown rank."""

    name: str
    dtype: str
    shape: tuple[int | None, ...] | None
    scale: float | None = None
    zero_point: int | None = None
    # Its place among the subgraph's tensors.
    tensor: int | None = None

    def stored(self, real: Array) -> Array:
        """The integers that stand for real numbers in a quantized tensor. Any other array stays as it is."""
        if not self.scale or real.dtype.kind != "f":
            return real
        return Quantization((self.scale,), (self.zero_point or 0,)).quantize(real, dtypes.from_name(self.dtype))

    def real(self, stored: Array) -> Array:
        return Quantization((self.scale,), (self.zero_point or 0,)).dequantize(stored) if self.scale else stored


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


def describe(data: bytes | mmap.mmap, label: str) -> Description:
    return parse(data, label, Parser.describe)


def parse_file(path: str, read: Callable[[Parser], Result]) -> Result:
    with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        return parse(data, path, read)


def parse(data: bytes | mmap.mmap, label: str, read: Callable[[Parser], Result]) -> Result:
    """What `read` takes from a file. Each field is decoded only when it is asked for, and may then prove damaged."""
    if not bindings.is_tflite(data[:8]):
        raise ConverterError(f"{label}: this is not a .tflite file, or its start is damaged; convert or copy it again")
    try:
        return read(Parser(data))
    except Unsupported:
        raise
    except (ConverterError, IndexError, *_FLATBUFFERS_ERRORS) as error:
        problem = str(error)
    # Raised out here, so that no traceback keeps the mapped file alive.
    raise ConverterError(f"{label}: the .tflite file is cut off or damaged ({problem}); copy or convert it again")


class Parser:
    """Reads the tables of LiteRT's generated bindings, and checks the numbers in them."""

    def __init__(self, data: bytes | mmap.mmap) -> None:
        self.data = data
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
        entries = {name: self.data[span.start : span.stop] for name, span in metadata.items()}
        # The record also covers the limits that no version marks, but a file need not have one.
        recorded = _RELEASE.match(text_of(entries.get(MINIMUM_ENTRY)))
        by_version = minimum_release((key.name, key.version) for key in used if not key.custom_code)
        return Description(
            self.signatures(),
            dict(sorted(used.items())),
            len(self.data),
            sum(map(len, spans)) - sum(map(len, metadata.values())),
            latest(by_version, recorded[0] if recorded else ""),
            entries,
        )

    def signatures(self) -> tuple[SignatureInfo, ...]:
        return tuple(map(self._signature, self.items(self._model, "SignatureDefs"))) or (self.main_entry(),)

    def main_entry(self) -> SignatureInfo:
        """The first subgraph, under the names of its tensors."""
        inputs, outputs = (self._ends(self.subgraphs[0], end, {}) for end in ("Inputs", "Outputs"))
        return SignatureInfo("", inputs, outputs)

    def with_all_outputs(self, entry: SignatureInfo, number: int) -> SignatureInfo:
        """A signature may name more outputs than its subgraph lists, such as one tensor twice."""
        if number >= self._model.SignatureDefsLength():
            return entry
        listed = {info.name for info in entry.outputs}
        further = [
            self.tensor(self.subgraphs[entry.subgraph], end.TensorIndex())._replace(name=text_of(end.Name()))
            for end in self.items(self._model.SignatureDefs(number), "Outputs")
            if text_of(end.Name()) not in listed
        ]
        return entry._replace(outputs=(*entry.outputs, *further))

    @property
    def description(self) -> str:
        return name_of(self._model.Description())

    def check_model(self) -> None:
        if self._model.Version() != bindings.SCHEMA_VERSION:
            raise ValueError(f"its format has the version {self._model.Version()}, not {bindings.SCHEMA_VERSION}")
        self.check_fields(self._model)

    def check_fields(self, table: Any) -> None:
        """A field that the bindings do not know would be lost, and might change what the model computes."""
        (distance,) = struct.unpack_from("<i", self.data, table._tab.Pos)
        (size,) = struct.unpack_from("<H", self.data, table._tab.Pos - distance)
        known = 4 + 2 * bindings.field_count(type(table).__name__)
        if any(table._tab.Offset(slot) for slot in range(known, size, 2)):
            raise Unsupported(f"a table {type(table).__name__} has an unknown field, {_TOO_NEW}")

    def check_member(self, union: type, number: int, member: Any) -> Any:
        """The same for the table that a union holds, which it returns. None if the union holds nothing."""
        if not number or member is None:
            return None
        if number not in bindings.member_names(union):
            raise Unsupported(f"it has {union.__name__} of the unknown kind {number}, {_TOO_NEW}")
        table = getattr(bindings.generated(), bindings.member_names(union)[number])()
        table.Init(member.Bytes, member.Pos)
        self.check_fields(table)
        return table

    def unpack(self, table: Any) -> Any:
        """The table as an object of the bindings, whose attributes are its fields."""
        self.check_fields(table)
        return getattr(bindings.generated(), f"{type(table).__name__}T").InitFromObj(table)

    def options(self, operator: Any) -> Any:
        """Those of a builtin, as an object of the bindings. None if it has none, or none that the bindings know."""
        schema = bindings.generated()
        first = schema.BuiltinOptionsCreator(operator.BuiltinOptionsType(), operator.BuiltinOptions())
        return first or schema.BuiltinOptions2Creator(operator.BuiltinOptions2Type(), operator.BuiltinOptions2())

    def buffer(self, index: int) -> Array:
        """Its bytes, which stay in the file."""
        if not 0 <= index < self._model.BuffersLength():
            raise ValueError(f"there is no buffer {index}")
        span = self._span(self._model.Buffers(index))
        return np.frombuffer(self.data, np.uint8, len(span), span.start)

    def custom_options(self, operator: Any) -> bytes:
        """Large ones lie outside the flatbuffer."""
        if operator.LargeCustomOptionsOffset() > 1:
            start, size = operator.LargeCustomOptionsOffset(), operator.LargeCustomOptionsSize()
            return np.frombuffer(self.data, np.uint8, size, start).tobytes()
        return b"" if operator.CustomOptionsIsNone() else bytes(operator.CustomOptionsAsNumpy())

    def numbers(self, table: Any, field: str) -> list[Any]:
        """As `items`, but faster for a long vector of numbers."""
        return list(getattr(table, f"{field}AsNumpy")().tolist()) if getattr(table, f"{field}Length")() else []

    def scales(self) -> set[tuple[float, ...]]:
        """Those of each quantized tensor. Weights that are quantized in blocks count with an empty entry."""
        tables = [tensor.Quantization() for subgraph in self.subgraphs for tensor in self.items(subgraph, "Tensors")]
        quantized = (table for table in tables if table is not None and (table.ScaleLength() or table.DetailsType()))
        return {tuple(self.numbers(table, "Scale")) for table in quantized}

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
        if span.stop > len(self.data):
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


def name_of(data: bytes | None) -> str:
    """Unlike `text_of`, it gives the same bytes when it is written again."""
    return (data or b"").decode(errors="surrogateescape")
