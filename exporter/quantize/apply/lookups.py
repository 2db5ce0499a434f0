"""Looks rows up in the int8 weights of a dense layer, so that the file holds those once."""

from __future__ import annotations

import numpy as np

from tflite_exporter.quantize.affine import covering
from tflite_exporter.quantize.apply.layers import StoredLayer
from tflite_exporter.quantize.apply.rewriter import Rewriter
from tflite_exporter.quantize.apply.rounding import LIMIT
from tflite_exporter.schema.ir.constant import Constant
from tflite_exporter.schema.ir.dtypes import FLOAT32, INT8, INT16
from tflite_exporter.schema.ir.graph import Node, Quantization, Value


def build_tied_lookup(rewriter: Rewriter, node: Node, layer: StoredLayer, result: Value) -> None:
    """Replace a GATHER. `result` is its new output, in float or in integers.

    GATHER knows only one scale for its table. So the rows' own scales are a second table, by which they are multiplied.
    """
    scales = np.array(layer.quantization.scales, np.float32)
    largest = float(scales.max())
    indices, name = rewriter.operand(node.inputs[1]), node.inputs[0].source_name
    table = Value.of(layer.weights, name, Quantization((largest,), (0,)))
    rows = Value(INT8, result.shape, "", table.quantization)
    rewriter.replace(node, [table, indices], [rows])
    if len(scales) == 1:
        rewriter.values[node.output] = rewriter.converted(rows, result.dtype, result.quantization)
        return
    factors = Value.of(Constant.of(scales[:, None] / largest, FLOAT32), f"{name}/scales")
    if result.dtype is not FLOAT32:
        factors = rewriter.quantized(factors, result.dtype, covering((0, 1), result.dtype))
    if result.dtype is not INT8:
        widened = covering((0, LIMIT * largest), INT16) if result.dtype is INT16 else None
        rows = rewriter.converted(rows, result.dtype, widened)
    row_factors = Value(result.dtype, result.shape and (*result.shape[:-1], 1), "", factors.quantization)
    rewriter.append("GATHER", [factors, indices], row_factors, node.name)
    rewriter.nodes[node] = rewriter.append("MUL", [rows, row_factors], result, node.name)
    rewriter.values[node.output] = result
