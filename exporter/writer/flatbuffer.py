"""The tables of a .tflite file."""

from __future__ import annotations

import contextlib
import copy
import math
import os
from collections.abc import Sequence
from typing import Any, BinaryIO

from tflite_exporter.operators.core.builtin import traits
from tflite_exporter.operators.core.key import OperatorKey, key_of
from tflite_exporter.schema.errors import ConverterError
from tflite_exporter.schema.ir.constant import Constant
from tflite_exporter.schema.ir.dims import Dim, initial_sizes, is_static, shape_text
from tflite_exporter.schema.ir.graph import Graph, Node, Quantization, Value
from tflite_exporter.schema.ir.model import Model, Signature
from tflite_exporter.schema.limits import MAX_ELEMENTS
from tflite_exporter.schema.tflite import bindings
from tflite_exporter.schema.tflite.options import encode_option, option_defaults
from tflite_exporter.schema.tflite.releases import MINIMUM_ENTRY, latest
from tflite_exporter.schema.tflite.stored import OPAQUE, Encoded
from tflite_exporter.schema.tflite.table_builder import TableBuilder
from tflite_exporter.writer.buffers import Buffers
from tflite_exporter.writer.minimum_runtime import minimum_runtime

_LAST_DEPRECATED_CODE = 127
# The first release that finds constants outside the flatbuffer.
_OUTSIDE_FROM = "2.14.0"


def write_model(model: Model, path: str) -> dict[Constant, int]:
    """The same model always gives the same bytes. Returns where its large constants start in the file."""
    # Some file systems write a truncated file to the disk as soon as it is closed, which a new one is spared.
    with contextlib.suppress(FileNotFoundError):
        os.remove(path)
    return overwrite_model(model, path)


def overwrite_model(model: Model, path: str) -> dict[Constant, int]:
    """As `write_model`, but it reuses the old file's pages, which is faster. Nothing may still be reading that file."""
    with open(path, "r+b" if os.path.exists(path) else "x+b") as file:
        return _Writer(as_written(model)).write(file)


def as_written(model: Model) -> Model:
    """The model whose graphs and nodes are those of the file, in its order."""
    if not model.sparse_weights:
        return model
    from tflite_exporter.writer.sparse_weights import with_sparse_weights

    return with_sparse_weights(model)


def tensor_names(graph: Graph, signature: Signature | None, model: Model) -> dict[Value, str]:
    """Every tensor of a graph in the order of the file, with a name that no other has."""
    values = [value for value in graph.values() if value.role != "absent"]
    values += [x for v in values if isinstance(v.constant, Encoded) for x in v.constant.detail_tensors.values()]
    wanted: dict[Value, str] = {}
    if model.stored:
        # The tensors of a .tflite source keep their names, by which apps may know them.
        named = (v for v in (*graph.inputs, *graph.outputs, *values) if v.name and v.constant is None)
        wanted = {value: name for name, value in {v.name: v for v in reversed(list(named))}.items()}
    elif signature is not None:
        labelled = zip((*graph.inputs, *graph.outputs), (*signature.input_names, *signature.output_names), strict=True)
        for value, label in labelled:
            wanted.setdefault(value, label)
    taken = set(wanted.values())
    names = {}
    for index, value in enumerate(dict.fromkeys(values)):
        own = value.name
        if value.constant is not None:
            own = (value.source_name or _place_name(value)) if model.names_weights else ""
        name = wanted.get(value) or own or f"t{index}"
        while value not in wanted and name in taken:
            name = f"{name};{index}"
        taken.add(name)
        names[value] = name
    return names


def _place_name(constant: Value) -> str:
    """Weights that the source does not have, such as a bias of zeros, are called after their layer."""
    if not constant.uses:
        return ""
    node, position = next(iter(constant.uses))
    layer = traits(node).weights
    role = layer and {layer.position: "weights", layer.bias: "bias"}.get(position)
    return f"{node.name}/{role}" if role else ""


def _check_size(value: Value) -> None:
    known = [size for size in value.shape or () if type(size) is int]
    if max([math.prod(known), *known]) > MAX_ELEMENTS:
        place = f"node {value.producer.name!r} makes" if value.producer else f"{value.name!r} is"
        raise ConverterError(
            f"{place} a tensor of shape {shape_text(value.shape)}, past TFLite's limit of 2^31 - 1 elements; "
            "make it smaller, or cut it off with --inputs and --outputs"
        )


def _table_name(table: Any) -> str:
    return type(table).__name__.removesuffix("T")


