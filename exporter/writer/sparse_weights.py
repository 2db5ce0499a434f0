"""Stores the weights of pruned layers without their zeros. A DENSIFY restores them once, before the first run.

XNNPACK fails to prepare some layers whose int8 weights come from a DENSIFY, so those take another form. A layer on
floats gets its weights through a DEQUANTIZE, and a dense layer on int8 becomes a convolution.
"""

from __future__ import annotations

import hashlib
import math
from collections.abc import Sequence

import numpy as np

from tflite_exporter.operators.core.builtin import builtin_named, builtin_node, traits
from tflite_exporter.schema.ir.clone import Cloner, clone_value
from tflite_exporter.schema.ir.constant import Constant
from tflite_exporter.schema.ir.dtypes import FLOAT32, INT8, INT32
from tflite_exporter.schema.ir.graph import Node, Quantization, Value
from tflite_exporter.schema.ir.model import Model
from tflite_exporter.schema.tflite.sparse import sparse_form
from tflite_exporter.schema.tflite.stored import Encoded

_MAX_RANK = 6


def with_sparse_weights(model: Model) -> Model:
    """A copy; `model` stays as it is."""
    return _Sparsifier(model).clone_model(model)


class _Sparsifier(Cloner):
    def __init__(self, model: Model) -> None:
        super().__init__()
        # Contents that the file holds in full anyway, such as the table of a tied embedding.
        self._needed_dense = {
            _digest(value.constant)
            for node in model.nodes()
            for position, value in enumerate(node.inputs)
            if value.constant and _can_be_sparse(value.constant) and position != _weights_position(node)
        }
        # By content, so that the file holds the indices of shared weights once.
        self._forms: dict[object, Encoded | None] = {}
        self._restored: dict[object, Value] = {}

    def build_node(self, node: Node) -> None:
        position, inputs = _weights_position(node), [self.operand(value) for value in node.inputs]
        if _is_dense_on_int8(node):
            if self._build_as_convolution(node, inputs):
                return
        elif position is not None and (weights := self._restore(inputs[position])):
            inputs[position] = self._dequantized(weights) if _is_hybrid(node) else weights
        self.replace(node, inputs)

    def _restore(self, weights: Value, shape: tuple[int, ...] | None = None) -> Value | None:
        """The result of a DENSIFY that gives these weights, perhaps in another shape. None if they stay dense."""
        constant = weights.constant
        if constant is None or not _can_be_sparse(constant) or (digest := _digest(constant)) in self._needed_dense:
            return None
        shape = shape or constant.shape
        content = (constant.dtype, shape, digest)
        if content not in self._forms:
            self._forms[content] = sparse_form(Constant(constant.dtype, shape, lambda: constant.array.reshape(shape)))
        if (form := self._forms[content]) is None:
            return None
        key = (self.graph, form, weights.quantization)
        if key not in self._restored:
            sparse = Value.of(form, weights.source_name, weights.quantization)
            self._restored[key] = self._append("DENSIFY", [sparse], sparse.type.new(""))
        return self._restored[key]

    def _dequantized(self, weights: Value) -> Value:
        if weights not in self._restored:
            self._restored[weights] = self._append("DEQUANTIZE", [weights], Value(FLOAT32, weights.shape))
        return self._restored[weights]

    def _build_as_convolution(self, node: Node, inputs: Sequence[Value]) -> bool:
        """Each row is an image of one pixel. Returns False, and builds nothing, if the weights stay dense."""
        x, matrix, *bias = inputs
        y = clone_value(node.output)
        # A reshape can infer only one size.
        if matrix.constant is None or y.shape is None or sum(not isinstance(size, int) for size in y.shape) > 1:
            return False
        units, depth = matrix.constant.shape
        if (weights := self._restore(matrix, (units, 1, 1, depth))) is None:
            return False
        rows = math.prod(y.dims[:-1])
        pixels = self._reshaped(x, Value(INT8, (rows, 1, 1, depth), "", x.quantization))
        options = {"stride_h": 1, "stride_w": 1, "fused_activation_function": node.attrs["fused_activation_function"]}
        operands = [pixels, weights, *(bias or [_zero_bias(x, weights)])]
        result = Value(INT8, (rows, 1, 1, units), "", y.quantization)
        self._append("CONV_2D", operands, result, node.name, **options)
        self.values[node.output] = self._reshaped(result, y)
        return True

    def _reshaped(self, x: Value, result: Value) -> Value:
        sizes = [size if isinstance(size, int) else -1 for size in result.dims]
        return self._append("RESHAPE", [x, Value.of(Constant.of(sizes, INT32))], result)

    def _append(self, builtin: str, inputs: Sequence[Value], result: Value, name: str = "", **options: object) -> Value:
        return self.graph.append(builtin_node(builtin, inputs, result, name, **options)).output


def _can_be_sparse(constant: Constant) -> bool:
    return not isinstance(constant, Encoded) and constant.dtype in builtin_named("DENSIFY").types


def _digest(constant: Constant) -> bytes:
    return hashlib.sha256(constant.array.tobytes()).digest()


def _weights_position(node: Node) -> int | None:
    """Only layers count. Other kernels, such as the integer LSTM, read their constants before a DENSIFY has run."""
    if node.op == "tfl.DEQUANTIZE":
        readers = node.output.uses
        return 0 if all(_weights_position(x) == position and _xnnpack_takes(x) for x, position in readers) else None
    weights = traits(node).weights
    return weights.position if weights and (not _is_hybrid(node) or _xnnpack_takes(node)) else None


def _xnnpack_takes(layer: Node) -> bool:
    """In every release. If it leaves a layer whose DEQUANTIZE follows a DENSIFY, it skips that, and garbage results."""
    weights, shape = traits(layer).weights, layer.inputs[0].shape
    if weights is None or weights.product is None or not shape or len(shape) > _MAX_RANK or 0 in shape:
        return False
    stored = [made.inputs[0] if (made := x.made_by("tfl.DEQUANTIZE")) else x for x in layer.inputs[1:]]
    activation = layer.attrs["fused_activation_function"]
    return all(x.constant for x in stored) and activation.startswith(("NONE", "RELU"))


def _is_hybrid(node: Node) -> bool:
    """Whether it is a layer on floats whose weights are int8."""
    weights = traits(node).weights
    return weights is not None and node.inputs[weights.position].dtype is INT8 and node.output.dtype is FLOAT32


def _is_dense_on_int8(node: Node) -> bool:
    return node.op == "tfl.FULLY_CONNECTED" and node.inputs[0].dtype is node.output.dtype is INT8


def _zero_bias(x: Value, weights: Value) -> Value:
    """A convolution needs one."""
    assert x.quantization and weights.quantization
    scales = tuple(x.quantization.scales[0] * scale for scale in weights.quantization.scales)
    zeros = Constant.of(np.zeros(int(weights.dims[0]), np.int32))
    return Value.of(zeros, "", Quantization(scales, (0,) * len(scales)))
