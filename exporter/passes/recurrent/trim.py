"""Rewrites that leave fewer operators in the body of a loop, where each costs time in every step."""

from __future__ import annotations

import numpy as np

from tflite_exporter.graph.prune import prune
from tflite_exporter.graph.rewrite import Rules
from tflite_exporter.operators.core.builder import Builder
from tflite_exporter.passes.recurrent.last_step import drop_needless_lists
from tflite_exporter.passes.recurrent.parts import (
    Layer,
    columns_of,
    either_order,
    is_bias,
    is_dense,
    is_filled_with,
    layer_at,
    matrix_of,
)
from tflite_exporter.passes.recurrent.scan import Scan, builder_before, scans
from tflite_exporter.schema.ir.constant import Constant
from tflite_exporter.schema.ir.dtypes import FLOAT32
from tflite_exporter.schema.ir.graph import Graph, Node, Value
from tflite_exporter.schema.ir.model import Model

_RULES = Rules(Builder)


def trim_loops(model: Model) -> None:
    for scan in scans(model):
        _trim_body(scan)
        drop_needless_lists(scan)


def _trim_body(scan: Scan) -> None:
    body = scan.body
    _share_zeros(scan.loop)
    _drop_factors_of_one(scan)
    _RULES.apply_to_graph(body)
    for node in body:
        # Deeper in a body, as in a decoder, the same weights may serve outside the loop too, and would be stored twice.
        if node.in_graph and is_dense(node) and (node.inputs[0] in body.inputs or scan.sequence_of(node.inputs[0])):
            _merge_layers(body, node)
    for merge in (_merge_slices, _merge_sums):
        for node in body:
            if node.in_graph:
                merge(body, node)
        prune(body)


def _share_zeros(loop: Node) -> None:
    """Keras runs a whole step before a masked loop, only to make zeros of its shape. Use a state's zeros instead."""
    filled = {x.type: x for x in loop.inputs if x.made_by("tf.Fill") and is_filled_with(x, 0)}
    loop.set_inputs(filled.get(x.type, x) if x.made_by("tf.ZerosLike") and x.shape else x for x in loop.inputs)


def _drop_factors_of_one(scan: Scan) -> None:
    """Remove multiplications by masks of ones, which recurrent dropout leaves when it is switched off."""
    for node in scan.body:
        for x, factor in either_order(node if node.op == "tf.Mul" else None):
            if x.shape and x.shape == node.output.shape and is_filled_with(scan.outside(factor) or factor, 1):
                node.output.replace_uses(x)
    prune(scan.body)


@_RULES.on("tf.AddV2")
def interpolate_with_one_product(b: Builder, node: Node) -> Value | None:
    """z * old + (1 - z) * new is new + z * (old - new). That is accurate enough only for a sigmoid and a tanh."""
    for kept, added in either_order(node):
        for gate, old in either_order(kept.only_from("tf.Mul")):
            for rest, new in either_order(added.only_from("tf.Mul")):
                complement = rest.only_from("tf.Sub")
                is_rest = complement and complement.inputs[0].is_all(1) and complement.inputs[1] is gate
                if is_rest and gate.made_by("tf.Sigmoid") and new.made_by("tf.Tanh") and rest.shape == gate.shape:
                    return b.tf.AddV2(new, b.tf.Mul(gate, b.tf.Sub(old, new)))
    return None


@_RULES.on("tf.AddV2")
def add_bias_to_product(b: Builder, node: Node) -> Value | None:
    """(product + y) + bias is (product + bias) + y, whose first part is one builtin."""
    for total, bias in either_order(node):
        for product, other in either_order(total.only_from("tf.AddV2")):
            is_free = is_dense(product.only_from("tf.MatMul", "tf.BatchMatMulV2")) and other.constant is None
            if is_free and is_bias(bias) and product.shape == node.output.shape:
                return b.tf.AddV2(b.tf.AddV2(product, bias), other)
    return None


def _merge_layers(body: Graph, first: Node) -> None:
    """Layers of one size on one input, such as one for each gate, become a single layer and a split."""
    x, units = first.inputs[0], first.output.dims[-1]
    siblings = [node for node, position in x.uses if not position and is_dense(node) and node.output.dims[-1] == units]
    if len(siblings) < 2:
        return
    layers = [layer_at(node) for node in body if node in siblings]
    b = builder_before(body, first)
    weights = Constant.of(np.hstack([matrix_of(node) for node, _, _ in layers])).named(first.inputs[1].source_name)
    merged = b.tf.BatchMatMulV2(x, b.constant(weights))
    if any(layer.bias for layer in layers):
        merged = b.tf.AddV2(merged, b.constant(_joined_biases(layers, int(units))))
    for layer, part in zip(layers, b.op("Split", x.rank - 1, merged, num_split=len(layers)), strict=True):
        layer.output.replace_uses(part)
    prune(body)


def _joined_biases(layers: list[Layer], units: int) -> Constant:
    parts = [np.broadcast_to(layer.bias.array.reshape(-1) if layer.bias else 0, units) for layer in layers]
    name = next(layer.bias.source_name for layer in layers if layer.bias)
    return Constant.of(np.concatenate(parts), FLOAT32).named(name)


def _merge_slices(body: Graph, first: Node) -> None:
    """Slices that cut the last axis into equal parts become one split."""
    part = columns_of(first.output) if first.op in ("tf.StridedSlice", "tf.Slice") and first.output.uses else None
    if part is None or not isinstance(width := part.source.dims[-1], int) or not part.length:
        return
    slices = {node.output: columns_of(node.output) for node, _ in part.source.uses if node.op == first.op}
    by_start = {other.start: value for value, other in slices.items() if other and other.length == part.length}
    if sorted(by_start) == list(range(0, width, int(part.length))) and first.output in by_start.values():
        earliest = next(node for node in body if node.outputs and node.output in by_start.values())
        pieces = builder_before(body, earliest).op("Split", part.axis, part.source, num_split=len(by_start))
        for start, piece in zip(sorted(by_start), pieces, strict=True):
            by_start[start].replace_uses(piece)


def _merge_sums(body: Graph, split: Node) -> None:
    """Two tensors are added before they are split, if each part of one is only added to that of the other."""
    if split.op != "tf.Split" or any(len(part.uses) != 1 for part in split.outputs):
        return
    uses = [next(iter(part.uses)) for part in split.outputs]
    if any(node.op != "tf.AddV2" or not node.output.uses for node, _ in uses):
        return
    partners = [node.inputs[1 - position] for node, position in uses]
    other = partners[0].made_by("tf.Split")
    if other is None or other.outputs != partners or other.inputs[1].shape != split.inputs[1].shape:
        return
    if not columns_of(split.output) or not columns_of(other.output):
        return
    sums = [node for node, _ in uses]
    b = builder_before(body, next(node for node in body if node in sums))
    total = b.tf.AddV2(split.inputs[1], other.inputs[1])
    for node, part in zip(sums, b.op("Split", split.inputs[0], total, num_split=len(sums)), strict=True):
        node.output.replace_uses(part)
