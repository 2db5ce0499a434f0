"""Amplifies the weak channels of an activation, which has one scale for all of them.

The layer that makes the tensor multiplies each channel by a gain, and the layers that read it divide by it, both in
their weights. The function stays the same, and no operator is added.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping

import numpy as np

from tflite_exporter.operators.core.builtin import traits
from tflite_exporter.quantize import kernels
from tflite_exporter.quantize.calibration.statistics import Spread
from tflite_exporter.quantize.patches import patch_shape_of
from tflite_exporter.quantize.plan.plan import Plan
from tflite_exporter.schema.ir.dtypes import Array
from tflite_exporter.schema.ir.graph import Node, Value

# Only this power of the full gain is used: it leaves room for unseen inputs, and spares the next layer's weights.
_POWER = 0.5
_MAX_GAIN = 8.0


def channel_gains(plan: Plan, spreads: Mapping[Value, Spread], free: Collection[Node]) -> dict[Value, Array]:
    """The gains of each tensor that has some. Only the weights of `free` layers may change."""
    gains: dict[Value, Array] = {}
    for node in plan.nodes:
        # A gain moves the limit of RELU6, but only to where the range of the channel ends anyway.
        if node in free and node.attrs.get("fused_activation_function", "NONE") in ("NONE", "RELU", "RELU6"):
            reached = _reach(node.output, plan, free)
            if reached and all(value in spreads and not plan.groups[value].pinned for value in reached):
                gain = _gain(spreads[node.output])
                gains.update((value, np.tile(gain, len(spreads[value].lows) // len(gain))) for value in reached)
    return gains


def _reach(start: Value, plan: Plan, free: Collection[Node]) -> list[Value] | None:
    """The tensors that would carry the gains of `start`, if every path from it ends in weights."""
    reached = [start]
    for value in reached:
        if not value.shape or not isinstance(value.shape[-1], int):
            return None
        for node, position in value.uses:
            if position or node not in plan.nodes:
                return None
            if _keeps_channels(node):
                reached.append(node.output)
            elif node.kind != "SHAPE":
                window = patch_shape_of(node)
                if node not in free or window is None or window.channels != value.shape[-1]:
                    return None
    return reached


def _keeps_channels(node: Node) -> bool:
    before, after = node.inputs[0].shape, node.output.shape
    if not before or not after or not isinstance(after[-1], int) or not isinstance(before[-1], int):
        return False
    if node.kind == "RESHAPE":
        return after[-1] % before[-1] == 0
    if node.kind == "MEAN":
        axes = node.inputs[1]
        return axes.constant is not None and all(axis % len(before) != len(before) - 1 for axis in axes.ints())
    unbounded = node.attrs.get("fused_activation_function", "NONE") in ("NONE", "RELU")
    single = all(value.constant is not None for value in kernels.data_inputs(node)[1:])
    return traits(node).homogeneous and unbounded and single and before[-1] == after[-1]


def _gain(spread: Spread) -> Array:
    low, high = min(spread.lows.min(), -1e-30), max(spread.highs.max(), 1e-30)
    used = np.maximum(np.minimum(spread.lows, 0) / low, np.maximum(spread.highs, 0) / high)
    # Nothing is known of a channel that was never active.
    return np.minimum(np.where(used > 0, used, 1) ** -_POWER, _MAX_GAIN).astype(np.float32)
