"""Networks of one pruned layer, whose batch is unknown."""

import numpy as np

from support import Net, noise
from support.frames import loop


def pruned(*shape, share=0.8):
    weights = noise(*shape) / 4
    return weights * (np.abs(weights) > np.quantile(np.abs(weights), share))


def _transposed(net, x):
    sizes = net.op("Mul", net.op("Shape", x), [1, 2, 2, 1])
    return net.op("Conv2DBackpropInput", sizes, pruned(3, 3, 32, 32), x, strides=(1, 2, 2, 1), padding="SAME")


def _repeated(net, x):
    return loop(net, 20, x, lambda i, y, enter: net.op("Sigmoid", net.op("MatMul", y, enter(pruned(64, 64)))))


def _on_chosen_rows(net, x):
    rows = net.op("GatherNd", x, net.op("Where", net.op("Greater", net.op("Max", x, 1), 0.0)))
    return net.op("MatMul", rows, pruned(64, 48))


def _with_computed_bias(net, x):
    return net.op("BiasAdd", net.op("MatMul", x, pruned(64, 64)), net.op("Mean", x, 0))


_WINDOW = {"strides": (1, 1, 1, 1), "padding": "SAME"}
# The shape of one example, and what builds the layer.
LAYERS = {
    "dense": ((64,), lambda net, x: net.op("Relu", net.op("BiasAdd", net.op("MatMul", x, pruned(64, 48)), noise(48)))),
    "dense on rows": ((3, 300), lambda net, x: net.op("BatchMatMulV2", x, pruned(300, 20))),
    "dense at rank 6": ((2, 1, 2, 3, 64), lambda net, x: net.op("BatchMatMulV2", x, pruned(64, 48))),
    "dense on chosen rows": ((64,), _on_chosen_rows),
    "computed bias": ((64,), _with_computed_bias),
    "grouped": ((4, 4, 32), lambda net, x: net.op("Conv2D", x, pruned(3, 3, 16, 32), **_WINDOW)),
    "batch of matrices": ((2, 3, 64), lambda net, x: net.op("BatchMatMulV2", x, pruned(2, 64, 32))),
    "convolution": ((4, 4, 16), lambda net, x: net.op("Conv2D", x, pruned(3, 3, 16, 32), **_WINDOW)),
    "depthwise": ((4, 4, 128), lambda net, x: net.op("DepthwiseConv2dNative", x, pruned(5, 5, 128, 1), **_WINDOW)),
    "transposed": ((2, 2, 32), _transposed),
    "loop": ((64,), _repeated),
}
# XNNPACK may leave these layers, so no DEQUANTIZE may follow a DENSIFY. And DENSIFY has no int16.
STAYING_DENSE = {"transposed": ("float16", "dynamic"), "batch of matrices": ("float16", "dynamic", "int16x8")}


def convert_pruned(layer, mode=None, **options):
    """Returns the conversion, and a batch of inputs."""
    shape, build = LAYERS[layer]
    net, batch = Net(), noise(10, *shape)
    y = build(net, net.input(batch[:1], (None, *shape)))
    calibration = batch if mode and mode.startswith("int") else None
    return net.convert(y, quantize=mode, calibration=calibration, **options), batch
