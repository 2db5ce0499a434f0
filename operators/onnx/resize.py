"""Resize. It becomes a builtin where that gives the same pixels, and otherwise gathers, one axis at a time."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tflite_exporter.operators.onnx.casts import scaled_size
from tflite_exporter.operators.onnx.table import Ints, check_choice, choose, operator
from tflite_exporter.operators.onnx.tensor import Length, Tensor, arange, divide_unless_zero, tensor, tf, where
from tflite_exporter.operators.onnx.windows import as_image, channels_first, channels_last
from tflite_exporter.operators.tf.image.resize import Alignment, nearest_pixels
from tflite_exporter.schema.errors import InvalidNode
from tflite_exporter.schema.ir.dims import Dim, Size, exact_quotient
from tflite_exporter.schema.ir.dtypes import FLOAT32, INT32

_CROP = "tf_crop_and_resize"
_CENTRED = ("half_pixel", "pytorch_half_pixel", "half_pixel_symmetric")
# The margin keeps a point exactly between two pixels a tie, even after float32 has rounded it.
_HALF = 0.5 + 1e-6
_ROUNDINGS: dict[str, Callable[[Tensor], Tensor]] = {
    "round_prefer_floor": lambda x: tf.Ceil(x - _HALF),
    "round_prefer_ceil": lambda x: tf.Floor(x + _HALF),
    "floor": tf.Floor,
    "ceil": tf.Ceil,
}


class _Axis(NamedTuple):
    old: Size
    new: Length
    scale: Tensor
    # Whether the scale is new / old, as the builtins assume.
    is_exact: bool
    # The start and the end of the part that is resized, from 0 to 1.
    region: tuple[Tensor, Tensor] | None = None

    def points(self, transform: str) -> Tensor:
        """Where each output pixel lies in the input."""
        pixels, old, new = arange(self.new, FLOAT32), _as_float(self.old), _as_float(self.new)
        if self.region:
            start, end = self.region
            spread = start * (old - 1) + pixels * (end - start) * (old - 1) / tf.Maximum(new - 1, 1)
            return where(new > 1, spread, (start + end) * 0.5 * (old - 1))
        if transform == "align_corners":
            return pixels * (old - 1) / tf.Maximum(new - 1, 1)
        if transform == "asymmetric":
            return pixels / self.scale
        centres = (pixels + 0.5) / self.scale
        if transform == "half_pixel_symmetric" and not self.is_exact:
            return old / 2 * (1 - new / (self.scale * old)) + centres - 0.5
        if transform == "pytorch_half_pixel":
            return where(new > 1, centres - 0.5, 0)
        return centres - 0.5 if transform in _CENTRED else centres


def _as_float(size: Length) -> Tensor:
    return tensor(size).cast(FLOAT32)


def _by_scale(old: Size, scale: Tensor) -> _Axis:
    if scale.is_constant and not 0 < scale.item() < math.inf:
        raise InvalidNode("its scales must be positive")
    new = scaled_size(old, scale.item()) if scale.is_constant else None
    if new is None:
        return _Axis(old, (_as_float(old) * scale).cast(INT32), scale, False)
    if isinstance(old, Dim):
        return _Axis(old, new, scale, scale.item() % 1 == 0)
    return _Axis(old, new, scale, bool(old) and np.float32(new) / np.float32(old) == scale.item())


def _by_sizes(olds: list[Size], news: list[Length], policy: str) -> list[_Axis]:
    axes = [_Axis(old, new, _as_float(new) / _as_float(old), True) for old, new in zip(olds, news, strict=True)]
    pick = choose("keep_aspect_ratio_policy", policy, {"stretch": None, "not_larger": tf.Min, "not_smaller": tf.Max})
    if pick is None:
        return axes
    scale = pick(tensor([axis.scale for axis in axes]), [0])
    return [_Axis(old, tf.Floor(scale * old + 0.5).cast(INT32).lengths()[0], scale, False) for old in olds]


@operator("Upsample")
def _upsample(x: Tensor, scales: Tensor, *, mode: str = "nearest") -> Tensor:
    return _resize(x, scales, None, None, mode="linear" if mode == "bilinear" else mode, opset=10)


@operator("Resize")
def _resize(
    x: Tensor,
    roi: Tensor | None,
    scales: Tensor | None,
    sizes: Tensor | None,
    *,
    mode: str = "nearest",
    coordinate_transformation_mode: str = "half_pixel",
    nearest_mode: str = "round_prefer_floor",
    antialias: int = 0,
    axes: Ints | None = None,
    cubic_coeff_a: float = -0.75,
    exclude_outside: int = 0,
    extrapolation_value: float = 0.0,
    keep_aspect_ratio_policy: str = "stretch",
    opset: int,
) -> Tensor:
    transform = coordinate_transformation_mode
    if opset < 11:
        scales, transform = roi, "asymmetric"
    check_choice("mode", mode, "nearest", "linear", "cubic")
    check_choice("transformation", transform, *_CENTRED, "asymmetric", "align_corners", "tf_half_pixel_for_nn", _CROP)
    chosen = [x.axis(axis) for axis in axes or range(x.rank)]
    olds = [x.shape[axis] for axis in chosen]
    if sizes and sizes.size != 0:
        resized = _by_sizes(olds, sizes.lengths(), keep_aspect_ratio_policy)
    elif scales and scales.shape == (len(chosen),):
        resized = [_by_scale(old, _element(scales, index)) for index, old in enumerate(olds)]
    else:
        raise InvalidNode(f"it needs a size or a scale for each of {len(chosen)} axes")
    if transform == _CROP and roi and roi.size != 0:
        regions = [(roi[index], roi[len(chosen) + index]) for index in range(len(chosen))]
        resized = [axis._replace(region=region) for axis, region in zip(resized, regions, strict=True)]
    transform = "align_corners" if transform == _CROP else transform
    changed = {index: axis for index, axis in zip(chosen, resized, strict=True) if not _is_unchanged(axis)}

    def nearest(axis: _Axis) -> Tensor:
        # Before opset 11, shrinking rounds up.
        points = axis.points(transform)
        if opset < 11:
            return where(axis.scale < 1, tf.Ceil(points), tf.Floor(points)).cast(INT32).clip(0, axis.old - 1)
        return choose("nearest_mode", nearest_mode, _ROUNDINGS)(points).cast(INT32).clip(0, axis.old - 1)

    if changed and not any(axis.region for axis in changed.values()):
        if mode == "nearest":
            repeats = transform in _CENTRED and nearest_mode.startswith("round")
            repeats = repeats or (transform == "asymmetric" and (opset < 11 or nearest_mode == "floor"))
            alignment = _nearest_alignment([(axis, nearest(axis)) for axis in changed.values()], repeats)
        else:
            plain = (
                mode == "linear" and x.dtype is FLOAT32 and not (antialias and any(map(_may_shrink, changed.values())))
            )
            alignment = _linear_alignment(list(changed.values()), transform) if plain else None
        if alignment is not None and (y := _with_builtin(x, changed, mode, alignment)):
            return y
    y = x if mode == "nearest" or x.dtype.is_float else x.cast(FLOAT32)
    for index, axis in changed.items():
        if mode == "nearest":
            y = y.take(nearest(axis), index)
        else:
            cubic = cubic_coeff_a if mode == "cubic" else None
            y = _interpolate(y, index, axis, transform, cubic, bool(antialias), bool(exclude_outside))
    for index, axis in changed.items():
        if axis.region:
            points = axis.points(transform).along(index, x.rank)
            y = where((points < 0) | (points > _as_float(axis.old) - 1), tensor(extrapolation_value).cast(y.dtype), y)
    if y.dtype is x.dtype:
        return y
    limits = np.iinfo(x.dtype.numpy)
    return (tf.Round(y) if antialias or mode == "cubic" else y).clip(limits.min, limits.max).cast(x.dtype)


def _element(vector: Tensor, index: int) -> Tensor:
    """`vector[index]`, as a constant if possible: exporters concatenate constant scales and computed ones."""
    joined = vector.known.made_by("tf.ConcatV2")
    head = joined and joined.inputs[0].constant
    return tensor(head.array[index]) if head and index < head.size else vector[index]


def _is_unchanged(axis: _Axis) -> bool:
    whole = axis.region is None or (axis.region[0].known.is_all(0) and axis.region[1].known.is_all(1))
    return axis.new == axis.old and axis.is_exact and whole


def _may_shrink(axis: _Axis) -> bool:
    return not axis.scale.is_constant or bool(axis.scale.item() < 1)


def _nearest_alignment(axes: list[tuple[_Axis, Tensor]], repeats: bool) -> Alignment | None:
    """The options with which the builtin picks the same pixels, if any. Each axis comes with the pixels that it needs.

    `repeats` says that an integer scale repeats each pixel equally often.
    """

    def agrees(axis: _Axis, pixels: Tensor, alignment: Alignment) -> bool:
        if isinstance(axis.old, int) and isinstance(axis.new, int) and pixels.is_constant:
            return min(axis.old, axis.new) > 0 and np.array_equal(
                pixels.array, nearest_pixels(axis.old, axis.new, *alignment)
            )
        factor = None if isinstance(axis.new, Tensor) else exact_quotient(axis.new, axis.old)
        if not (repeats and axis.is_exact and isinstance(factor, int)) or alignment.align_corners:
            return False
        # The builtin multiplies by 1 / factor, which is exact only for a power of two.
        return alignment.half_pixel_centers or factor & (factor - 1) == 0

    candidates = (Alignment(), Alignment(half_pixel_centers=True), Alignment(align_corners=True))
    return next((each for each in candidates if all(agrees(*pair, each) for pair in axes)), None)


def _linear_alignment(axes: list[_Axis], transform: str) -> Alignment | None:
    """The options with which the builtin interpolates at the same points, if any."""
    if transform == "align_corners":
        return Alignment(align_corners=True)
    if not all(axis.is_exact for axis in axes) or transform == "tf_half_pixel_for_nn":
        return None
    if transform == "pytorch_half_pixel" and not all(_exceeds_one(axis) for axis in axes):
        return None
    return Alignment(half_pixel_centers=transform in _CENTRED)


def _exceeds_one(axis: _Axis) -> bool:
    """Whether the new size is certainly above 1, or is 1 only if the old size is 1 too."""
    if isinstance(axis.new, int):
        return axis.new > 1
    return isinstance(axis.new, Dim) and any(
        exact_quotient(axis.new, factor) is not None for factor in (2, 3, axis.old)
    )


def _with_builtin(x: Tensor, changed: dict[int, _Axis], mode: str, alignment: Alignment) -> Tensor | None:
    function = tf.ResizeNearestNeighbor if mode == "nearest" else tf.ResizeBilinear
    sizes = [changed[axis].new if axis in changed else size for axis, size in enumerate(x.shape)]
    if x.rank in (3, 4) and min(changed) >= 2:
        new = [1, *sizes[2:]][-2:]
        return channels_first(as_image(lambda image: function(image, new, **alignment._asdict()), channels_last(x)))
    if x.rank == 4 and set(changed) <= {1, 2}:
        return function(x, sizes[1:3], **alignment._asdict())
    return None


def cubic_weights(distance: Tensor, a: float) -> Tensor:
    """The weights of cubic convolution (Keys, 1981) with the coefficient `a`."""
    near = ((a + 2) * distance - (a + 3)) * distance * distance + 1
    far = ((a * distance - 5 * a) * distance + 8 * a) * distance - 4 * a
    return where(distance <= 1, near, where(distance < 2, far, 0))


def _interpolate(
    x: Tensor, index: int, axis: _Axis, transform: str, cubic: float | None, antialias: bool, exclude_outside: bool
) -> Tensor:
    # Antialiasing widens the kernel by as much as the axis shrinks.
    kernel_scale = tf.Minimum(axis.scale, 1) if antialias else tensor(1.0)
    radius = tf.Ceil((1 if cubic is None else 2) / kernel_scale)
    points = axis.points(transform)[:, None]
    taps = tf.Floor(points) + (arange((radius * 2).cast(INT32), FLOAT32) + 1 - radius)
    distance = abs(taps - points) * kernel_scale
    weights = tf.Relu(1 - distance) if cubic is None else cubic_weights(distance, cubic)
    if exclude_outside or antialias:
        weights = where((taps >= 0) & (taps < _as_float(axis.old)), weights, 0) if exclude_outside else weights
        weights = divide_unless_zero(weights, weights.sum(1, keep=True))
    picked = x.take(taps.cast(INT32).clip(0, axis.old - 1), index)
    return (picked * weights.cast(x.dtype).reshape(*weights.shape, *[1] * (x.rank - 1 - index))).sum(index + 1)
