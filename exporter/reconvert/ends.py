"""Gives a quantized source float inputs and outputs, so that --io-type decides their types as for any other."""

from __future__ import annotations

from tflite_exporter.schema.ir.dtypes import FLOAT32
from tflite_exporter.schema.ir.graph import Graph, Node, Value
from tflite_exporter.schema.ir.model import Model


def make_ends_float(model: Model) -> None:
    """A QUANTIZE that only changes the integer type of an input or an output is reused."""
    for signature in model.signatures:
        graph = signature.graph
        for position, value in enumerate(graph.inputs):
            if value.quantization:
                graph.inputs[position] = _float_input(graph, value)
        for value in dict.fromkeys(graph.outputs):
            if value.quantization:
                real = _float_output(graph, value)
                graph.outputs = [real if output is value else output for output in graph.outputs]


def _float_input(graph: Graph, value: Value) -> Value:
    real = Value(FLOAT32, value.shape, value.name)
    value.name = ""
    users = [user for user, _ in value.uses]
    if len(users) == 1 and users[0].op == "tfl.QUANTIZE" and _has_same_scales(value, users[0].output):
        users[0].set_input(0, real)
        users[0].version = 0
    else:
        Node("tfl.QUANTIZE", [real], [value], {}, real.name).insert_before(graph.end.next)
    return real


def _float_output(graph: Graph, value: Value) -> Value:
    real = Value(FLOAT32, value.shape, value.name)
    value.name = ""
    last = value.only_from("tfl.QUANTIZE")
    if last and _has_same_scales(value, last.inputs[0]):
        value = last.inputs[0]
        last.remove()
    graph.append(Node("tfl.DEQUANTIZE", [value], [real], {}, real.name))
    return real


def _has_same_scales(first: Value, second: Value) -> bool:
    return bool(first.quantization and second.quantization and first.quantization.scales == second.quantization.scales)
