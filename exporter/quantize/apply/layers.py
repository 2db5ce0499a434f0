"""The int8 weights and the integer biases of a model's layers."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from tflite_exporter.operators.core.builtin import Weights
from tflite_exporter.quantize import kernels
from tflite_exporter.quantize.apply.rounding import Rounded, round_weights
from tflite_exporter.quantize.patches import grouped_patches, patch_shape_of
from tflite_exporter.schema.ir.constant import Constant
from tflite_exporter.schema.ir.dtypes import INT8, INT32, INT64, Array, DType
from tflite_exporter.schema.ir.graph import Node, Quantization, Value

# These leave the accumulator room for the sum of products. The 64-bit kernels use only 48 bits.
BIAS_LIMITS = {INT32: 2.0**30, INT64: 2.0**46}
_COMPARED_FIRST = 1024


class StoredLayer(NamedTuple):
    weights: Constant
    quantization: Quantization
    # In real numbers.
    bias: Array | None


class Layers:
    """Layers with equal weights are rounded together, so that the file holds those weights once."""

    def __init__(
        self, nodes: Iterable[Node], patches: Mapping[Node, Array], per_channel_dense: bool, merges_scales: bool = False
    ) -> None:
        """With `merges_scales`, a dense layer gets one scale if no channel loses a whole bit by that."""
        self._patches = patches
        self._per_channel_dense = per_channel_dense
        self._merges_scales = merges_scales
        self._places = {node: places for node in nodes if (places := kernels.weights_of(node))}
        self._rounded: dict[object, Rounded] = {}
        groups = with_equal_weights({node: node.inputs[at.position] for node, at in self._places.items()}, _form)
        self._sharing = {node: group for group in groups for node in group}

    def __contains__(self, node: Node) -> bool:
        return node in self._places

    def __iter__(self) -> Iterator[Node]:
        return iter(self._places)

    def unshared(self) -> set[Node]:
        """The layers whose weights no other has, and that have a scale for each channel."""
        return {node for node, sharing in self._sharing.items() if len(sharing) == 1 and self._per_channel(node)}

    def stored(
        self, node: Node, compensate: bool, gains: Mapping[Value, Array], bias_step: tuple[float, DType] | None = None
    ) -> StoredLayer:
        """`bias_step` is the input's scale and the bias's type. Scales grow where that bias would overflow."""
        places = self._places[node]
        before, after = gains.get(kernels.data_inputs(node)[0]), gains.get(node.output)
        # A gain is a factor for each channel's scale.
        may_merge = self._merges_scales and node.kind == "FULLY_CONNECTED" and after is None
        key = (self._sharing[node][0], compensate, before is not None, may_merge)
        if key not in self._rounded:
            self._rounded[key] = self._round(node, compensate, before, 0.0, may_merge)
        rounded, bias = self._rounded[key], _constant_bias(node, places)
        gain = np.float32(1) if after is None else after
        if bias is not None and bias_step is not None:
            least = np.abs(bias) * gain / (bias_step[0] * BIAS_LIMITS[bias_step[1]])
            if np.any(least > rounded.scales * gain):
                rounded = self._round(node, compensate, before, least / gain, may_merge=False)
        integers, axis = from_rows(rounded.integers, node, places), places.channel_axis or 0
        scales = (rounded.scales * gain).tolist()
        quantization = Quantization(tuple(scales), (0,) * len(scales), axis if len(scales) > 1 else 0)
        return StoredLayer(
            Constant.of(integers, INT8), quantization, None if bias is None else (bias + rounded.shift) * gain
        )

    def largest_scales(self, compensate: bool, gains: Mapping[Value, Array]) -> dict[Node, float]:
        return {node: max(self.stored(node, compensate, gains).quantization.scales) for node in self._places}

    def _per_channel(self, node: Node) -> bool:
        return self._per_channel_dense or node.kind != "FULLY_CONNECTED"

    def _round(
        self, node: Node, compensate: bool, before: Array | None, least: Array | float, may_merge: bool
    ) -> Rounded:
        places, window = self._places[node], patch_shape_of(node)
        rows, taps = weight_rows(node, places)
        seen = [self._patches[other] for other in self._sharing[node] if other in self._patches and compensate]
        patches = grouped_patches(node, window, np.concatenate(seen)) if seen and window else None
        if before is not None and window is not None:
            gain = grouped_patches(node, window, np.resize(before, (1, window.width)))
            rows = (rows.reshape(len(gain), -1, rows.shape[1]) / gain).reshape(rows.shape)
            patches = None if patches is None else patches * gain
        has_bias = all(_constant_bias(other, self._places[other]) is not None for other in self._sharing[node])
        per_channel = self._per_channel(node) and not (may_merge and _has_even_rows(rows))
        return round_weights(rows, per_channel, patches, has_bias, taps, least)


def _form(node: Node) -> object:
    window = patch_shape_of(node)
    return node.op, window and window.width


def _has_even_rows(rows: Array) -> bool:
    peaks = np.abs(rows).max(1)
    return bool(peaks.max() < 2 * peaks.min())


def with_equal_weights(weights: Mapping[Node, Value], form: Callable[[Node], object] | None = None) -> list[list[Node]]:
    """The nodes in groups whose weights, and whose `form`, are equal."""
    similar: dict[object, list[list[Node]]] = {}
    for node, value in weights.items():
        array = value.array
        # A few elements tell nearly all weights apart, much sooner than a hash of all would.
        key = (form and form(node), array.shape, array.flat[:: array.size // _COMPARED_FIRST | 1].tobytes())
        groups = similar.setdefault(key, [])
        if same := next((group for group in groups if np.array_equal(weights[group[0]].array, array)), None):
            same.append(node)
        else:
            groups.append([node])
    return [group for groups in similar.values() for group in groups]


def weight_rows(node: Node, places: Weights) -> tuple[Array, int]:
    """The weights with one row for each output channel, and the number of pixels that a row spans."""
    weights = node.inputs[places.position].array
    rows = np.moveaxis(weights, places.channel_axis or 0, 0)
    return rows.reshape(len(rows), -1), math.prod(weights.shape[1:-1])


def from_rows(rows: Array, node: Node, places: Weights) -> Array:
    shape, axis = [int(size) for size in node.inputs[places.position].dims], places.channel_axis or 0
    return np.moveaxis(rows.reshape(shape.pop(axis), *shape), 0, axis)


def _constant_bias(node: Node, places: Weights) -> Array | None:
    if places.bias is None or node.inputs[places.bias].constant is None:
        return None
    return node.inputs[places.bias].array
