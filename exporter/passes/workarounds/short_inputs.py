"""Where an input turns out shorter than a VALID window, TensorFlow's result is empty, and XNNPACK's is not.

XNNPACK's pools then give one row, and its convolutions fail. So the input is padded for one more window, whose result
is sliced off. Both operators have constant parameters, and so stay within the delegate.
"""

from __future__ import annotations

from tflite_exporter.operators.core.builtin import Product, product_of
from tflite_exporter.operators.core.lowerer import Lowerer
from tflite_exporter.schema.ir.dims import Dim, Size, exact_quotient, lower_bound
from tflite_exporter.schema.ir.graph import Graph, Node, Value
from tflite_exporter.schema.ir.model import Model

_STRIDES = {1: "stride_h", 2: "stride_w"}
_POOL_SIZES = {1: "filter_height", 2: "filter_width"}


def allow_short_inputs(model: Model) -> None:
    for graph in model.graphs():
        for node in filter(_is_valid_window, list(graph)):
            axes = [axis for axis in _STRIDES if _may_be_empty(node, axis) and _shows_in_outputs(graph, node, axis)]
            if axes:
                _add_spare_window(graph, node, axes)


def _is_valid_window(node: Node) -> bool:
    if node.dialect != "tfl" or node.attrs.get("padding") != "VALID":
        return False
    if any(value.shape is None for value in node.inputs):
        return False
    return _POOL_SIZES[1] in node.attrs or product_of(node) in (Product.CONVOLUTION, Product.DEPTHWISE)


def _may_be_empty(window: Node, axis: int) -> bool:
    taps = window.inputs[1].dims[axis] if product_of(window) else window.attrs[_POOL_SIZES[axis]]
    size = window.output.dims[axis]
    return taps != 1 and isinstance(size, Dim) and lower_bound(size) < 1


def _shows_in_outputs(graph: Graph, window: Node, axis: int) -> bool:
    """It does not if each way to an output leads through a later window, or through a join that would fail."""
    size = window.output.dims[axis]
    pending, seen = [window.output], {window}
    while pending:
        value = pending.pop()
        for reader, _ in value.uses:
            if reader is graph.end:
                return True
            if reader not in seen and not _shortens(reader, size) and not _joins_other_size(reader, value, size):
                seen.add(reader)
                pending += reader.outputs
    return False


def _shortens(node: Node, size: Size) -> bool:
    return _is_valid_window(node) and any(
        node.inputs[0].dims[axis] == size and _may_be_empty(node, axis) for axis in _STRIDES
    )


def _joins_other_size(node: Node, value: Value, size: Size) -> bool:
    """As in a U-Net, where an empty tensor cannot be joined to the one that it was pooled from."""
    if node.op != "tfl.CONCATENATION" or any(operand.shape is None for operand in node.inputs):
        return False
    return any(
        other.dims[axis] != own
        for axis, own in enumerate(value.dims)
        if axis != node.attrs["axis"] % value.rank and exact_quotient(own, size) is not None
        for other in node.inputs
    )


def _add_spare_window(graph: Graph, window: Node, axes: list[int]) -> None:
    b, result = Lowerer(graph), window.output
    b.move_before(window)
    pads = [(0, window.attrs[_STRIDES[axis]] if axis in axes else 0) for axis in range(4)]
    padded = b.tf.Pad(window.inputs[0], pads)
    longer = result.type._replace(shape=tuple(size + (axis in axes) for axis, size in enumerate(result.dims)))
    spare = b.builtin(window.op.removeprefix("tfl."), padded, *window.inputs[1:], like=longer, **window.attrs)
    ends = [-1 if axis in axes else 0 for axis in range(4)]
    whole_axes = sum(1 << axis for axis in range(4) if axis not in axes)
    trimmed = b.builtin("STRIDED_SLICE", spare, [0] * 4, ends, [1] * 4, like=result, end_mask=whole_axes)
    result.replace_with(trimmed)
    window.remove()
