"""Expansions of builtins that have no integer kernel."""

from __future__ import annotations

from tflite_exporter.graph.rewrite import Replacement, Rules
from tflite_exporter.operators.core.lowerer import Lowerer
from tflite_exporter.schema.ir.dtypes import FLOAT32
from tflite_exporter.schema.ir.graph import Node

INT8_EXPANSIONS = Rules(Lowerer)


@INT8_EXPANSIONS.on("tfl.NEG")
def _negate_by_product(b: Lowerer, node: Node) -> Replacement:
    return b.builtin("MUL", node.inputs[0], -1.0) if node.output.dtype is FLOAT32 else None


@INT8_EXPANSIONS.on("tfl.SQUARE")
def _square_by_product(b: Lowerer, node: Node) -> Replacement:
    return b.builtin("MUL", node.inputs[0], node.inputs[0]) if node.output.dtype is FLOAT32 else None


@INT8_EXPANSIONS.on("tfl.DIV")
def _divide_by_product(b: Lowerer, node: Node) -> Replacement:
    x, divisor = node.inputs
    if x.dtype is not FLOAT32 or not divisor.array.all():
        return None
    return b.builtin("MUL", x, 1 / divisor.array, **node.attrs)


@INT8_EXPANSIONS.on("tfl.ZEROS_LIKE")
def _zeros_by_fill(b: Lowerer, node: Node) -> Replacement:
    return b.tf.Fill(b.tf.Shape(node.inputs[0]), 0.0) if node.output.dtype is FLOAT32 else None


INT16_EXPANSIONS = Rules(Lowerer, INT8_EXPANSIONS)


@INT16_EXPANSIONS.on("tfl.SQUARED_DIFFERENCE")
def _square_a_difference(b: Lowerer, node: Node) -> Replacement:
    if node.output.dtype is not FLOAT32:
        return None
    difference = b.builtin("SUB", *node.inputs)
    return b.builtin("MUL", difference, difference)


@INT16_EXPANSIONS.on("tfl.PRELU")
def _prelu_by_parts(b: Lowerer, node: Node) -> Replacement:
    x, slope = node.inputs
    positive = b.builtin("RELU", x, like=x)
    return b.builtin("ADD", positive, b.builtin("MUL", b.builtin("SUB", x, positive, like=x), slope))
