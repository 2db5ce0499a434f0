"""A convolution or dense layer as a product of matrices: groups of weight rows, times patches of the input."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from tflite_exporter.operators.core.builtin import Product, product_of
from tflite_exporter.schema.ir.dtypes import Array
from tflite_exporter.schema.ir.graph import Node


class PatchShape(NamedTuple):
    """A dense layer has no `size`."""

    channels: int
    size: tuple[int, ...] = ()
    strides: tuple[int, ...] = ()
    dilations: tuple[int, ...] = ()
    padded: bool = False

    @property
    def width(self) -> int:
        return math.prod(self.size) * self.channels

    def count(self, x: Array) -> int:
        return x.shape[0] * math.prod(self._steps(x)) if self.size else x.size // self.channels

    def patches(self, x: Array, chosen: Array) -> Array:
        """The patches with these numbers, as rows."""
        if not self.size:
            return np.take(x.reshape(-1, self.channels), chosen, axis=0)
        steps = self._steps(x)
        batch, *starts = np.unravel_index(chosen, (x.shape[0], *steps))
        places = []
        for axis, start in enumerate(starts):
            taps = np.arange(self.size[axis]) * self.dilations[axis]
            excess = max((steps[axis] - 1) * self.strides[axis] + taps[-1] + 1 - x.shape[axis + 1], 0)
            places.append(start[:, None] * self.strides[axis] + taps - excess // 2)
        rows, columns = places[0][:, :, None], places[1][:, None, :]
        inside = (rows >= 0) & (rows < x.shape[1]) & (columns >= 0) & (columns < x.shape[2])
        pixels = (batch[:, None, None] * x.shape[1] + rows) * x.shape[2] + columns
        patches: Array = np.take(x.reshape(-1, self.channels), pixels, axis=0, mode="clip")
        patches[~inside] = 0
        return patches.reshape(len(chosen), self.width)

    def _steps(self, x: Array) -> list[int]:
        return [
            -(-(length - (0 if self.padded else (size - 1) * dilation)) // stride)
            for length, size, stride, dilation in zip(
                x.shape[1:3], self.size, self.strides, self.dilations, strict=True
            )
        ]


def patch_shape_of(node: Node) -> PatchShape | None:
    if product_of(node) is None or node.inputs[1].constant is None:
        return None
    shape, attrs = node.inputs[1].constant.shape, node.attrs
    if product_of(node) is Product.DENSE:
        return PatchShape(shape[1])
    channels = (node.inputs[0].shape or (None,))[-1]
    if not isinstance(channels, int):
        return None
    strides = (attrs["stride_h"], attrs["stride_w"])
    dilations = (attrs["dilation_h_factor"], attrs["dilation_w_factor"])
    if shape[1:3] == strides == (1, 1):
        return PatchShape(channels)
    return PatchShape(channels, shape[1:3], strides, dilations, attrs["padding"] == "SAME")


def grouped_patches(node: Node, window: PatchShape, rows: Array) -> Array:
    """Patches as [group, patch, column], with the columns in the order of a row of weights."""
    per_group = 1 if product_of(node) is Product.DEPTHWISE else int(node.inputs[1].dims[-1])
    groups = window.channels // per_group
    split = rows.reshape(len(rows), math.prod(window.size), groups, per_group)
    return split.transpose(2, 0, 1, 3).reshape(groups, len(rows), window.width // groups)
