"""Keeps the int8 SOFTMAX of TFLite Micro from aborting."""

from __future__ import annotations

from tflite_exporter.schema.ir.dtypes import INT8, INT16
from tflite_exporter.schema.ir.graph import Node, Quantization, Value
from tflite_exporter.schema.ir.model import Model

# With an int8 output, the kernel aborts if the exponentials sum to this much, as they do for so many equal logits.
_MAX_SUM_FOR_INT8 = 512
# From this many classes on, the sum can overflow with any output type, and in LOG_SOFTMAX too.
MAX_SUM = 4096
# The kernel aborts unless beta times the input's scale is above half of this.
_LEAST_STEP = 2.0**-25
_INT16_PROBABILITY = Quantization((2.0**-16,), (-(2**15),))


def protect_softmax(model: Model) -> bool:
    """Returns whether the model has changed."""
    changed = False
    for node in model.nodes():
        if node.kind != "SOFTMAX" or node.output.dtype is not INT8 or not (given := node.inputs[0].quantization):
            continue
        if given.scales[0] * node.attrs["beta"] < _LEAST_STEP:
            # The logits still differ by less than 1e-5, which no int8 probability shows.
            node.attrs["beta"] = _LEAST_STEP / given.scales[0]
            changed = True
        if int(node.output.dims[-1]) >= _MAX_SUM_FOR_INT8:
            _requantize_from_int16(node)
            changed = True
    return changed


def _requantize_from_int16(node: Node) -> None:
    result = node.output
    node.outputs = [Value(INT16, result.shape, "", _INT16_PROBABILITY)]
    node.output.producer = node
    Node("tfl.QUANTIZE", node.outputs, [result], {}, node.name).insert_before(node.next)
