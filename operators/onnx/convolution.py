"""Convolutions. TensorFlow's have their channels last, so each stands between two transposes."""

from __future__ import annotations

from typing import Any

from tflite_exporter.operators.onnx.activations import activate, swish
from tflite_exporter.operators.onnx.slicing import crop
from tflite_exporter.operators.onnx.table import MICROSOFT, Floats, Ints, check_choice, operator
from tflite_exporter.operators.onnx.tensor import Tensor, add_bias, concat, op, tf
from tflite_exporter.operators.onnx.windows import AUTO_PADS, as_image, channels_first, channels_last, window_of
from tflite_exporter.schema.errors import InvalidNode
from tflite_exporter.schema.ir.dims import Dim, Size, unify


def _kernel_shape(x: Tensor, weights: Tensor, declared: Ints) -> Ints:
    sizes = tuple(map(int, weights.shape[2:]))
    if x.rank != weights.rank or x.rank < 3 or declared not in ((), sizes):
        raise InvalidNode("its input, weights and kernel_shape do not fit together")
    return sizes


def _with_channels(x: Tensor, channels: Size) -> Tensor:
    """`x` with its channels last. The builtins must know how many there are, which the weights show."""
    unify(x.shape[1], channels, "the channels of the input and of the weights,")
    is_unknown = isinstance(x.shape[1], Dim) and not isinstance(channels, Dim)
    return channels_last(x.reshape(x.shape[0], channels, *x.shape[2:]) if is_unknown else x)


def _filters(weights: Tensor) -> Tensor:
    """The weights in TensorFlow's layout, [*spatial, input channels, output channels]."""
    filters = weights.transpose(*range(2, weights.rank), 1, 0)
    return filters.unsqueeze(0) if weights.rank == 3 else filters


@operator("Conv", forwards_to=window_of)
def conv(
    x: Tensor, weights: Tensor, bias: Tensor | None, *, group: int = 1, kernel_shape: Ints = (), **attrs: Any
) -> Tensor:
    if x.known.shape is None:
        x = tf.Reshape(x, tf.Shape(x).reshape(weights.rank))
    window = window_of(x.shape[2:], kernel_shape=_kernel_shape(x, weights, kernel_shape), **attrs)
    x = _with_channels(x, weights.shape[1] * group)
    is_same = window.is_same and window.needed_pads != [(0, 0)] * len(window.sizes)

    def convolve(image: Tensor) -> Tensor:
        steps = {"strides": window.tf_attribute(window.strides), "dilations": window.tf_attribute(window.dilations)}
        image = image if is_same else window.padded(image)
        y = op(f"Conv{image.rank - 2}D", image, _filters(weights), padding="SAME" if is_same else "VALID", **steps)[0]
        return add_bias(y, bias)

    return channels_first(as_image(convolve, x))


@operator("FusedConv", MICROSOFT, forwards_to=window_of)
def _fused_conv(
    x: Tensor,
    weights: Tensor,
    bias: Tensor | None,
    residual: Tensor | None,
    *,
    group: int = 1,
    activation: str = "",
    activation_params: Floats = (),
    **attrs: Any,
) -> Tensor:
    return activate(add_bias(conv(x, weights, bias, group=group, **attrs), residual), activation, activation_params)


@operator("CausalConvWithState")
def _causal_conv(
    x: Tensor, weights: Tensor, bias: Tensor | None, past: Tensor | None, *, activation: str = "none", dilation: int = 1
) -> tuple[Tensor, Tensor]:
    check_choice("activation", activation, "none", "silu", "swish")
    history = (int(weights.shape[2]) - 1) * dilation
    whole = concat([past, x], 2) if past else x.pad([(history, 0)])
    y = conv(whole, weights, bias, group=int(weights.shape[0]), dilations=(dilation,))
    return y if activation == "none" else swish(y), whole.slice(2, x.shape[2], None)


@operator("ConvTranspose", forwards_to=window_of)
def _conv_transpose(
    x: Tensor,
    weights: Tensor,
    bias: Tensor | None,
    *,
    group: int = 1,
    kernel_shape: Ints = (),
    auto_pad: str = "NOTSET",
    output_padding: Ints = (),
    output_shape: Ints = (),
    **attrs: Any,
) -> Tensor:
    check_choice("auto_pad", auto_pad or "NOTSET", *AUTO_PADS)
    window = window_of(x.shape[2:], kernel_shape=_kernel_shape(x, weights, kernel_shape), **attrs)
    rank = len(window.sizes)
    # For each axis: the size of the uncropped result, and how much is cropped at each end. A negative crop pads.
    full_sizes, crops, is_same = [], [], True
    for axis, (size, step, extent) in enumerate(zip(window.spatial, window.strides, window.extents, strict=True)):
        full_sizes.append((size - 1) * step + extent)
        extra = output_padding[axis] if output_padding else 0
        before, after = (0, 0) if auto_pad == "VALID" else window.pads[axis]
        if output_shape or auto_pad.startswith("SAME"):
            total = int(full_sizes[axis] + extra - (output_shape[axis - rank] if output_shape else size * step))
            total = total if output_shape else max(total, 0)
            before = max(total // 2 if auto_pad == "SAME_UPPER" else total - total // 2, 0)
            after = total - before
        crops.append((int(before), int(after) - extra))
        is_same = is_same and sum(crops[axis]) == extent - step and before == max(extent - step, 0) // 2
    sizes = [size - sum(pair) for size, pair in zip(full_sizes, crops, strict=True)] if is_same else full_sizes
    channels = weights.shape[1] * group

    def convolve_transposed(image: Tensor) -> Tensor:
        shape = [image.shape[0], *[1] * (rank == 1), *sizes, channels]
        options = {
            "strides": window.tf_attribute(window.strides),
            "dilations": window.tf_attribute(window.dilations),
            "padding": "SAME" if is_same else "VALID",
        }
        filters = _filters(weights)
        if rank < 3 and group > 1 and weights.shape[1] == 1:
            filters = filters.reshape(*filters.shape[:2], group, weights.shape[0] // group)
            return tf.DepthwiseConv2dNativeBackpropInput(shape, filters, image, **options)
        return (tf.Conv2DBackpropInput if rank < 3 else tf.Conv3DBackpropInputV2)(shape, filters, image, **options)

    y = as_image(convolve_transposed, _with_channels(x, weights.shape[0]))
    if is_same:
        return channels_first(add_bias(y, bias))
    # The bias is added after padding, because the padding gets it too, and before cropping, so that it can be fused.
    y = add_bias(y.pad([*((0, max(-after, 0)) for _, after in crops), (0, 0)]), bias)
    return channels_first(crop(y, [(0, 0), *((-before, -max(after, 0)) for before, after in crops), (0, 0)]))
