"""Operators that read shapes, change them, or make a tensor of a given one."""

from __future__ import annotations

from tflite_exporter.operators.onnx.indices import as_indices, is_nonnegative, narrowed
from tflite_exporter.operators.onnx.table import Ints, check_choice, operator
from tflite_exporter.operators.onnx.tensor import Length, Tensor, arange, tensor, tf, where
from tflite_exporter.operators.support.shapes import normal_axis
from tflite_exporter.schema.errors import InvalidNode
from tflite_exporter.schema.ir.constant import Constant
from tflite_exporter.schema.ir.dims import Size, at_most, fit_int32, is_static, product
from tflite_exporter.schema.ir.dtypes import INT32, INT64
from tflite_exporter.schema.onnx.tensors import element_type


@operator("Shape", keeps_types=True)
def _shape(x: Tensor, *, start: int = 0, end: int | None = None) -> Tensor:
    sizes = tf.Shape(x.in_float32 or x)
    return (sizes if (start, end) == (0, None) else sizes[start:end]).cast(INT64)


operator("Size")(lambda x: tf.Size(x).cast(INT64))
operator("Tile")(lambda x, repeats: tf.Tile(x, as_indices(repeats)))


@operator("Reshape")
def _reshape(x: Tensor, shape: Tensor, *, allowzero: int = 0) -> Tensor:
    """A size of 0 copies the input's size. A symbolic size is assumed not to be 0."""
    sizes = as_indices(shape)
    if allowzero:
        return tf.Reshape(x, sizes)
    if is_static(sizes.known.shape) and not any(isinstance(size, Tensor) for size in sizes.lengths()):
        if 0 not in sizes.lengths():
            return tf.Reshape(x, sizes)
        if x.known.shape is not None:
            return x.reshape(*(x.shape[axis] if size == 0 else size for axis, size in enumerate(sizes.lengths())))
    count = sizes.shape[0]
    own = tf.Shape(x).pad([(0, count)])[:count]
    if is_static(sizes.shape):
        lengths = enumerate(sizes.lengths())
        return tf.Reshape(x, [_size_or_own(size, own[axis]) for axis, size in lengths])
    return tf.Reshape(x, where(sizes.equals(0), own, sizes))


def _size_or_own(size: Length, own: Tensor) -> Length:
    return where(size.equals(0), own, size) if isinstance(size, Tensor) else own if size == 0 else size


@operator("Flatten")
def _flatten(x: Tensor, *, axis: int = 1) -> Tensor:
    axis = axis if axis == x.rank else x.axis(axis)
    return x.reshape(product(x.shape[:axis]), product(x.shape[axis:]))


@operator("Squeeze")
def _squeeze(x: Tensor, axes: Tensor | None) -> Tensor:
    return tf.Squeeze(x, squeeze_dims=axes.ints() if axes else [])


@operator("Unsqueeze")
def _unsqueeze(x: Tensor, axes: Tensor) -> Tensor:
    if (source := narrowed(x)) and not x.is_constant:
        return _unsqueeze(source, axes).cast(INT64)
    if len(axes.ints()) == 1:
        return x.unsqueeze(axes.item())
    for axis in sorted(normal_axis(axis, x.rank + len(axes.ints())) for axis in axes.ints()):
        x = x.unsqueeze(axis)
    return x


@operator("Transpose")
def _transpose(x: Tensor, *, perm: Ints | None = None) -> Tensor:
    return tf.Transpose(x, list(range(x.rank))[::-1] if perm is None else perm)


@operator("Expand")
def _expand(x: Tensor, shape: Tensor) -> Tensor:
    return tf.BroadcastTo(x, tf.BroadcastArgs(tf.Shape(x), as_indices(shape).reshape(-1)))


@operator("ConstantOfShape")
def _constant_of_shape(shape: Tensor, *, value: Constant | None = None) -> Tensor:
    return tf.Fill(as_indices(shape), tensor(value or 0.0).reshape())


@operator("EyeLike", keeps_types=True)
def _eye_like(x: Tensor, *, dtype: int | None = None, k: int = 0) -> Tensor:
    rows, columns = x.shape
    return (arange(rows)[:, None] + k).equals(arange(columns)).cast(x.dtype if dtype is None else element_type(dtype))


@operator("Range", ignores="stash_type")
def _range(start: Tensor, limit: Tensor, delta: Tensor) -> Tensor:
    """Unlike TensorFlow's Range, ONNX's is empty if the steps lead away from the limit."""
    start, limit, delta = (bound.reshape() for bound in (start, limit, delta))
    if start.dtype.is_float:
        count = tf.Maximum(tf.Ceil((limit - start) / delta), 0).cast(INT32)
        return arange(count, start.dtype) * delta + start
    (first,), (last,), (step,) = (bound.lengths() for bound in (start, limit, delta))
    if not isinstance(first, Tensor) and not isinstance(last, Tensor) and isinstance(step, int):
        forward = at_most(first, last) or (first == 0 and is_nonnegative(limit)) if step > 0 else at_most(last, first)
        if forward and fit_int32((first, last, step)):
            return tf.Range(first, last, step).cast(start.dtype)
    if isinstance(step, int):
        return tf.Range(start, (tf.Maximum if step > 0 else tf.Minimum)(limit, start), delta)
    return tf.Range(start, where(delta > 0, tf.Maximum(limit, start), tf.Minimum(limit, start)), delta)


@operator("DepthToSpace")
def _depth_to_space(x: Tensor, *, blocksize: int, mode: str = "DCR") -> Tensor:
    if _blocks_are_trivial(x, blocksize, mode):
        return x
    image = x.transpose(0, 2, 3, 1)
    if mode == "CRD" and x.shape[1] != blocksize**2:
        image = _shuffle_channels(image, x.shape[1] // blocksize**2)
    return tf.DepthToSpace(image, block_size=blocksize).transpose(0, 3, 1, 2)


@operator("SpaceToDepth")
def _space_to_depth(x: Tensor, *, blocksize: int, mode: str = "DCR") -> Tensor:
    if _blocks_are_trivial(x, blocksize, mode):
        return x
    image = tf.SpaceToDepth(x.transpose(0, 2, 3, 1), block_size=blocksize)
    return (_shuffle_channels(image, blocksize**2) if mode == "CRD" else image).transpose(0, 3, 1, 2)


def _blocks_are_trivial(x: Tensor, blocksize: int, mode: str) -> bool:
    check_choice("mode", mode, "DCR", "CRD")
    if x.rank != 4 or blocksize < 1:
        raise InvalidNode("it needs an input with 4 dimensions, and a positive blocksize")
    return blocksize == 1


def _shuffle_channels(image: Tensor, groups: Size) -> Tensor:
    """Reorder the channels from [groups, n] to [n, groups]."""
    *pixels, channels = image.shape
    return image.reshape(*pixels, groups, channels // groups).transpose(0, 1, 2, 4, 3).reshape(*pixels, channels)
