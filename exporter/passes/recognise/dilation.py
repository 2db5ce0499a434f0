"""Recognises a dilated convolution that is spelt SpaceToBatchND, convolution, BatchToSpaceND."""

from __future__ import annotations

from tflite_exporter.graph.rewrite import Rules
from tflite_exporter.operators.core.builder import Builder
from tflite_exporter.operators.support.shapes import elements
from tflite_exporter.operators.tf.array.reshaping import RESHAPES
from tflite_exporter.passes.recognise.algebra import ADDS
from tflite_exporter.schema.ir.dims import is_static
from tflite_exporter.schema.ir.graph import Node, Value

RULES = Rules(Builder)


@RULES.on("tf.BatchToSpaceND")
def bias_after_batch_to_space(b: Builder, node: Node) -> Value | None:
    add = node.inputs[0].only_from(*ADDS)
    if (
        add is None
        or add.inputs[1].constant is None
        or add.inputs[1].rank > 1
        or add.inputs[0].shape != add.output.shape
    ):
        return None
    if len(node.inputs[1].ints()) + 1 >= node.output.rank:
        return None
    return b.tf.AddV2(b.tf.BatchToSpaceND(add.inputs[0], *node.inputs[1:]), add.inputs[1])


@RULES.on("tf.BatchToSpaceND")
def dilated_convolution(b: Builder, node: Node) -> Value | None:
    """A one-dimensional convolution has an axis of size 1 added before the convolution, and removed after it."""
    squeeze = node.inputs[0].only_from(*RESHAPES)
    conv = (squeeze or node).inputs[0].only_from("tf.Conv2D", "tf.DepthwiseConv2dNative")
    if conv is None or not _is_plain(conv):
        return None
    expand = conv.inputs[0].made_by(*RESHAPES) if squeeze else None
    to_batch = (expand or conv).inputs[0].made_by("tf.SpaceToBatchND")
    if to_batch is None or (squeeze is None) != (expand is None) or to_batch.inputs[1].ints() != node.inputs[1].ints():
        return None
    x, rates = to_batch.inputs[0], node.inputs[1].ints()
    # What is padded only to make the size a multiple of the rate is cropped again.
    padding = [pad - crop for pad, crop in zip(elements(to_batch.inputs[2]), elements(node.inputs[2]), strict=True)]
    if len(rates) != x.rank - 2 or not is_static(padding) or min(padding) < 0:
        return None
    pairs = [padding[index : index + 2] for index in range(0, len(padding), 2)]
    axis = None
    if squeeze is not None and expand is not None:
        axis = _added_axis(expand.inputs[0], conv.inputs[0], conv.output, squeeze.output)
        if axis is None:
            return None
        x = b.tf.ExpandDims(x, axis)
        rates.insert(axis - 1, 1)
        pairs.insert(axis - 1, [0, 0])
    padded = b.tf.Pad(x, [[0, 0], *pairs, [0, 0]])
    b.scope = conv.name
    result = b.op(conv.kind, padded, conv.inputs[1], strides=(1, 1, 1, 1), padding="VALID", dilations=(1, *rates, 1))[0]
    return result if axis is None else b.tf.Squeeze(result, squeeze_dims=(axis,))


def _is_plain(conv: Node) -> bool:
    steps = {*conv.attrs["strides"], *conv.attrs.get("dilations", ())}
    return steps == {1} and conv.attrs["padding"] == "VALID" and conv.attrs.get("data_format", "NHWC") == "NHWC"


def _added_axis(before: Value, expanded: Value, convolved: Value, after: Value) -> int | None:
    def adds(narrow: Value, wide: Value, axis: int) -> bool:
        return narrow.rank == 3 and wide.dims == (*narrow.dims[:axis], 1, *narrow.dims[axis:])

    return next((axis for axis in (1, 2) if adds(before, expanded, axis) and adds(after, convolved, axis)), None)
