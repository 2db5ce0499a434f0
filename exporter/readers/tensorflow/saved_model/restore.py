"""Finds which tensors of the checkpoint belong to which variable or table.

Names do not tell: only the graph's own restore operator does. It is traced, never imported or run.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from tflite_exporter.readers.tensorflow.node_index import (
    CALLS,
    CONTROL,
    Endpoint,
    NodeIndex,
    function_ends,
    parse_endpoint,
)
from tflite_exporter.readers.tensorflow.resources import HANDLE_OPS, resource_name
from tflite_exporter.readers.tensorflow.saved_model.checkpoint import Extents
from tflite_exporter.schema.errors import ConverterError
from tflite_exporter.schema.ir import dtypes
from tflite_exporter.schema.limits import MAX_NESTING, MAX_NODES
from tflite_exporter.schema.tensorflow.protos.graph_pb2 import FunctionDef, NodeDef
from tflite_exporter.schema.tensorflow.tensors import decode_tensor

_WRITERS = ("Assign", "AssignVariableOp", "LookupTableImport", "LookupTableImportV2")


class Saved(NamedTuple):
    """A tensor of the checkpoint, or a part of one."""

    key: bytes
    part: Extents | None


# What a tensor is known to be: the output of a handle or constant node, a saved tensor, or something else.
Traced = NodeDef | Saved | None


def trace_restore(index: NodeIndex, functions: Mapping[str, FunctionDef], op: str) -> dict[str, list[Saved | None]]:
    """For each resource's name, what is written to it. None is a tensor that is computed on the way."""
    tracer = _Tracer(functions)
    tracer.run(index, {}, [Endpoint(parse_endpoint(op).node, CONTROL)], 0)
    return tracer.restored


class _Tracer:
    def __init__(self, functions: Mapping[str, FunctionDef]) -> None:
        self.restored: dict[str, list[Saved | None]] = {}
        self._functions = functions
        self._steps = 0

    def run(
        self, index: NodeIndex, arguments: Mapping[str, Traced], wanted: list[Endpoint], depth: int
    ) -> list[Traced]:
        known: dict[str, Sequence[Traced]] = {name: [traced] for name, traced in arguments.items()}

        def read(edges: list[Endpoint]) -> list[Traced]:
            data = [edge for edge in edges if edge.port != CONTROL]
            return [known[edge.node][edge.port] if edge.port < len(known[edge.node]) else None for edge in data]

        fed = {Endpoint(name) for name in arguments}
        order = index.execution_order(index.needed(wanted, fed), fed)
        self._steps += len(order)
        if depth > MAX_NESTING or self._steps > MAX_NODES:
            raise ConverterError("the function that restores the variables is recursive or too large; export it again")
        for name in order:
            known[name] = self._outputs(index.nodes[name], read(index.edges(name)), depth)
        return read(wanted)

    def _outputs(self, node: NodeDef, inputs: list[Traced], depth: int) -> Sequence[Traced]:
        op = node.op
        if op in ("Identity", "IdentityN"):
            return inputs
        if op == "Const" or op in HANDLE_OPS:
            return [node]
        if op == "RestoreV2":
            return _saved_tensors(node, inputs)
        if op in _WRITERS and inputs and isinstance(inputs[0], NodeDef):
            self.restored[resource_name(inputs[0])] = [item if isinstance(item, Saved) else None for item in inputs[1:]]
        function = self._functions.get(node.attr["f"].func.name if op in CALLS else op)
        if function is None:
            return []
        arguments = dict(zip((argument.name for argument in function.signature.input_arg), inputs, strict=False))
        results, targets = function_ends(function)
        wanted = [*results, *(Endpoint(name, CONTROL) for name in targets)]
        return self.run(NodeIndex(function.node_def), arguments, wanted, depth + 1)


def _saved_tensors(node: NodeDef, inputs: list[Traced]) -> list[Saved]:
    lists = [decode_tensor(item.attr["value"].tensor) for item in inputs[1:] if isinstance(item, NodeDef)]
    try:
        keys, parts = (texts.array.flat for texts in lists if texts.dtype is dtypes.STRING)
        return [Saved(bytes(key), _extents(part)) for key, part in zip(keys, parts, strict=True)]
    except ValueError as error:
        raise ConverterError(
            f"node {node.name!r} (RestoreV2) has no valid constant names and slices; export the model again"
        ) from error


def _extents(text: bytes) -> Extents | None:
    """`10 4 0,5:-` is the first five rows of a tensor of shape [10, 4]."""
    if not text:
        return None
    pairs = [(b"0,-1" if axis == b"-" else axis).split(b",") for axis in text.rpartition(b" ")[2].split(b":")]
    return [(int(start), int(length)) for start, length in pairs]
