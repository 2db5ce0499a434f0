"""Asks the interpreter which operators XNNPACK, its default delegate, leaves to the slower builtin kernels."""

from __future__ import annotations

import struct
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from tflite_exporter.readers.tflite.description import SignatureInfo, parse_file
from tflite_exporter.readers.tflite.wiring import Subgraph, reachable, read_wiring
from tflite_exporter.runtime.isolation import Isolated
from tflite_exporter.runtime.runner import Runner, resize_inputs
from tflite_exporter.schema.tflite import bindings

# The vtable offset of the field `subgraphs` in the schema's Model table.
_SUBGRAPHS_ENTRY = 8


class Delegation(NamedTuple):
    """Counts of operators, over a signature and the subgraphs that it calls."""

    delegated: int
    # The delegate runs each partition as one operator.
    partitions: int
    # How many operators of each name the delegate leaves to the builtin kernels.
    left_out: dict[str, int]


class _Partition(NamedTuple):
    inputs: list[int]
    outputs: list[int]


def find_delegation(path: str, signature: SignatureInfo, runner: Isolated[Runner]) -> Delegation:
    """`runner` has just run the signature, and so knows the sizes that its loops and branches are given."""
    subgraphs = parse_file(path, read_wiring)
    delegated = partition_count = 0
    left_out: Counter[str] = Counter()
    with Isolated(Path, path) as child:
        for number in reachable(subgraphs, [signature.subgraph]):
            subgraph = subgraphs[number]
            shapes = runner.call(Runner.shapes, number, len(subgraph.tensors))
            entry = SignatureInfo("", tuple(subgraph.tensors[tensor].info for tensor in subgraph.inputs), ())
            input_shapes = [shapes[tensor] for tensor in subgraph.inputs]
            partitions = child.call(_partitions, number, len(subgraph.operators), entry, input_shapes)
            inside = _inside(subgraph, partitions)
            delegated, partition_count = delegated + len(inside), partition_count + len(partitions)
            left_out.update(operator.name for step, operator in enumerate(subgraph.operators) if step not in inside)
    return Delegation(delegated, partition_count, dict(left_out.most_common()))


def _partitions(
    path: Path, number: int, operator_count: int, entry: SignatureInfo, shapes: Sequence[Sequence[int]]
) -> list[_Partition]:
    """In the child process. The interpreter adds a node for each partition, after those of the file."""
    from ai_edge_litert.interpreter import Interpreter

    interpreter = Interpreter(model_content=_with_first_subgraph(path.read_bytes(), number))
    resize_inputs(interpreter._interpreter, entry, shapes)
    interpreter.allocate_tensors()
    wrapper = interpreter._interpreter
    nodes = range(operator_count, wrapper.NumNodes())
    return [_Partition(wrapper.NodeInputs(node).tolist(), wrapper.NodeOutputs(node).tolist()) for node in nodes]


def _with_first_subgraph(data: bytes, number: int) -> bytes:
    """The interpreter lists the nodes of its first subgraph alone, so that entry is pointed at the wanted one."""
    if not number:
        return data
    model = bindings.generated().Model.GetRootAs(data)
    first_entry = model._tab.Vector(model._tab.Offset(_SUBGRAPHS_ENTRY))
    offset = struct.pack("<I", model.Subgraphs(number)._tab.Pos - first_entry)
    return b"".join((memoryview(data)[:first_entry], offset, memoryview(data)[first_entry + len(offset) :]))


def _inside(subgraph: Subgraph, partitions: Sequence[_Partition]) -> set[int]:
    """The indices of the operators that lie between the partitions' inputs and outputs."""
    operators = subgraph.operators
    producers = {tensor: step for step, operator in enumerate(operators) for tensor in operator.outputs}
    borders = {tensor for partition in partitions for tensor in partition.inputs}
    inside: set[int] = set()

    def add_with_producers(pending: list[int]) -> None:
        while pending:
            if (step := pending.pop()) not in inside:
                inside.add(step)
                pending += [producers[x] for x in operators[step].inputs if x in producers and x not in borders]

    add_with_producers([producers[x] for partition in partitions for x in partition.outputs if x in producers])
    # An assignment has no output to be found by. It is inside if the delegate has its variable's handle.
    held = borders | {tensor for step in inside for tensor in operators[step].outputs}
    add_with_producers([n for n, op in enumerate(operators) if op.name == "ASSIGN_VARIABLE" and op.inputs[0] in held])
    return inside
