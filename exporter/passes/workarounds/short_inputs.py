"""Where an input turns out shorter than a VALID window, TensorFlow's result is empty, and XNNPACK's is not.

XNNPACK's pools then give one row, and its convolutions fail. So the input is padded for one more window, whose result
is sliced off.
"""

from __future__ import annotations

from tflite_exporter.operators.core.builtin import Product, product_of
from tflite_exporter.passes.workarounds.spare_rows import run_with_spare_rows
from tflite_exporter.schema.ir.dims import Dim, Size, exact_quotient, lower_bound
from tflite_exporter.schema.ir.graph import Graph, Node, Value
from tflite_exporter.schema.ir.model import Model

_STRIDES = {1: "stride_h", 2: "stride_w"}
_POOL_SIZES = {1: "filter_height", 2: "filter_width"}


def allow_short_inputs(model: Model) -> None:
    for graph in model.graphs():
        for node in filter(_is_window, graph):
            if product_of(node) and node.inputs[0].made_by("tfl.PAD"):
                # Many networks spell SAME like this. Only a pixel or two are too short, and the runtime then fails.
                continue
            axes = [axis for axis in _STRIDES if _may_be_short(node, axis) and _shows_in_outputs(graph, node, axis)]
            if axes:
                added = {axis: node.attrs[_STRIDES[axis]] for axis in axes}
                run_with_spare_rows(graph, node, [added, *[{}] * (len(node.inputs) - 1)], axes)


def _is_window(node: Node) -> bool:
    if node.dialect != "tfl" or any(value.shape is None for value in node.inputs):
        return False
    return _POOL_SIZES[1] in node.attrs or product_of(node) in (Product.CONVOLUTION, Product.DEPTHWISE)


def _may_be_short(window: Node, axis: int) -> bool:
    taps = window.inputs[1].dims[axis] if product_of(window) else window.attrs[_POOL_SIZES[axis]]
    size = window.output.dims[axis]
    return window.attrs["padding"] == "VALID" and taps != 1 and isinstance(size, Dim) and lower_bound(size) < 1


def _shows_in_outputs(graph: Graph, window: Node, axis: int) -> bool:
    """It does not if each way to an output leads through a later such window, or through a join that would fail."""
    # These are 0 if the window's input is too short.
    empty_sizes = {window.output.dims[axis]}
    pending, seen = [window.output], {window}
    while pending:
        value = pending.pop()
        for reader, _ in value.uses:
            if reader is graph.end:
                return True
            axes = [at for at in _STRIDES if _is_window(reader) and reader.inputs[0].dims[at] in empty_sizes]
            if reader in seen or any(_may_be_short(reader, at) for at in axes) or _fails(reader, value, empty_sizes):
                continue
            empty_sizes.update(reader.output.dims[at] for at in axes)
            seen.add(reader)
            pending += reader.outputs
    return False


def _fails(node: Node, value: Value, empty_sizes: set[Size]) -> bool:
    """As in a U-Net, where an empty tensor cannot be joined to the one that it was pooled from."""
    if node.op != "tfl.CONCATENATION" or any(operand.shape is None for operand in node.inputs):
        return False
    return any(
        other.dims[axis] != own
        for axis, own in enumerate(value.dims)
        if axis != node.attrs["axis"] % value.rank and any(exact_quotient(own, size) for size in empty_sizes)
        for other in node.inputs
    )