class _Writer:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._schema = bindings.generated()
        self._builder = TableBuilder()
        self._buffers = Buffers()
        self._graphs = {graph: index for index, graph in enumerate(model.graphs())}
        self._keys = {node: key_of(node) for graph in self._graphs for node in graph}
        self._codes = {key: index for index, key in enumerate(sorted(set(self._keys.values())))}
        # Equal tables of options, quantization and sparsity are written once.
        self._shared: dict[object, int] = {}

    def write(self, file: BinaryIO) -> dict[Constant, int]:
        signatures = {signature.graph: signature for signature in self._model.signatures}
        subgraphs, signature_defs, alias_defs = [], [], []
        for graph in self._graphs:
            names = tensor_names(graph, signatures.get(graph), self._model)
            indices = {value: index for index, value in enumerate(names)}
            subgraphs.append(self._subgraph(graph, names, indices))
            if graph in signatures:
                signature = signatures[graph]
                signature_defs.append(self._signature(signature, indices))
                aliases = [alias for alias, key in self._model.aliases.items() if key == signature.key]
                alias_defs += [self._signature(signature._replace(key=alias), indices) for alias in aliases]
        metadata = [
            self._builder.table("Metadata", Name=self._builder.string(name), Buffer=self._buffers.index(content))
            for name, content in self._metadata().items()
        ]
        root = self._builder.table(
            "Model",
            Version=bindings.SCHEMA_VERSION,
            OperatorCodes=self._builder.tables([self._operator_code(key) for key in self._codes]),
            Subgraphs=self._builder.tables(subgraphs),
            Description=self._builder.string(self._model.description or "tflite-exporter"),
            Buffers=self._builder.tables(self._buffers.build_tables(self._builder)),
            Metadata=self._builder.tables(metadata),
            SignatureDefs=self._builder.tables(signature_defs + alias_defs),
        )
        self._builder.Finish(root, bindings.IDENTIFIER)
        self._buffers.write(file, bytearray(self._builder.Output()))
        return self._buffers.starts

    def _metadata(self) -> dict[str, bytes]:
        release = latest(minimum_runtime(self._model), _OUTSIDE_FROM if self._buffers.outside else "")
        layout = {"buffer_location": b"outside flatbuffers"} if self._buffers.outside else {}
        return {MINIMUM_ENTRY: release.encode().ljust(16, b"\0"), **layout, **self._model.metadata}

    def _operator_code(self, key: OperatorKey) -> int:
        return self._builder.table(
            "OperatorCode",
            BuiltinCode=key.type,
            CustomCode=self._builder.string(key.custom_code) if key.custom_code else None,
            Version=key.version,
            DeprecatedBuiltinCode=min(key.type, _LAST_DEPRECATED_CODE),
        )

    def _signature(self, signature: Signature, indices: dict[Value, int]) -> int:
        def tensor_maps(names: Sequence[str], values: Sequence[Value]) -> int:
            pairs = sorted(dict(zip(names, values, strict=True)).items())
            return self._builder.tables(
                [
                    self._builder.table("TensorMap", Name=self._builder.string(n), TensorIndex=indices[v])
                    for n, v in pairs
                ]
            )

        return self._builder.table(
            "SignatureDef",
            Inputs=tensor_maps(signature.input_names, signature.graph.inputs),
            Outputs=tensor_maps(signature.output_names, signature.graph.outputs),
            SignatureKey=self._builder.string(signature.key),
            SubgraphIndex=self._graphs[signature.graph],
        )

    def _subgraph(self, graph: Graph, names: dict[Value, str], indices: dict[Value, int]) -> int:
        tensors = [self._tensor(value, name, indices) for value, name in names.items()]
        operators = [self._operator(node, indices, tensors) for node in graph]
        return self._builder.table(
            "SubGraph",
            Tensors=self._builder.tables(tensors),
            Inputs=self._builder.vector("i", [indices[value] for value in graph.inputs]),
            Outputs=self._builder.vector("i", [indices[value] for value in graph.outputs]),
            Operators=self._builder.tables(operators),
            Name=self._builder.string(graph.name),
        )

    def _tensor(self, value: Value, name: str, indices: dict[Value, int]) -> int:
        sizes = value.shape or ()
        _check_size(value)
        builder = self._builder
        buffer = 0 if value.constant is None else self._buffers.index(value.constant)
        tables = {"Quantization": value.quantization and self._quantization(value.quantization)}
        tensor = builder.table(
            "Tensor",
            Shape=builder.vector("i", initial_sizes(sizes)),
            Type=value.dtype.tflite,
            Buffer=buffer,
            Name=builder.string(name),
            ShapeSignature=None
            if is_static(sizes)
            else builder.vector("i", [-1 if type(n) is Dim else n for n in sizes]),
            IsVariable=value.role == "variable",
            HasRank=value.shape is not None,
            **tables | (self._encoding(value.constant, indices) if isinstance(value.constant, Encoded) else {}),
        )
        if buffer:
            self._buffers.note_reference(buffer, builder.field_offset("Buffer"))
        return tensor

    def _encoding(self, constant: Encoded, indices: dict[Value, int]) -> dict[str, int]:
        """The fields of a tensor that say how its bytes are to be read."""
        if constant.sparsity and constant not in self._shared:
            self._shared[constant] = constant.sparsity.Pack(self._builder)
        fields = {"Sparsity": self._shared[constant]} if constant.sparsity else {}
        if constant.details:
            places = {field: indices[value] for field, value in constant.detail_tensors.items()}
            kind = getattr(self._schema.QuantizationDetails, _table_name(constant.details))
            details = self._pack(constant.details, places)
            fields["Quantization"] = self._builder.table("QuantizationParameters", DetailsType=kind, Details=details)
        return fields

    def _pack(self, table: Any, changes: dict[str, Any]) -> int:
        """Write an object of LiteRT's bindings, with some of its fields changed."""
        changed = copy.copy(table)
        vars(changed).update(changes)
        return int(changed.Pack(self._builder))

    def _quantization(self, quantization: Quantization) -> int:
        if quantization not in self._shared:
            self._shared[quantization] = self._builder.table(
                "QuantizationParameters",
                Scale=self._builder.vector("f", quantization.scales),
                ZeroPoint=self._builder.vector("q", quantization.zero_points),
                QuantizedDimension=quantization.axis,
            )
        return self._shared[quantization]

    def _operator(self, node: Node, indices: dict[Value, int], tensors: list[int]) -> int:
        """The node's intermediates are added to `tensors`. They hold nothing, so equal ones are one tensor."""
        key = self._keys[node]
        inputs, outputs = (
            [-1 if value.role == "absent" else indices[value] for value in values]
            for values in (node.inputs, node.outputs)
        )
        written = {inner: index for index, inner in enumerate(dict.fromkeys(node.intermediates), len(tensors))}
        tensors += [self._tensor(inner.new(), f"t{index}", indices) for inner, index in written.items()]
        intermediates = [written[inner] for inner in node.intermediates]
        if node.dialect == OPAQUE:
            options = self._opaque_options(node)
        elif "payload" in node.attrs:
            # The kernel of an accelerator may use the bytes in place.
            self._builder.Prep(bindings.ALIGNMENT, len(node.attrs["payload"]))
            options = {"CustomOptions": self._builder.CreateByteVector(node.attrs["payload"])}
        elif key.custom_code:
            from tflite_exporter.writer.payloads import custom_payload

            payload = custom_payload(key, node.attrs["options"], len(inputs))
            options = {"CustomOptions": self._builder.CreateByteVector(payload)}
        else:
            declared = traits(node)
            inputs += [-1] * (declared.min_inputs - len(inputs))
            options = self._builtin_options(declared.options, node) if declared.options else {}
        return self._builder.table(
            "Operator",
            OpcodeIndex=self._codes[key],
            Inputs=self._builder.vector("i", inputs),
            Outputs=self._builder.vector("i", outputs),
            Intermediates=self._builder.vector("i", intermediates) if intermediates else None,
            **options,
        )

    def _builtin_options(self, table: str, node: Node) -> dict[str, int]:
        defaults = option_defaults(table)
        given = (encode_option(name, option) for name, option in node.attrs.items() if option != defaults[name])
        fields = {name: self._option(option) for name, option in given}
        key = (table, *fields.items())
        if key not in self._shared:
            self._shared[key] = self._builder.table(table, **fields)
        return self._options_fields(table, self._shared[key])

    def _opaque_options(self, node: Node) -> dict[str, int]:
        table = node.attrs["table"]
        if table is None:
            return {}
        numbers = {
            field: self._graphs[called] if isinstance(called, Graph) else [self._graphs[graph] for graph in called]
            for field, called in node.attrs.items()
            if field in vars(table)
        }
        return self._options_fields(_table_name(table), self._pack(table, numbers))

    def _options_fields(self, table: str, offset: int) -> dict[str, int]:
        union = "BuiltinOptions" if hasattr(self._schema.BuiltinOptions, table) else "BuiltinOptions2"
        return {union: offset, f"{union}Type": getattr(getattr(self._schema, union), table)}

    def _option(self, option: Any) -> Any:
        if isinstance(option, str):
            return self._builder.string(option)
        if isinstance(option, tuple):
            return self._builder.vector("f" if any(isinstance(item, float) for item in option) else "i", option)
        return self._graphs[option] if isinstance(option, Graph) else option
