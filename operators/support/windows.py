"""The geometry of a window that slides over the spatial axes, shared by convolutions and pools."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from tflite_exporter.operators.core.builder import Builder
from tflite_exporter.operators.support.attributes import required
from tflite_exporter.operators.support.shapes import unknown_shape
from tflite_exporter.schema.errors import InvalidNode, TooLarge, Unsupported
from tflite_exporter.schema.ir.dims import Dim, Shape, Size, shape_text
from tflite_exporter.schema.ir.dtypes import Array
from tflite_exporter.schema.ir.graph import Value
from tflite_exporter.schema.limits import MAX_EVALUATED_BYTES

Item = TypeVar("Item")
_CHANNELS_FIRST = ("NCHW", "NCDHW", "CHANNELS_FIRST")
_CHANNELS_LAST = ("NHWC", "NDHWC", "CHANNELS_LAST")


class DataFormat(NamedTuple):
    """Where the channels are. Everything else here works with them last."""

    rank: int
    channels_first: bool

    @staticmethod
    def of(rank: int, attrs: Mapping[str, Any]) -> DataFormat:
        name = attrs.get("data_format", "NHWC")
        if name not in _CHANNELS_FIRST + _CHANNELS_LAST:
            raise InvalidNode(f"data_format {name!r} does not apply to it")
        return DataFormat(rank, name in _CHANNELS_FIRST)

    @property
    def inward(self) -> tuple[int, ...]:
        """The permutation that puts the channels last."""
        return (0, *range(2, self.rank), 1) if self.channels_first else tuple(range(self.rank))

    @property
    def outward(self) -> tuple[int, ...]:
        return (0, self.rank - 1, *range(1, self.rank - 1)) if self.channels_first else tuple(range(self.rank))

    def to_last(self, items: Sequence[Item], what: str) -> tuple[Item, ...]:
        if len(items) != self.rank:
            raise InvalidNode(f"its {what} must have {self.rank} dimensions, not {len(items)}")
        return tuple(items[axis] for axis in self.inward)

    def from_last(self, items: Sequence[Item]) -> tuple[Item, ...]:
        return tuple(items[axis] for axis in self.outward)

    def spatial(self, items: Sequence[Item], what: str, neutral: Item) -> tuple[Item, ...]:
        """The items for the spatial axes. Those for the batch and the channels must be `neutral`."""
        batch, *spatial, channels = self.to_last(items, what)
        if batch != neutral or channels != neutral:
            raise InvalidNode(f"its {what} must be {neutral} for the batch and the channels")
        return tuple(spatial)

    def shape_of(self, value: Value, what: str = "input") -> Shape:
        return self.to_last(ranked_shape(value, self.rank, what), what)

    def enter(self, b: Builder, x: Value) -> Value:
        return b.tf.Transpose(x, self.inward) if self.channels_first else x

    def leave(self, b: Builder, x: Value) -> Value:
        return b.tf.Transpose(x, self.outward) if self.channels_first else x


class Window(NamedTuple):
    """Each tuple has an item for each spatial axis."""

    layout: DataFormat
    sizes: Shape
    strides: tuple[int, ...]
    dilations: tuple[int, ...]
    padding: str
    explicit: tuple[tuple[int, int], ...]

    @staticmethod
    def of(sizes: Sequence[Size], attrs: Mapping[str, Any]) -> Window:
        layout = DataFormat.of(len(sizes) + 2, attrs)
        strides = layout.spatial(required(attrs, "strides"), "strides", 1)
        dilations = layout.spatial(attrs.get("dilations") or (1,) * layout.rank, "dilations", 1)
        if any(not isinstance(size, Dim) and size < 1 for size in (*sizes, *strides, *dilations)):
            raise InvalidNode("its window sizes, strides and dilations must be positive")
        padding, explicit = required(attrs, "padding"), ((0, 0),) * len(sizes)
        if padding == "EXPLICIT":
            flat = required(attrs, "explicit_paddings")
            explicit = layout.spatial(list(zip(flat[::2], flat[1::2], strict=True)), "explicit_paddings", (0, 0))
            if min(flat) < 0:
                raise InvalidNode("its explicit_paddings must not be negative")
        elif padding not in ("SAME", "VALID"):
            raise InvalidNode(f"padding {padding!r} is not SAME, VALID or EXPLICIT")
        return Window(layout, tuple(sizes), strides, dilations, padding, explicit)

    @property
    def extents(self) -> Shape:
        return tuple((size - 1) * dilation + 1 for size, dilation in zip(self.sizes, self.dilations, strict=True))

    @property
    def is_plain(self) -> bool:
        """Whether builtins take its layout and padding as they are."""
        return not self.layout.channels_first and self.padding != "EXPLICIT"

    def plain_attrs(self) -> dict[str, Any]:
        """The attributes for an input that has its channels last, and any explicit padding applied."""
        return {"strides": (1, *self.strides, 1), "padding": "SAME" if self.padding == "SAME" else "VALID"}

    def build_plain(self, b: Builder, name: str, x: Value, *inputs: Value, fill: float = 0, **attrs: Any) -> Value:
        """Build a convolution or a pool with `plain_attrs`, and its layout and explicit padding around it."""
        x = self.layout.enter(b, x)
        if any(map(any, self.explicit)):
            x = b.tf.PadV2(x, [(0, 0), *self.explicit, (0, 0)], fill)
        return self.layout.leave(b, b.op(name, x, *inputs, **attrs, **self.plain_attrs())[0])

    def output(self, spatial: Sequence[Size]) -> Shape:
        result = []
        for size, extent, stride, pads in zip(spatial, self.extents, self.strides, self.explicit, strict=True):
            room = size + stride - 1 if self.padding == "SAME" else size + sum(pads) - extent + stride
            if isinstance(room, Dim):
                result.append(room // stride)
            elif room <= -stride:
                raise self._too_small(spatial)
            else:
                result.append(max(room, 0) // stride)
        return tuple(result)

    def pads(self, spatial: Sequence[Size]) -> list[tuple[Size, Size]]:
        """The padding before and after each axis."""
        if self.padding != "SAME":
            return list(self.explicit)
        result: list[tuple[Size, Size]] = []
        for size, count, extent, stride in zip(spatial, self.output(spatial), self.extents, self.strides, strict=True):
            total = 0 if extent == 1 else (count - 1) * stride + extent - size
            total = total if extent >= stride else max(total, 0)
            result.append((total // 2, total - total // 2))
        return result

    def check_defined_in_3d(self, spatial: Sequence[Size]) -> None:
        """Where SAME leaves elements over, TensorFlow's CPU kernels for volumes skip half of them, and XLA none."""
        for size, extent, stride in zip(spatial, self.extents, self.strides, strict=True):
            most_left_over = stride - extent if isinstance(size, Dim) else (size - 1) % stride + 1 - extent
            if self.padding == "SAME" and isinstance(most_left_over, int) and most_left_over > 1:
                raise Unsupported(
                    "TensorFlow's kernels disagree on where SAME puts windows that are this much smaller than their "
                    "strides; use VALID padding"
                )

    def taps(self, counts: Sequence[Size]) -> Iterator[tuple[tuple[int, ...], tuple[slice, ...]]]:
        """Each position within the window, and the slices of the padded input that it visits."""
        for tap in np.ndindex(*map(int, self.sizes)):
            axes = zip(tap, self.dilations, self.strides, counts, strict=True)
            visits = [slice(at * gap, at * gap + (count - 1) * step + 1, step) for at, gap, step, count in axes]
            yield tap, (slice(None), *visits)

    def slide(self, x: Array, fill: Any = 0) -> Array:
        """A view [batch, *output, *window, channels] of a padded array that has its channels last."""
        spatial = x.shape[1:-1]
        if 0 in self.output(spatial):
            raise self._too_small(spatial)
        pads = np.array([(0, 0), *self.pads(spatial), (0, 0)])
        padded_bytes = x.itemsize * math.prod(map(int, pads.sum(1) + x.shape))
        if padded_bytes > 2 * x.nbytes + MAX_EVALUATED_BYTES // 2:
            raise TooLarge(padded_bytes)
        padded = np.pad(x, pads, constant_values=fill) if pads.any() else x
        steps = np.array(padded.strides[1:-1])
        return np.lib.stride_tricks.as_strided(
            padded,
            tuple(map(int, (len(x), *self.output(spatial), *self.sizes, x.shape[-1]))),
            (padded.strides[0], *steps * self.strides, *steps * self.dilations, padded.strides[-1]),
            writeable=False,
        )

    def _too_small(self, spatial: Sequence[Size]) -> InvalidNode:
        return InvalidNode(f"an input of size {shape_text(spatial)} is too small for a window of {list(self.extents)}")


def ranked_shape(value: Value, rank: int, what: str = "input") -> Shape:
    """The shape of a value that must have this rank."""
    if value.shape is None:
        return unknown_shape(rank)
    if len(value.shape) != rank:
        raise InvalidNode(f"its {what} must have {rank} dimensions, not {len(value.shape)}")
    return value.shape


def with_rank(b: Builder, value: Value, rank: int) -> Value:
    """The value with a known rank, so that its dimensions can be read at run time."""
    return value if value.shape is not None else b.tf.Reshape(value, b.tf.Reshape(b.tf.Shape(value), [rank]))
