"""Makes graphs of the subgraphs of a .tflite file, and checks that each tensor has one source."""

from __future__ import annotations

from typing import Any

import numpy as np

from tflite_exporter.readers.tflite.description import Parser, name_of
from tflite_exporter.readers.tflite.operators import read_operator
from tflite_exporter.readers.tflite.tensors import read_tensors
from tflite_exporter.readers.tflite.wiring import ABSENT
from tflite_exporter.schema.errors import Unsupported
from tflite_exporter.schema.ir import dtypes
from tflite_exporter.schema.ir.constant import Constant
from tflite_exporter.schema.ir.dims import initial_sizes
from tflite_exporter.schema.ir.graph import Graph, Value
from tflite_exporter.schema.limits import MAX_NESTING


class Subgraphs:
    """Reads each subgraph when it is first asked for. An invalid one raises `ValueError`."""

    def __init__(self, parser: Parser) -> None:
        self._parser = parser
        self.graphs: dict[int, Graph] = {}
        # For each graph that was read, its tensors in the file's order.
        self.tensors: dict[Graph, list[Value]] = {}
        self._callers: list[int] = []

    def graph(self, number: int) -> Graph:
        if number not in self.graphs:
            if not 0 <= number < len(self._parser.subgraphs):
                raise ValueError(f"there is no subgraph {number}")
            if number in self._callers or len(self._callers) > MAX_NESTING:
                raise ValueError(f"subgraph {number} calls itself, or is nested more than {MAX_NESTING} levels deep")
            self._callers.append(number)
            self.graphs[number] = self._read(self._parser.subgraphs[number])
            self._callers.pop()
        return self.graphs[number]

    def _read(self, table: Any) -> Graph:
        parser = self._parser
        parser.check_fields(table)
        graph = Graph(name_of(table.Name()))
        tensors = self.tensors[graph] = read_tensors(parser, table)

        def values(owner: Any, field: str, optional: bool = False) -> list[Value]:
            indices = parser.items(owner, field)
            for index in indices:
                if not 0 <= index < len(tensors) and not (optional and index == ABSENT):
                    raise ValueError(f"there is no tensor {index}")
            return [_absent() if index == ABSENT else tensors[index] for index in indices]

        graph.inputs = values(table, "Inputs")
        written: set[Value] = set()
        _note_writes(graph.inputs, written)
        for operator in parser.items(table, "Operators"):
            inputs, outputs = values(operator, "Inputs", True), values(operator, "Outputs", True)
            is_custom = bool(parser.keys[operator.OpcodeIndex()].custom_code)
            _note_reads(inputs, written, is_custom)
            _note_writes(outputs, written)
            node = graph.append(read_operator(parser, operator, inputs, outputs, self.graph))
            node.intermediates = [value.type for value in values(operator, "Intermediates")]
        graph.outputs = values(table, "Outputs")
        _note_reads(list(graph.outputs), written, False)
        return graph


def _absent() -> Value:
    value = Value(dtypes.FLOAT32, ())
    value.role = "absent"
    return value


def _note_reads(values: list[Value], written: set[Value], by_custom_operator: bool) -> None:
    for value in values:
        if value in written or value.constant is not None or value.role in ("absent", "variable"):
            continue
        if value.shape is not None and 0 in initial_sizes(value.shape):
            # An empty constant has no bytes to mark it as one.
            value.shape = initial_sizes(value.shape)
            value.constant = Constant.of(np.zeros(value.shape, value.dtype.numpy), value.dtype)
        elif by_custom_operator:
            value.role = "scratch"
        else:
            raise ValueError(f"tensor {value.name!r} is read before anything computes it")


def _note_writes(values: list[Value], written: set[Value]) -> None:
    for value in values:
        if value.role == "variable" and (value.uses or value in written):
            raise Unsupported(
                f"the variable tensor {value.name!r} is written after it is used, which the graph cannot hold; "
                "convert the model's own source instead"
            )
        if value in written or value.uses or value.constant is not None:
            raise ValueError(f"tensor {value.name!r} is a constant that is written, or is written twice")
        written.add(value)
