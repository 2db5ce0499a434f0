"""Layouts, dilations and groups that TensorFlow does not run on a CPU, held against equivalent forms that it does."""

import numpy as np
import pytest

from support import Net, noise, run
from support.operator_cases import FOLDER, const, load_table
from tflite_exporter import ConverterError

RECORDED = load_table("nn")
# The position of the image among the inputs.
HAS_LAYOUT = {
    **dict.fromkeys(["Conv2D", "Conv3D", "DepthwiseConv2dNative", "SpaceToDepth", "DepthToSpace"], 0),
    **dict.fromkeys(["MaxPool", "AvgPool", "MaxPool3D", "AvgPool3D"], 0),
    **dict.fromkeys(["Conv2DBackpropInput", "Conv3DBackpropInputV2", "DepthwiseConv2dNativeBackpropInput"], 2),
}


def channels_first(items):
    return (items[0], items[-1], *items[1:-1])


def result_of(op, *inputs, **attrs):
    net = Net()
    output = net.op(op, *(net.input(item) if isinstance(item, np.ndarray) else item.array for item in inputs), **attrs)
    net.check(output)
    return run(net.convert(output, verify=False).data, *net.feeds.values())[0]


@pytest.mark.parametrize("key", [f"{op}-0" for op in HAS_LAYOUT] + ["Conv2D-3", "MaxPool-1", "Conv2DBackpropInput-3"])
def test_channels_first(key):
    case = RECORDED[key]
    inputs, position = list(case.inputs), HAS_LAYOUT[case.op]
    inputs[position] = np.moveaxis(inputs[position], -1, 1)
    if position:
        inputs[0] = const(channels_first(getattr(inputs[0], "array", inputs[0])))
    attrs = {name: channels_first(attr) if name in ("strides", "ksize") else attr for name, attr in case.attrs.items()}
    if "explicit_paddings" in attrs:
        attrs["explicit_paddings"] = (0, 0, *attrs["explicit_paddings"][:-2])
    attrs["data_format"] = "NCHW" if inputs[position].ndim == 4 else "NCDHW"
    net, outputs = case._replace(inputs=inputs, attrs=attrs).build()
    with np.load(FOLDER / "nn.npz") as recording:
        net.check(*outputs, expected=np.moveaxis(recording[f"{key}.0"], -1, 1))


@pytest.mark.parametrize(
    ("op", "sizes", "shape"),
    [
        ("DepthwiseConv2dNative", None, (2, 7, 8, 2)),
        ("Conv3D", None, (1, 6, 7, 5, 2)),
        ("Conv2DBackpropInput", [2, 7, 8, 2], (2, 4, 4, 3)),
        ("DepthwiseConv2dNativeBackpropInput", [2, 7, 8, 2], (2, 4, 4, 6)),
        ("Conv3DBackpropInputV2", [1, 6, 7, 5, 2], (1, 3, 4, 3, 3)),
    ],
)
def test_dilation_equals_a_filter_with_gaps(op, sizes, shape):
    dilations = (3, 2, 1)[: len(shape) - 2]
    weights = noise(*[2] * len(dilations), 2, 3)
    with_gaps = np.zeros((*(step + 1 for step in dilations), 2, 3), np.float32)
    with_gaps[tuple(slice(None, None, step) for step in dilations)] = weights
    attrs = {"strides": (1, *[2] * len(dilations), 1), "padding": "SAME"}

    def convolve(filters, **more):
        inputs = (const(sizes), const(filters), noise(*shape)) if sizes else (noise(*shape), const(filters))
        return result_of(op, *inputs, **attrs, **more)

    np.testing.assert_allclose(convolve(weights, dilations=(1, *dilations, 1)), convolve(with_gaps), atol=1e-5)


def test_groups_equal_a_block_diagonal_filter():
    weights, blocks = noise(2, 2, 1, 2, 6), np.zeros((2, 2, 1, 4, 6), np.float32)
    blocks[..., :2, :3], blocks[..., 2:, 3:] = weights[..., :3], weights[..., 3:]
    forward = [
        result_of("Conv3D", noise(1, 3, 3, 2, 4), const(filters), strides=(1,) * 5, padding="SAME")
        for filters in (weights, blocks)
    ]
    np.testing.assert_allclose(*forward, atol=1e-5)
    sizes, attrs = const([1, 6, 6, 4]), {"strides": (1, 2, 2, 1), "padding": "SAME"}
    backward = [
        result_of("Conv2DBackpropInput", sizes, const(filters[:, :, 0]), noise(1, 3, 3, 6), **attrs)
        for filters in (weights, blocks)
    ]
    np.testing.assert_allclose(*backward, atol=1e-5)


@pytest.mark.parametrize("padding", ["SAME", "VALID"])
def test_image_of_unknown_size(padding):
    net = Net()
    image = net.input(noise(2, 9, 12, 3), shape=(None, None, None, 3))
    attrs = {"strides": (1, 2, 2, 1), "padding": padding}
    small = net.op("Conv2D", image, noise(3, 3, 3, 4), **attrs)
    large = net.op("Conv2DBackpropInput", net.op("Shape", image), noise(3, 3, 3, 4, seed=1), small, **attrs)
    for_short_inputs = {"PAD": 1, "STRIDED_SLICE": 1} if padding == "VALID" else {}
    assert net.check(large) == {"CONV_2D": 1, "SHAPE": 1, "TRANSPOSE_CONV": 1, **for_short_inputs}


@pytest.mark.parametrize(
    ("filters", "attrs", "message"),
    [
        ((9, 1, 4, 2), {}, "too small for a window"),
        ((1, 1, 3, 2), {}, "4 channels, but its filter is for 3"),
        ((1, 1, 2, 3), {}, "3 filters do not divide into 2 groups"),
        ((1, 4, 2), {}, "filter must have 4 dimensions"),
        ((1, 1, 4, 2), {"strides": (1, 0, 1, 1)}, "must be positive"),
        ((1, 1, 4, 2), {"strides": (2, 1, 1, 1)}, "must be 1 for the batch"),
        ((1, 1, 4, 2), {"padding": "FULL"}, "'FULL' is not SAME"),
    ],
)
def test_invalid_convolution(filters, attrs, message):
    net = Net()
    attrs = {"strides": (1, 1, 1, 1), "padding": "VALID", **attrs}
    output = net.op("Conv2D", net.input(noise(1, 5, 5, 4)), noise(*filters), name="layer", **attrs)
    with pytest.raises(ConverterError, match=f"'layer'.*{message}"):
        net.convert(output)


@pytest.mark.parametrize("missing", ["ksize", "strides", "padding"])
@pytest.mark.parametrize("op", ["MaxPool", "AvgPool"])
def test_missing_attribute_is_the_fault_of_the_model(op, missing):
    net = Net()
    attrs = {"ksize": (1, 2, 2, 1), "strides": (1, 1, 1, 1), "padding": "VALID"}
    del attrs[missing]
    output = net.op(op, net.input(noise(1, 5, 5, 4)), name="layer", **attrs)
    with pytest.raises(ConverterError, match=f"'layer'.*attribute {missing} is missing"):
        net.convert(output)


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_a_dilation_over_padding_alone_gives_the_lowest_finite_number(dtype):
    net, x = Net(), np.ones((1, 1, 1, 1), dtype)
    weights = np.full((1, 2, 1), 64, dtype)
    y = net.op("Dilation2D", net.input(x), weights, strides=(1, 1, 1, 1), rates=(1, 1, 2, 1), padding="SAME")
    assert run(net.convert(y).data, x)[0].item() == np.finfo(dtype).min
