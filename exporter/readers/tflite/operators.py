"""Makes a node of an operator. It is a `tfl.*` node if the passes understand its form, and opaque otherwise."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tflite_exporter.graph.check import builtin_faults
from tflite_exporter.operators.core.builtin import Builtin, Product, traits
from tflite_exporter.operators.core.key import OperatorKey
from tflite_exporter.readers.tflite.description import Parser
from tflite_exporter.readers.tflite.detections import detection_options
from tflite_exporter.schema.errors import Unsupported
from tflite_exporter.schema.ir import dtypes
from tflite_exporter.schema.ir.constant import Constant
from tflite_exporter.schema.ir.graph import Graph, Node, Value
from tflite_exporter.schema.tflite import bindings
from tflite_exporter.schema.tflite.detection import DETECTION
from tflite_exporter.schema.tflite.options import decode_options, option_defaults
from tflite_exporter.schema.tflite.stored import OPAQUE

# The fields of options tables that hold one subgraph or several.
_CALLS = re.compile(r"subgraph|calledComputations|.*Subgraph(Index|Indices)")
# The kernel takes the types from the tensors, and a shape among the options becomes an input.
_REDUNDANT_TABLES = ("CastOptionsT", "ReshapeOptionsT")
# Options that change what a builtin's operands mean.
_UNUSUAL_OPTIONS = ("weights_format", "quant_spec", "diagonal_recurrent_tensors")


def read_operator(
    parser: Parser, table: Any, inputs: list[Value], outputs: list[Value], subgraph: Callable[[int], Graph]
) -> Node:
    """`subgraph` returns the graph of the subgraph with a given index."""
    parser.check_fields(table)
    key = parser.keys[table.OpcodeIndex()]
    if key.version < 1 or key.type < 0:
        raise ValueError(f"{key.name} has the code {key.type} and the version {key.version}")
    name = next((value.name for value in outputs if value.name), key.name)
    if key.name == "DEQUANTIZE" and any(getattr(value.constant, "sparsity", None) for value in inputs):
        raise Unsupported(
            f"node {name!r} (DEQUANTIZE) reads sparse weights as if they were dense, so the interpreter computes "
            "garbage; make the file again without sparsity, or without float16"
        )
    if key.type == bindings.builtin_code("CUSTOM"):
        attrs: dict[str, Any] = {"key": key, "payload": parser.custom_options(table)}
        if key.custom_code == DETECTION:
            attrs["options"] = detection_options(attrs["payload"])
        node = Node("tfl.CUSTOM", inputs, outputs, attrs, name)
    else:
        options = _options(parser, table)
        called = _called_graphs(options, subgraph)
        if known := _known_builtin(key, inputs, outputs, options, called, name):
            return known
        node = Node(f"{OPAQUE}.{key.name}", inputs, outputs, {"key": key, "table": options, **called}, name)
    node.effect = not outputs or any(value.dtype in dtypes.HANDLE_TYPES for value in inputs)
    return node


def _options(parser: Parser, table: Any) -> Any:
    schema = bindings.generated()
    parser.check_member(schema.BuiltinOptions, table.BuiltinOptionsType(), table.BuiltinOptions())
    parser.check_member(schema.BuiltinOptions2, table.BuiltinOptions2Type(), table.BuiltinOptions2())
    return parser.options(table)


def _called_graphs(options: Any, subgraph: Callable[[int], Graph]) -> dict[str, Graph | tuple[Graph, ...]]:
    return {
        field: subgraph(numbers) if isinstance(numbers, int) else tuple(subgraph(int(number)) for number in numbers)
        for field, numbers in (vars(options) if options else {}).items()
        if numbers is not None and _CALLS.fullmatch(field)
    }


def _known_builtin(
    key: OperatorKey, inputs: list[Value], outputs: list[Value], options: Any, called: dict[str, Any], name: str
) -> Node | None:
    node = Node(f"tfl.{bindings.builtin_name(key.type)}", (), outputs, {}, name)
    declared = traits(node)
    if not declared.name or (attrs := _attributes(declared, options, called)) is None:
        return None
    node.attrs, node.version = attrs, key.version
    node.set_inputs(_with_shape_input(inputs, options) if key.name == "RESHAPE" else _present(declared, inputs))
    if _has_usual_operands(node) and not any(builtin_faults(node)):
        # A variable tensor keeps its state between calls, unless an earlier operator overwrites it.
        node.effect = any(value.role == "variable" and value.producer is None for value in inputs)
        return node
    node.set_inputs(())
    return None


def _attributes(declared: Builtin, options: Any, called: dict[str, Any]) -> dict[str, Any] | None:
    """The node's attributes, or None if the options are not in a form that the passes understand.

    A missing options table counts as such where the builtin has options: its kernel then uses zeros, not the defaults.
    """
    table = type(options).__name__
    if table == f"{declared.options}T":
        attrs = decode_options(vars(options) | called)
        return None if attrs is None or any(attrs.get(name) for name in _UNUSUAL_OPTIONS) else attrs
    says_nothing = options is None or not vars(options) or table in _REDUNDANT_TABLES
    return {} if says_nothing and not option_defaults(declared.options) else None


def _with_shape_input(inputs: list[Value], options: Any) -> list[Value]:
    sizes = getattr(options, "newShape", None)
    if len(inputs) != 1 or sizes is None:
        return inputs
    # The oldest files write a scalar as [0].
    return [*inputs, Value.of(Constant.of([] if list(sizes) == [0] else np.array(sizes), dtypes.INT32))]


def _present(declared: Builtin, inputs: Sequence[Value]) -> list[Value]:
    """Drop trailing absent inputs, if the writer adds them again or the kernel does not need them."""
    layer = declared.weights
    optional = declared.min_inputs or (layer and layer.product not in (Product.CONVOLUTION, Product.DEPTHWISE))
    present = list(inputs)
    while optional and present and present[-1].role == "absent":
        present.pop()
    return present


def _has_usual_operands(node: Node) -> bool:
    declared, operands = traits(node), (*node.inputs, *node.outputs)
    if any(value.role == "scratch" or getattr(value.constant, "details", None) for value in operands):
        return False
    if any(value.role == "absent" for value in operands) or not (node.outputs or declared.effect):
        return False
    if node.kind == "RESHAPE":
        return [(v.dtype, len(v.shape or [0])) for v in node.inputs[1:]] == [(dtypes.INT32, 1)]
    if declared.subgraphs:
        return all(len(graph.inputs) <= len(node.inputs) for graph in node.subgraphs())
    needed = max(declared.data.stop or 1, declared.weights.position + 1 if declared.weights else 0)
    return len(node.inputs) >= needed or node.kind in ("VAR_HANDLE", "HASHTABLE", "CALL_ONCE")
