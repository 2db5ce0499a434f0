"""The window of a convolution or a pool, and the change of layout around one."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from tflite_exporter.operators.onnx.table import Ints, check_choice
from tflite_exporter.operators.onnx.tensor import Tensor
from tflite_exporter.schema.errors import InvalidNode, Unsupported
from tflite_exporter.schema.ir.dims import Dim, Shape, Size

AUTO_PADS = ("NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER")
# `Window.taps` builds a slice for each element of the window, so their number is limited.
_MAX_TAPS = 2**12


class Window(NamedTuple):
    """Each tuple has an item for each spatial axis."""

    spatial: Shape
    sizes: Ints
    strides: Ints
    dilations: Ints
    pads: tuple[tuple[Size, Size], ...]
    # What ceil_mode adds after `pads`. An average never counts it.
    overhang: Ints

    @property
    def extents(self) -> Ints:
        """The sizes of the window after dilation."""
        return tuple((size - 1) * gap + 1 for size, gap in zip(self.sizes, self.dilations, strict=True))

    @property
    def output(self) -> Shape:
        axes = zip(self.spatial, self.pads, self.overhang, self.extents, self.strides, strict=True)
        return tuple((size + sum(pair) + extra - extent) // step + 1 for size, pair, extra, extent, step in axes)

    @property
    def needed_pads(self) -> list[tuple[Size, Size]]:
        """The pads plus the overhang, without any padding at the end that no window reaches."""
        pairs = []
        for axis, (before, after) in enumerate(self.pads):
            reach = (self.output[axis] - 1) * self.strides[axis] + self.extents[axis] - before - self.spatial[axis]
            pairs.append((before, after + self.overhang[axis] if isinstance(reach, Dim) else max(reach, 0)))
        return pairs

    @property
    def is_same(self) -> bool:
        """Whether TensorFlow's SAME padding gives the same windows."""
        counts = tuple((size + step - 1) // step for size, step in zip(self.spatial, self.strides, strict=True))
        totals = map(_same_padding, self.spatial, self.extents, self.strides)
        return self.output == counts and all(
            total is not None and total // 2 == before for total, (before, _) in zip(totals, self.pads, strict=True)
        )

    def without_overhang(self) -> Window:
        """Shrink a pool's window that is larger than the padded input to the size of that input."""
        sizes, strides, overhang = list(self.sizes), list(self.strides), list(self.overhang)
        for axis, (size, pair) in enumerate(zip(self.spatial, self.pads, strict=True)):
            whole = size + sum(pair)
            if isinstance(whole, int) and 0 < whole < sizes[axis] and self.dilations[axis] == self.output[axis] == 1:
                sizes[axis], strides[axis], overhang[axis] = whole, 1, 0
        return self._replace(sizes=tuple(sizes), strides=tuple(strides), overhang=tuple(overhang))

    def padded(self, x: Tensor, fill: Any = 0) -> Tensor:
        """`x`, which has its channels last, with `needed_pads` applied."""
        return x.pad([*self.needed_pads, (0, 0)], fill)

    def taps(self, x: Tensor, fill: Any) -> list[Tensor]:
        """For each position within the window, the slice that it visits of the padded, channels-last `x`."""
        if math.prod(self.sizes) > _MAX_TAPS:
            raise Unsupported(f"with these attributes, a window may have at most {_MAX_TAPS} elements")
        x = self.padded(x, fill)
        slices = []
        for tap in np.ndindex(*self.sizes):
            axes = zip(tap, self.dilations, self.extents, self.strides, strict=True)
            cuts = [slice(at * gap, at * gap + 1 - extent or None, step) for at, gap, extent, step in axes]
            slices.append(x[(slice(None), *cuts)])
        return slices

    def tf_attribute(self, steps: Ints) -> Ints:
        """Sizes, strides or dilations as TensorFlow's attribute, for `as_image`."""
        return (1, *[1] * (len(steps) == 1), *steps, 1)


def _same_padding(size: Size, extent: int, step: int) -> Size | None:
    """The total padding that gives ceil(size / step) windows. None if no `Dim` expresses that."""
    total = ((size + step - 1) // step - 1) * step + extent - size
    if extent == 1:
        return 0
    return max(total, 0) if not isinstance(total, Dim) else total if extent >= step else None


def window_of(
    spatial: Shape,
    *,
    kernel_shape: Ints = (),
    strides: Ints = (),
    dilations: Ints = (),
    pads: Ints = (),
    auto_pad: str = "NOTSET",
    ceil_mode: int = 0,
) -> Window:
    check_choice("auto_pad", auto_pad or "NOTSET", *AUTO_PADS)
    rank = len(spatial)
    strides, dilations = strides or (1,) * rank, dilations or (1,) * rank
    pads = pads if pads and auto_pad in ("NOTSET", "") else (0,) * 2 * rank
    if not rank or {len(kernel_shape), len(strides), len(dilations), len(pads) / 2} != {rank}:
        raise InvalidNode(f"its kernel, strides, dilations and pads must be for the input's {rank} spatial axes")
    if (
        min(*kernel_shape, *strides, *dilations) < 1
        or min(pads) < 0
        or max(*kernel_shape, *strides, *dilations, *pads) >= 2**31
    ):
        raise InvalidNode("its kernel, strides and dilations must be positive, and its pads must not be negative")
    window = Window(
        spatial, kernel_shape, strides, dilations, tuple(zip(pads[:rank], pads[rank:], strict=True)), (0,) * rank
    )
    if auto_pad.startswith("SAME"):
        pairs = []
        for total in map(_same_padding, spatial, window.extents, strides):
            if total is None:
                raise Unsupported(
                    "its strides exceed its kernel, so its padding needs a fixed shape; give one with --shape"
                )
            before = total // 2 if auto_pad == "SAME_UPPER" else total - total // 2
            pairs.append((before, total - before))
        return window._replace(pads=tuple(pairs))
    if ceil_mode:
        # The last window may hang over the end, but it must start before the padding there.
        axes = zip(pads[rank:], strides, window.extents, strict=True)
        return window._replace(overhang=tuple(max(0, min(step - 1, extent - 1 - end)) for end, step, extent in axes))
    return window


def channels_last(x: Tensor) -> Tensor:
    return x.move_axis(1, -1)


def channels_first(x: Tensor) -> Tensor:
    return x.move_axis(-1, 1)


def as_image(function: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
    """Apply a 2D or 3D function to a channels-last tensor. With one spatial axis, `x` is an image of one row."""
    if x.rank > 5:
        raise Unsupported("no builtin has more than 3 spatial axes")
    return function(x.unsqueeze(1)).squeeze(1) if x.rank == 3 else function(x)


def spatial_axes(x: Tensor) -> Sequence[int]:
    return range(2, x.rank)
