"""Convolutions of every kind. One dimension is built as two, with a height of 1."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from tflite_exporter.readers.keras.call import LayerCall
from tflite_exporter.readers.keras.expressions import (
    channels_from_last,
    channels_to_last,
    choice,
    is_channels_first,
    per_axis,
    rank_in_class_name,
    reshape,
    spatial_rank,
    squeeze,
)
from tflite_exporter.readers.keras.kinds import layer, ranks, with_bias
from tflite_exporter.readers.keras.layers.activations import activate
from tflite_exporter.readers.keras.signatures import not_understood
from tflite_exporter.schema.errors import InvalidNode
from tflite_exporter.schema.ir.dims import Size
from tflite_exporter.schema.ir.graph import Value

PADDINGS = {"valid": "VALID", "same": "SAME"}
_KERNEL_AND_BIAS = with_bias("kernel", "bias")


class KernelGeometry(NamedTuple):
    """How a kernel moves over the spatial axes."""

    size: list[int]
    strides: list[int]
    dilations: list[int]
    padding: str

    @staticmethod
    def of(call: LayerCall, rank: int, size: Any, strides: Any, dilations: Any, padding: str) -> KernelGeometry:
        if call.release.backend == "theano":
            raise not_understood("a convolution from the Theano backend, which flips kernels,")
        paddings = {**PADDINGS, "causal": "CAUSAL"} if rank == 1 else PADDINGS
        size, strides, dilations = (per_axis(given, rank) for given in (size, strides, dilations))
        return KernelGeometry(size, strides, dilations, choice("padding", padding, paddings))

    @property
    def spans(self) -> list[int]:
        return [(size - 1) * dilation + 1 for size, dilation in zip(self.size, self.dilations, strict=True)]

    @property
    def attrs(self) -> dict[str, Any]:
        lead = [1, 1] if len(self.size) == 1 else [1]
        padding = "VALID" if self.padding == "CAUSAL" else self.padding
        return {"strides": [*lead, *self.strides, 1], "dilations": [*lead, *self.dilations, 1], "padding": padding}

    def kernel(self, call: LayerCall, name: str, inputs: Size | None, outputs: Size | None) -> Value:
        shape = call.stored(name, [*self.size, inputs, outputs]).shape
        return call.weight(name, shape, (1, *shape) if len(self.size) == 1 else shape)

    def to_operator_input(self, call: LayerCall, x: Value) -> Value:
        """For a 1D convolution, add a height of 1 and any causal padding. `x` has its channels last."""
        if len(self.size) > 1:
            return x
        x = call.tf.ExpandDims(x, 1)
        return call.tf.Pad(x, [[0, 0], [0, 0], [self.spans[0] - 1, 0], [0, 0]]) if self.padding == "CAUSAL" else x

    def from_operator_output(self, call: LayerCall, y: Value) -> Value:
        """Remove the height that `to_operator_input` added."""
        return squeeze(call, y, 1) if len(self.size) == 1 else y

    def convolve(self, call: LayerCall, x: Value, kernel: Any) -> Value:
        return call.b.op("Conv3D" if len(self.size) == 3 else "Conv2D", x, kernel, **self.attrs)[0]


def _convolution(core: Callable[..., Value]) -> Callable[..., Value]:
    """Make a layer of `core(call, x, window, **options)`, by adding the data format, the bias and the activation."""

    def build(
        call: LayerCall,
        inputs: Value,
        *,
        kernel_size: Any,
        strides: Any = 1,
        dilation_rate: Any = 1,
        padding: str = "valid",
        data_format: str | None = None,
        activation: Any = None,
        use_bias: bool = True,
        **options: Any,
    ) -> Value:
        # All axes before the spatial ones and the channels are the batch.
        batch = inputs.dims[: -1 - rank_in_class_name(call)]
        if len(batch) > 1:
            inputs = reshape(call, inputs, [math.prod(batch), *inputs.dims[len(batch) :]])
        window = KernelGeometry.of(call, spatial_rank(call, inputs), kernel_size, strides, dilation_rate, padding)
        y = call.with_options(
            core, options, window.to_operator_input(call, channels_to_last(call, inputs, data_format)), window
        )
        if use_bias:
            y = call.tf.BiasAdd(y, call.weight("bias", [y.dims[-1]]))
        # Next to the convolution, the activation fuses. But a softmax or a layer must see the axes as Keras has them.
        if not is_channels_first(data_format) and activation in ("relu", "relu6"):
            y, activation = activate(call, y, activation), None
        y = channels_from_last(call, window.from_operator_output(call, y), data_format)
        return activate(call, reshape(call, y, [*batch, *y.dims[1:]]) if len(batch) > 1 else y, activation)

    return build


@layer(*ranks("Conv{}D"), *ranks("Convolution{}D"), weights=_KERNEL_AND_BIAS, ignores=["rank"])
@_convolution
def _conv(call: LayerCall, x: Value, window: KernelGeometry, *, filters: int, groups: int = 1) -> Value:
    if groups < 1 or filters % groups:
        raise InvalidNode(f"{filters} filters cannot form {groups} groups")
    return window.convolve(call, x, window.kernel(call, "kernel", x.dims[-1] // groups, filters))


@layer("DepthwiseConv1D", "DepthwiseConv2D", weights=with_bias("depthwise_kernel", "bias"), ignores=["groups"])
@_convolution
def _depthwise_layer(call: LayerCall, x: Value, window: KernelGeometry, *, depth_multiplier: int = 1) -> Value:
    return _depthwise(call, x, window, depth_multiplier)


def _depthwise(call: LayerCall, x: Value, window: KernelGeometry, multiplier: int) -> Value:
    kernel = window.kernel(call, "depthwise_kernel", x.dims[-1], multiplier)
    return call.tf.DepthwiseConv2dNative(x, kernel, **window.attrs)


@layer(
    "SeparableConv1D",
    "SeparableConv2D",
    weights=with_bias("depthwise_kernel", "pointwise_kernel", "bias"),
    ignores=["groups", "rank"],
)
@_convolution
def _separable(call: LayerCall, x: Value, window: KernelGeometry, *, filters: int, depth_multiplier: int = 1) -> Value:
    y = _depthwise(call, x, window, depth_multiplier)
    ones = [1] * len(window.size)
    point = KernelGeometry(ones, ones, ones, "VALID")
    return point.convolve(call, y, point.kernel(call, "pointwise_kernel", y.dims[-1], filters))


@layer(*ranks("Conv{}DTranspose"), weights=_KERNEL_AND_BIAS, ignores=["groups"])
@_convolution
def _transposed(
    call: LayerCall, x: Value, window: KernelGeometry, *, filters: int, output_padding: Any = None
) -> Value:
    rank = len(window.size)
    same = choice("padding", window.padding, {"valid": False, "same": True})
    extras = [None] * rank if output_padding is None else per_axis(output_padding, rank, least=0)
    sizes: list[Size] = list(x.dims[: -rank - 1])
    for size, span, stride, extra in zip(x.dims[-rank - 1 : -1], window.spans, window.strides, extras, strict=True):
        if extra is None:
            sizes.append(size * stride + (0 if same else max(span - stride, 0)))
        else:
            sizes.append((size - 1) * stride + (span % 2 if same else span) + extra)
    op = "Conv3DBackpropInputV2" if rank == 3 else "Conv2DBackpropInput"
    return call.b.op(op, [*sizes, filters], window.kernel(call, "kernel", filters, x.dims[-1]), x, **window.attrs)[0]


@layer("LocallyConnected1D", "LocallyConnected2D", weights=_KERNEL_AND_BIAS)
def _locally_connected(
    call: LayerCall,
    inputs: Value,
    *,
    filters: int,
    kernel_size: Any,
    strides: Any = 1,
    padding: str = "valid",
    data_format: str | None = None,
    activation: Any = None,
    use_bias: bool = True,
    implementation: int = 1,
) -> Value:
    rank, is_first = spatial_rank(call, inputs), is_channels_first(data_format)
    window = KernelGeometry.of(call, rank, kernel_size, strides, 1, choice("padding", padding, {"valid": "valid"}))
    x = channels_to_last(call, inputs, data_format)
    batch, sizes, channels = x.dims[0], list(map(int, x.dims[1:-1])), int(x.dims[-1])
    counts = [(size - span) // step + 1 for size, span, step in zip(sizes, window.size, window.strides, strict=True)]
    places, patch = math.prod(counts), math.prod(window.size)
    dense_shape = [channels, *sizes, filters, *counts] if is_first else [*sizes, channels, *counts, filters]
    shapes = {1: [places, patch * channels, filters], 2: dense_shape, 3: [places * patch * channels * filters]}
    stored = call.stored("kernel", choice("implementation", implementation, shapes)).array
    corners = np.indices(counts).reshape(rank, -1, 1) * np.reshape(window.strides, (rank, 1, 1))
    positions = np.ravel_multi_index(tuple(corners + np.indices(window.size).reshape(rank, 1, -1)), sizes)

    # The letters stand for an output's place, a pixel of its patch or of the input, a channel and a filter.
    lengths = {"p": places, "k": patch, "i": math.prod(sizes), "c": channels, "f": filters}
    order = ({1: "pckf", 2: "cifp", 3: "fpck"} if is_first else {1: "pkcf", 2: "icpf", 3: "pfkc"})[implementation]
    stored = stored.reshape([lengths[letter] for letter in order])
    if implementation == 2:
        stored = np.einsum(f"{order}->picf", stored)[np.arange(places)[:, None], positions]
    else:
        stored = np.einsum(f"{order}->pkcf", stored)
    kernel = call.derived("kernel", stored.reshape(places, patch * channels, filters))

    pixels = reshape(call, x, [batch, math.prod(sizes), channels])
    patches = reshape(call, call.tf.GatherV2(pixels, positions, 1), [batch, places, patch * channels])
    y = reshape(call, call.tf.Einsum(patches, kernel, equation="bpk,pkf->bpf"), [batch, *counts, filters])
    y = channels_from_last(call, y, data_format)
    if use_bias:
        y = call.tf.AddV2(y, call.weight("bias", [*counts, filters], list(map(int, y.dims[1:]))))
    return activate(call, y, activation)
