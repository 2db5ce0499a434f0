"""RESIZE_BILINEAR may be off in the last digit, so that a white pixel is cut down to 254, and not 255.

A resized picture that is turned into whole numbers is therefore interpolated with TensorFlow's own arithmetic.
"""

from __future__ import annotations

from tflite_exporter.graph.rewrite import rewrite_node
from tflite_exporter.operators.core.lowerer import Lowerer
from tflite_exporter.operators.support.attributes import read_attributes
from tflite_exporter.operators.tf.image.resize import Alignment
from tflite_exporter.operators.tf.image.runtime_taps import sample_points
from tflite_exporter.passes.workarounds.whole_numbers import TRUNCATIONS, made_whole
from tflite_exporter.schema.ir.dtypes import FLOAT32, INT32
from tflite_exporter.schema.ir.graph import Node, Value
from tflite_exporter.schema.ir.model import Model


def make_resizes_exact(model: Model) -> None:
    for graph in model.graphs():
        for node in made_whole(graph, "tfl.RESIZE_BILINEAR", by=(*TRUNCATIONS, "tfl.ROUND")):
            rewrite_node(Lowerer(graph), node, _interpolated)


def _interpolated(b: Lowerer, node: Node) -> Value:
    (x, size), alignment = node.inputs, read_attributes(Alignment, node.attrs)
    tf, shape = b.tf, b.tf.Shape(x)
    for axis in (2, 1):
        old, new = (b.cast(tf.GatherV2(sizes, at, 0), FLOAT32) for sizes, at in ((shape, axis), (size, axis - 1)))
        points = sample_points(b, old, new, alignment)
        below = tf.Floor(points)
        low, high = (
            tf.GatherV2(x, b.cast(tf.Minimum(tf.Relu(pixels), tf.Sub(old, 1.0)), INT32), axis)
            for pixels in (below, tf.Ceil(points))
        )
        fractions = tf.Reshape(tf.Sub(points, below), [-1, *[1] * (3 - axis)])
        x = tf.AddV2(low, tf.Mul(tf.Sub(high, low), fractions))
    return x
