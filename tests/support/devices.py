"""Models for the tests of runtimes and devices."""

import json
import math
import os
from pathlib import Path

import numpy as np
import pytest

import tflite_exporter
from support import ROOT, TESTDATA, Net, noise
from tflite_exporter.schema.ir import dtypes

PUBLIC = Path(os.environ.get("TFLITE_EXPORTER_SHARED", ROOT.parent / "shared")) / "conformance/public"
PUBLIC_NAMES = sorted(path.parent.name for path in PUBLIC.glob("*/case.json"))


def snr(got, exact):
    return 10 * np.log10(np.square(exact).sum() / max(np.square(got - exact).sum(), 1e-30))


def digits(**options):
    if options.get("quantize", "").startswith("int"):
        options["calibration"] = np.load(TESTDATA / "digits.npz")["image"][:40]
    return tflite_exporter.convert(TESTDATA / "digits.pb", **options)


def mobile_net(**options):
    """Inverted residual blocks as in MobileNetV2, with an unknown batch. Returns the conversion and an input."""
    net = Net()

    def layer(op, x, shape, stride=1, linear=False):
        fan_in = math.prod(shape[:3] if op == "Conv2D" else shape[:2])
        channels = shape[3] if op == "Conv2D" else shape[2]
        weights = noise(*shape, seed=len(net.types)) * np.float32(math.sqrt(2 / fan_in))
        x = net.op(op, x, weights, strides=(1, stride, stride, 1), padding="SAME")
        ones, shift = np.ones(channels, np.float32), noise(channels) / 10
        x = net.op("FusedBatchNormV3", x, ones, shift, -shift, ones, is_training=False)
        return x if linear else net.op("Relu6", x)

    image = noise(1, 32, 32, 3)
    x, width = layer("Conv2D", net.input(image, (None, 32, 32, 3)), (3, 3, 3, 16), 2), 16
    for channels, stride in ((16, 1), (24, 2), (24, 1)):
        y = layer("Conv2D", x, (1, 1, width, 4 * width))
        y = layer("DepthwiseConv2dNative", y, (3, 3, 4 * width, 1), stride)
        y = layer("Conv2D", y, (1, 1, 4 * width, channels), linear=True)
        x, width = net.op("AddV2", x, y) if stride == 1 else y, channels
    scores = net.op("MatMul", net.op("Mean", x, [1, 2]), noise(width, 100))
    if options.get("quantize", "").startswith("int"):
        options["calibration"] = np.concatenate([noise(1, 32, 32, 3, seed=seed) for seed in range(4)])
    return net.convert(scores, **options), image


def public_model(name, **options):
    """The conversion of a published model, and TensorFlow's inputs and outputs in its order."""
    folder = PUBLIC / name
    if not folder.is_dir():
        pytest.skip("the published models are not at hand")
    case, data = json.loads((folder / "case.json").read_text()), np.load(folder / "data.npz")
    inputs, outputs = (
        {label: data[f"{end}_0_{at}"] for at, label in enumerate(case[f"{end}puts"])} for end in ("in", "out")
    )
    by_name = case["format"] == "saved_model"
    if case["format"] == "graph_def":
        options.update(inputs=case["inputs"], outputs=case["outputs"], shapes=case.get("input_shapes"))
    elif by_name:
        options.update(signatures=[case.get("signature", "serving_default")], tags=case.get("tags"))
    if options.get("quantize", "").startswith("int"):
        options["calibration"] = lambda: [inputs if by_name else list(inputs.values())]
    custom = case.get("allow_custom_ops", False)
    result = tflite_exporter.convert(folder / case["model"], allow_custom_ops=custom, **options)
    ends = ((inputs, result.report.inputs), (outputs, result.report.outputs))
    return result, *([arrays[info.name] for info in infos] if by_name else [*arrays.values()] for arrays, infos in ends)


def _gelu(net, x):
    return net.op("Mul", net.op("Mul", x, 0.5), net.op("AddV2", net.op("Erf", net.op("Mul", x, 0.5**0.5)), 1.0))


def _gelu_by_tanh(net, x):
    inner = net.op("Mul", net.op("AddV2", x, net.op("Mul", net.op("Pow", x, 3.0), 0.044715)), (2 / math.pi) ** 0.5)
    return net.op("Mul", net.op("Mul", x, 0.5), net.op("AddV2", net.op("Tanh", inner), 1.0))


def _folded(build):
    """Do it at rank 6, between two tensors of a low rank."""
    return lambda net, x: net.op("Reshape", build(net, net.op("Reshape", x, DEEP.shape)), [1, -1])


def _joined(net, x, count):
    return [net.op("Mul", x, float(factor)) for factor in range(2, count + 2)]


def _local_response(x):
    sums = [np.square(x[..., max(at - 1, 0) : at + 2]).sum(-1) for at in range(x.shape[-1])]
    return x / (2 + 0.5 * np.stack(sums, -1)) ** 0.75


def _softmax(x):
    return np.exp(x) / np.exp(x).sum(-1, keepdims=True)


