"""Chooses whether a layer on the steps of a sequence runs before the loop or inside it.

One product for all steps is faster than one in each. But TFLite Micro gains nothing from large products, and holds
three copies of each sequence that enters a loop. So for Micro, the loop takes the narrower of the layer's input and
output.
"""

from __future__ import annotations

from tflite_exporter.graph.prune import prune
from tflite_exporter.operators.core.builder import Builder
from tflite_exporter.passes.recurrent.parts import Layer, either_order, has_transposed_weights, is_dense, layer_at
from tflite_exporter.passes.recurrent.scan import Scan, builder_before, scans
from tflite_exporter.schema.ir.dims import at_most
from tflite_exporter.schema.ir.graph import Node, Value
from tflite_exporter.schema.ir.model import Model


def place_projections(model: Model) -> None:
    for scan in scans(model):
        _place(scan, model.goal.is_micro)


def _place(scan: Scan, for_micro: bool) -> None:
    for node in scan.body:
        if is_dense(node) and (sequence := scan.sequence_of(node.inputs[0])):
            if not (for_micro and _widens(node)):
                layer = layer_at(node)
                layer.output.replace_uses(scan.add_sequence(_rebuilt(scan.before(), layer, sequence), node))
        elif for_micro and node.outputs and (sequence := scan.sequence_of(node.output)):
            outside = _layer_that_makes(sequence)
            if outside and _widens(outside.dense) and sequence.rank > 2:
                row = scan.add_sequence(outside.dense.inputs[0], node)
                node.output.replace_uses(_rebuilt(builder_before(scan.body, node), outside, row))
    prune(scan.graph)


def _widens(dense: Node) -> bool:
    return at_most(dense.inputs[0].dims[-1] + 1, dense.output.dims[-1])


def _layer_that_makes(sequence: Value) -> Layer | None:
    """The dense layer whose output is `sequence`, if only the loop reads that."""
    products = [sequence, *(product for product, _ in either_order(sequence.made_by("tf.AddV2")))]
    layers = (layer_at(value.producer) for value in products if value.producer and is_dense(value.producer))
    return next((layer for layer in layers if layer.output is sequence and len(sequence.uses) == 1), None)


def _rebuilt(b: Builder, layer: Layer, x: Value) -> Value:
    """The layer in another graph, on `x`."""
    dense, b.scope = layer.dense, layer.dense.name
    y = b.tf.BatchMatMulV2(x, _copy(b, dense.inputs[1]), adj_y=has_transposed_weights(dense))
    return b.tf.AddV2(y, b.tf.Reshape(_copy(b, layer.bias), [-1])) if layer.bias else y


def _copy(b: Builder, weights: Value) -> Value:
    copy = b.constant(weights.constant)
    copy.name = copy.name or weights.name
    return copy
