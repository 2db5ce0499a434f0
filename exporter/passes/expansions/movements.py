"""Expansions of builtins that only rearrange elements, such as PACK, TILE and GATHER."""

from __future__ import annotations

import math

from tflite_exporter.graph.rewrite import Replacement, Rules
from tflite_exporter.operators.core.lowerer import Lowerer
from tflite_exporter.passes.matching import remake, reshaped, sizes, with_shape
from tflite_exporter.schema.ir.dtypes import BOOL, FLOAT32, INT32
from tflite_exporter.schema.ir.graph import Node

RULES = Rules(Lowerer)

# TFLite Micro joins no more tensors than this at once.
MAX_JOINED = 10


@RULES.on("tfl.SQUEEZE", "tfl.EXPAND_DIMS")
def _by_reshape(b: Lowerer, node: Node) -> Replacement:
    return reshaped(b, node.inputs[0], node.output)


@RULES.on("tfl.PACK")
def _pack_by_joining(b: Lowerer, node: Node) -> Replacement:
    before = math.prod(sizes(node.output)[: node.attrs["axis"] % node.output.rank])
    parts = [b.tf.Reshape(x, [before, math.prod(sizes(x)) // max(before, 1)]) for x in node.inputs]
    return reshaped(b, b.tf.ConcatV2(*parts, 1), node.output)


@RULES.on("tfl.UNPACK")
def _unpack_by_splitting(b: Lowerer, node: Node) -> Replacement:
    parts = b.op("Split", node.attrs["axis"], node.inputs[0], num_split=len(node.outputs))
    return [reshaped(b, part, like) for part, like in zip(parts, node.outputs, strict=True)]


@RULES.on("tfl.CONCATENATION")
def _join_in_batches(b: Lowerer, node: Node) -> Replacement:
    parts, axis = node.inputs, node.attrs["axis"]
    if len(parts) <= MAX_JOINED:
        return None
    while len(parts) > MAX_JOINED:
        parts = [b.tf.ConcatV2(*parts[at : at + MAX_JOINED], axis) for at in range(0, len(parts), MAX_JOINED)]
    return remake(b, node, *parts)


@RULES.on("tfl.BROADCAST_TO")
def _broadcast_by_tiling(b: Lowerer, node: Node) -> Replacement:
    x = node.inputs[0]
    padded = [1] * (node.output.rank - x.rank) + sizes(x)
    factors = [new if old == 1 else 1 for old, new in zip(padded, sizes(node.output), strict=True)]
    return b.builtin("TILE", b.tf.Reshape(x, padded), factors)


@RULES.on("tfl.TILE")
def _tile_axis_by_axis(b: Lowerer, node: Node) -> Replacement:
    x = node.inputs[0]
    for axis, copies in enumerate(node.inputs[1].ints()):
        if copies != 1:
            shape = sizes(x)
            before, rest = math.prod(shape[:axis]), math.prod(shape[axis:])
            shape[axis] *= copies
            x = b.tf.Reshape(b.tf.BroadcastTo(b.tf.Reshape(x, [before, 1, rest]), [before, copies, rest]), shape)
    return x


@RULES.on("tfl.GATHER")
def _gather_by_vector(b: Lowerer, node: Node) -> Replacement:
    x, indices = node.inputs
    if node.attrs.get("batch_dims"):
        return None
    # An index that is in range fits 32 bits.
    vector = b.tf.Reshape(b.cast(indices, INT32), [math.prod(sizes(indices))])
    shape = sizes(x)
    shape[node.attrs["axis"]] = sizes(vector)[0]
    return reshaped(b, remake(b, node, x, vector, like=with_shape(x, tuple(shape))), node.output)


@RULES.on("tfl.GATHER")
def _gather_one_by_slicing(b: Lowerer, node: Node) -> Replacement:
    """A gather with a scalar index, which is how a recurrent loop reads its mask's current step."""
    x, index = node.inputs
    axis = node.attrs["axis"] % x.rank
    if index.rank or node.attrs["batch_dims"]:
        return None
    begin = [b.cast(index, INT32) if other == axis else 0 for other in range(x.rank)]
    shape = [1 if other == axis else size for other, size in enumerate(sizes(x))]
    return reshaped(b, b.builtin("SLICE", x, begin, shape, like=with_shape(x, tuple(shape))), node.output)


@RULES.on("tfl.TRANSPOSE")
def _transpose_bools_as_floats(b: Lowerer, node: Node) -> Replacement:
    """A transpose of booleans, such as the mask of a recurrent layer, goes through float32."""
    x, order = node.inputs
    return b.cast(b.tf.Transpose(b.cast(x, FLOAT32), order), BOOL) if x.dtype is BOOL else None
