"""The layers of a file, with what each one costs. A layer is an operator that does more than unpack weights."""

from __future__ import annotations

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from tflite_exporter.operators.support.multiplications import multiply_accumulates
from tflite_exporter.readers.tflite.description import TensorInfo
from tflite_exporter.readers.tflite.wiring import ABSENT, Operator, Subgraph, Tensor, reachable
from tflite_exporter.schema.ir import dtypes
from tflite_exporter.schema.ir.dims import shape_text
from tflite_exporter.schema.tflite import bindings

# How a layer computes, in the words of the page's legend.
PRECISIONS = {
    "float": "float",
    "hybrid": "float with quantized weights",
    "integer": "quantized",
    "other": "sizes, indices and control",
}
_UNPACKING = ("DENSIFY", "DEQUANTIZE")


class Remark(NamedTuple):
    """What the conversion knows of an operator, and the file does not say."""

    name: str
    # A word or two that mark it in the drawing, and the reason for that.
    flag: str = ""
    reason: str = ""


class Layer(NamedTuple):
    # From 1, through all subgraphs.
    number: int
    subgraph: int
    operator: Operator
    remark: Remark
    # The operator with its fused activation, and its first output's type and quantization.
    title: str
    output_type: str
    output_scale: str
    precision: str
    macs: int
    # Weights that several layers share count for the first.
    weight_bytes: int
    weight_type: str
    # The tensors that exist while it runs, with those of the layers that call its subgraph.
    live_bytes: int


def find_layers(
    subgraphs: Sequence[Subgraph],
    roots: Sequence[int],
    shapes: Sequence[Sequence[tuple[int, ...]]],
    remarks: Mapping[tuple[int, int], Remark],
) -> list[Layer]:
    """`roots` are the signatures' subgraphs, and `remarks` are by subgraph and step."""
    layers: list[Layer] = []
    counted_buffers: set[int] = set()
    held_by_callers: dict[int, int] = {}
    for number in dict.fromkeys((*reachable(subgraphs, roots), *range(len(subgraphs)))):
        subgraph = subgraphs[number]
        constants, steps = _constants_and_steps(subgraph)
        operators = [subgraph.operators[step] for step in steps]
        live = _live_bytes(subgraph, operators, shapes[number], held_by_callers.get(number, 0))
        for step, operator, live_bytes in zip(steps, operators, live, strict=True):
            stored = [constants[tensor] for tensor in operator.inputs if tensor in constants]
            new = {tensor.buffer: tensor.stored_bytes for tensor in stored if tensor.buffer not in counted_buffers}
            counted_buffers.update(new)
            weights = max(
                filter(_is_real, stored), key=lambda x: math.prod(filter(None, x.info.shape or ())), default=None
            )
            outputs = [subgraph.tensors[tensor] for tensor in operator.outputs]
            remark = remarks.get((number, step), Remark(""))
            layers.append(
                Layer(
                    len(layers) + 1,
                    number,
                    operator,
                    remark._replace(name=remark.name or (outputs[0].info.name if outputs else "")),
                    _title(operator),
                    type_text(outputs[0]) if outputs else "",
                    scale_text(outputs[0].info) if outputs else "",
                    _precision(operator, subgraph, constants, weights),
                    _multiply_accumulates(operator, shapes[number]),
                    sum(new.values()),
                    weights.info.dtype if weights else "",
                    live_bytes,
                )
            )
            for called in operator.calls.values():
                held_by_callers.setdefault(called, live_bytes)
    return layers


def type_text(tensor: Tensor) -> str:
    return tensor.info.dtype + ("" if tensor.info.shape is None else shape_text(tensor.info.shape))


def scale_text(info: TensorInfo) -> str:
    return f"scale {info.scale:.6g}, zero point {info.zero_point}" if info.scale else ""


def _multiply_accumulates(operator: Operator, shapes: Sequence[tuple[int, ...]]) -> int:
    """`shapes` are those of the subgraph's tensors."""
    inputs = {place: shapes[tensor] for place, tensor in enumerate(operator.inputs) if tensor != ABSENT}
    output = shapes[operator.outputs[0]] if operator.outputs else (0,)
    return multiply_accumulates(operator.name, inputs, output, bool(operator.options.get("adjX")))


def _constants_and_steps(subgraph: Subgraph) -> tuple[dict[int, Tensor], list[int]]:
    """Each constant's stored form, and the steps of the layers."""
    constants = {index: x for index, x in enumerate(subgraph.tensors) if x.stored_bytes and not x.is_variable}
    steps = []
    for step, (name, inputs, outputs, _) in enumerate(subgraph.operators):
        unpacks = name in _UNPACKING and len(inputs) == len(outputs) == 1 and inputs[0] in constants
        if unpacks and outputs[0] not in subgraph.outputs:
            constants[outputs[0]] = constants[inputs[0]]
        else:
            steps.append(step)
    return constants, steps


def _live_bytes(
    subgraph: Subgraph, operators: Sequence[Operator], shapes: Sequence[tuple[int, ...]], held: int
) -> list[int]:
    """A tensor lives from the step that writes it to the last one that reads it. A variable lives throughout."""
    variables = [index for index, tensor in enumerate(subgraph.tensors) if tensor.is_variable]
    first = dict.fromkeys((*subgraph.inputs, *variables), 0)
    last = dict(first)
    for step, operator in enumerate(operators):
        for tensor in operator.outputs:
            first.setdefault(tensor, step)
        last.update(dict.fromkeys((*operator.inputs, *operator.outputs), step))
    last.update(dict.fromkeys((*subgraph.outputs, *variables), len(operators) - 1))
    changes = [held] + [0] * len(operators)
    for tensor, step in first.items() if operators else ():
        element = dtypes.from_name(subgraph.tensors[tensor].info.dtype).numpy
        size = 0 if element.hasobject else math.prod(shapes[tensor]) * element.itemsize
        changes[step] += size
        changes[last[tensor] + 1] -= size
    return list(itertools.accumulate(changes))[:-1]


def _is_real(tensor: Tensor) -> bool:
    return tensor.is_quantized or tensor.info.dtype.startswith(("float", "bfloat", "complex"))


def _precision(operator: Operator, subgraph: Subgraph, constants: Mapping[int, Tensor], weights: Tensor | None) -> str:
    """A key of `PRECISIONS`, decided by the first float or quantized activation among the outputs, then inputs."""
    places = [x for x in (*operator.outputs, *operator.inputs) if x != ABSENT and x not in constants]
    data = next(filter(_is_real, (subgraph.tensors[place] for place in places)), None)
    if data is None or operator.calls or operator.name == "SHAPE":
        return "other"
    if data.is_quantized:
        return "integer"
    return "hybrid" if weights and (weights.is_quantized or weights.info.dtype != data.info.dtype) else "float"


def _title(operator: Operator) -> str:
    """A recurrent layer's activation is part of its cell, and not applied to its result."""
    code = operator.options.get("fusedActivationFunction")
    if not code or operator.name.endswith(("LSTM", "RNN")):
        return operator.name
    names = bindings.member_names(bindings.generated().ActivationFunctionType)
    return f"{operator.name} + {names.get(code, code)}"