WIDE = np.linspace(-9, 9, 72, dtype=np.float32).reshape(1, 72)
IMAGE, ROWS, DEEP = noise(1, 3, 4, 6), noise(3, 4), noise(2, 3, 2, 2, 3, 2)
FLAT = DEEP.reshape(1, -1)
PICKS = np.array([[2, 0], [1, 1]], np.int32)
_ERF = np.vectorize(math.erf)
_PADDING = [[0, 0], [1, 2], [0, 0], [0, 0], [0, 0], [0, 1]]

# What some device lacks: an input, how to build it, and the result.
AWKWARD = {
    "gelu": (WIDE, _gelu, WIDE * (1 + _ERF(WIDE / 2**0.5)) / 2),
    "gelu by tanh": (WIDE, _gelu_by_tanh, WIDE * (1 + np.tanh(0.79788456 * (WIDE + 0.044715 * WIDE**3))) / 2),
    "clamp": (WIDE, lambda n, x: n.op("ClipByValue", x, 0.0, 1.0), WIDE.clip(0, 1)),
    "signed clamp": (WIDE, lambda n, x: n.op("ClipByValue", x, -1.0, 1.0), WIDE.clip(-1, 1)),
    "ceiling": (WIDE, lambda n, x: n.op("Ceil", x), np.ceil(WIDE)),
    "depth multiplier": (
        IMAGE,
        lambda n, x: n.op("DepthwiseConv2dNative", x, noise(1, 1, 6, 2), strides=(1, 1, 1, 1), padding="SAME"),
        (IMAGE[..., None] * noise(1, 1, 6, 2)).reshape(1, 3, 4, 12),
    ),
    "power": (ROWS, lambda n, x: n.op("Pow", x, 5.0), ROWS**5),
    "sign": (WIDE.round(), lambda n, x: n.op("Sign", x), np.sign(WIDE.round())),
    "tile": (ROWS, lambda n, x: n.op("Tile", x, [2, 3]), np.tile(ROWS, (2, 3))),
    "broadcast": (ROWS, lambda n, x: n.op("BroadcastTo", x, [2, 3, 4]), np.stack([ROWS] * 2)),
    "sum of many": (ROWS, lambda n, x: n.op("AddN", *_joined(n, x, 3)), 9 * ROWS),
    "join many": (
        ROWS,
        lambda n, x: n.op("ConcatV2", *_joined(n, x, 12), 1),
        np.concatenate([ROWS * factor for factor in range(2, 14)], 1),
    ),
    "unstack": (IMAGE, lambda n, x: n.op("Unpack", x, num=4, axis=2) + ":1", IMAGE[:, :, 1]),
    "slice a matrix": (ROWS, lambda n, x: n.op("Slice", x, [1, 1], [2, -1]), ROWS[1:, 1:]),
    "index backwards": (
        ROWS,
        lambda n, x: n.op("StridedSlice", x, [-1, 3], [0, 0], [1, -2], shrink_axis_mask=1, end_mask=2),
        ROWS[-1, 3::-2],
    ),
    "pad a matrix": (ROWS, lambda n, x: n.op("Pad", x, [[1, 0], [0, 2]]), np.pad(ROWS, [[1, 0], [0, 2]])),
    "gather by matrix": (PICKS, lambda n, x: n.op("GatherV2", ROWS, x, 1), ROWS[:, PICKS]),
    "log softmax": (ROWS, lambda n, x: n.op("LogSoftmax", x), np.log(_softmax(ROWS))),
    "local response": (
        IMAGE,
        lambda n, x: n.op("LRN", x, depth_radius=1, bias=2.0, alpha=0.5, beta=0.75),
        _local_response(IMAGE),
    ),
    "one hot": (PICKS, lambda n, x: n.op("OneHot", x, 3, 1.0, 0.0, axis=1), np.eye(3)[PICKS].transpose(0, 2, 1)),
    "any": (
        ROWS,
        lambda n, x: n.op("Cast", n.op("Any", n.op("Greater", x, 1.0), [0]), DstT=dtypes.FLOAT32),
        (ROWS > 1).any(0).astype(np.float32),
    ),
    "select": (
        IMAGE,
        lambda n, x: n.op("Select", n.op("Greater", x, 0.0), x, n.op("Square", x)),
        np.where(IMAGE > 0, IMAGE, IMAGE**2),
    ),
    "deep transpose": (
        FLAT,
        _folded(lambda n, x: n.op("Transpose", x, [4, 1, 5, 0, 3, 2])),
        DEEP.transpose(4, 1, 5, 0, 3, 2).reshape(1, -1),
    ),
    "deep broadcast": (
        FLAT,
        _folded(lambda n, x: n.op("Maximum", x, n.op("Mean", x, [2, 3], keep_dims=True))),
        np.maximum(DEEP, DEEP.mean((2, 3), keepdims=True)).reshape(1, -1),
    ),
    "deep product": (
        FLAT,
        _folded(
            lambda n, x: n.op(
                "Mul",
                n.op("Reshape", n.op("Slice", n.op("Reshape", x, [-1]), [0], [12]), [1, 3, 1, 2, 1, 2]),
                DEEP[:, :1, :, :1, :, :1],
            )
        ),
        (FLAT[0, :12].reshape(1, 3, 1, 2, 1, 2) * DEEP[:, :1, :, :1, :, :1]).reshape(1, -1),
    ),
    "deep pad": (FLAT, _folded(lambda n, x: n.op("Pad", x, _PADDING)), np.pad(DEEP, _PADDING).reshape(1, -1)),
    "deep join": (
        FLAT,
        _folded(lambda n, x: n.op("ConcatV2", n.op("Split", 2, x, num_split=2) + ":1", n.op("Softmax", x), 2)),
        np.concatenate([DEEP[:, :, 1:], _softmax(DEEP)], 2).reshape(1, -1),
    ),
}


