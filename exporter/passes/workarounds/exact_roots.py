"""XNNPACK's square root may be off in the last digit, so that the root of 15129 is cut down to 122, and not 123."""

from __future__ import annotations

from tflite_exporter.operators.core.lowerer import Lowerer
from tflite_exporter.operators.support.precision import TINY
from tflite_exporter.passes.workarounds.whole_numbers import TRUNCATIONS, made_whole
from tflite_exporter.schema.ir.graph import Value
from tflite_exporter.schema.ir.model import Model

_EXACT_SQUARES_BELOW = 2.0**12


def make_roots_exact(model: Model) -> None:
    """Only those that are cut to a whole number."""
    for graph in model.graphs():
        for node in made_whole(graph, "tfl.SQRT", by=TRUNCATIONS):
            readers, root, b = list(node.output.uses), node.output, Lowerer(graph)
            b.move_before(node.next)
            b.scope = node.name
            exact = _corrected(b, node.inputs[0], root)
            for reader, position in readers:
                reader.set_input(position, exact)


def _corrected(b: Lowerer, x: Value, root: Value) -> Value:
    """With n the nearest whole number, the root is n + (x - n^2) / (root + n), where its error hardly counts."""
    tf = b.tf
    whole = tf.Round(root)
    rest = tf.RealDiv(tf.Sub(x, tf.Mul(whole, whole)), tf.Maximum(tf.AddV2(root, whole), TINY))
    return tf.SelectV2(tf.Less(root, _EXACT_SQUARES_BELOW), tf.AddV2(whole, rest), root)