def awkward(name, **options):
    """The conversion, its input, and the right result."""
    example, build, expected = AWKWARD[name]
    net = Net()
    return net.convert(build(net, net.input(example)), sample=net.feeds, **options), example, expected


def _conv_transpose(net, x):
    return net.op("Conv2DBackpropInput", [1, 6, 8, 2], noise(2, 2, 2, 6), x, strides=(1, 2, 2, 1), padding="SAME")


def _plain(op, *others, **attrs):
    return lambda net, x: net.op(op, x, *others, **attrs)


def _of_positive(op):
    return lambda net, x: net.op(op, net.op("AddV2", x, 20.0))


_WINDOW = {"ksize": (1, 2, 2, 1), "strides": (1, 1, 1, 1), "padding": "SAME"}
# One use of each kind of integer kernel, on IMAGE.
QUANTIZABLE = {
    **{
        op: _plain(op)
        for op in ("Abs", "Elu", "LeakyRelu", "LogSoftmax", "Relu", "Relu6", "Sigmoid", "Softmax", "Tanh")
    },
    **{op: _plain(op, noise(4, 1)) for op in ("AddV2", "Sub", "Mul", "Maximum", "SquaredDifference")},
    **{op: _plain(op, [2]) for op in ("Sum", "Mean", "Max", "Min", "ReverseV2")},
    **{op: _plain(op, **_WINDOW) for op in ("AvgPool", "MaxPool")},
    **{op: _plain(op, [5, 7], half_pixel_centers=True) for op in ("ResizeBilinear", "ResizeNearestNeighbor")},
    **{op: _of_positive(op) for op in ("Log", "Rsqrt")},
    "Exp": lambda n, x: n.op("Exp", n.op("Tanh", x)),
    "Gelu": _gelu,
    "Deep": lambda n, x: n.op("Mul", n.op("Tanh", n.op("Reshape", x, [2, 2, 3, 2, 3])), 3.0),
    "PRelu": lambda n, x: n.op("AddV2", n.op("Relu", x), n.op("Mul", n.op("Relu", n.op("Neg", x)), noise(6))),
    "Conv2DBackpropInput": _conv_transpose,
    "BatchMatMul": lambda n, x: n.op("BatchMatMulV2", x, n.op("Tanh", x), adj_y=True),
    "Concat": lambda n, x: n.op("ConcatV2", x, n.op("Tanh", x), 1),
    "Pack": lambda n, x: n.op("Pack", x, n.op("Tanh", x)),
    "Pad": _plain("PadV2", [[0, 0], [1, 1], [0, 2], [0, 0]], 1.0),
    "MirrorPad": _plain("MirrorPad", [[0, 0], [2, 2], [0, 2], [0, 0]], mode="REFLECT"),
    "Gather": _plain("GatherV2", [2, 0, 0], 2),
    "Transpose": _plain("Transpose", [0, 3, 1, 2]),
    "Tile": _plain("Tile", [1, 2, 1, 1]),
}


def quantized(name, mode, **options):
    """The conversion and its input."""
    net, example = Net(), 4 * IMAGE
    output = QUANTIZABLE[name](net, net.input(example))
    return net.convert(output, quantize=mode, calibration=example, verify=False, **options), example


def branches(count=4, **options):
    """Each branch widens the input and narrows it again. The source widens all before it narrows any."""
    net = Net()
    x = net.input(noise(8, 4))
    wide = [net.op("Sin", net.op("MatMul", x, noise(4, 256, seed=seed))) for seed in range(count)]
    # Read first, this makes a depth-first order of the source start all branches too.
    corners = net.op("AddN", *(net.op("Slice", y, [0, 0], [8, 2]) for y in wide))
    narrow = [net.op("MatMul", y, noise(256, 2)) for y in wide]
    return net.convert(net.op("AddN", corners, *narrow), **options), noise(8, 4)


def softmax(classes, spread, **options):
    """In int8, calibrated on logits of this size."""
    net = Net()
    y = net.op("Softmax", net.input(noise(1, classes)))
    logits = spread * noise(8, classes)
    return net.convert(y, target="micro", quantize="int8", calibration=logits, min_snr=-150, **options), logits
