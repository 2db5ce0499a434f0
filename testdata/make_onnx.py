"""Write testdata/onnx/cases.zip: small models chosen to break the reader, with onnxruntime's outputs.

Needs onnx and onnxruntime. A case is NAME.onnx, and NAME.npz with `RUN/NAME` for each input and output. Most models
hold many unconnected nodes, because starting a conversion takes longer than converting a node.
"""

import io
import itertools
import zipfile
import zlib
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper, parser

MS, ML = "com.microsoft", "ai.onnx.ml"
# The named sizes in each run.
RUNS = ({"n": 1, "h": 7, "w": 6}, {"n": 2, "h": 8, "w": 9})
CASES = {}


class Graph:
    """Every result that no node reads is an output."""

    def __init__(self, name, opset):
        self.name, self.opset = name, opset
        self.random = np.random.default_rng(zlib.crc32(name.encode()))
        self.nodes, self.weights, self.inputs, self.functions, self.makers = [], [], [], [], {}

    def input(self, *shape, make=None, dtype=np.float32):
        name = f"x{len(self.inputs)}"
        self.inputs.append(helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape))
        make = make or (lambda sizes: self.random.integers(-16, 17, sizes) / 8)
        self.makers[name] = lambda run: np.asarray(make([run.get(size, size) for size in shape])).astype(dtype)
        return name

    def integers(self, low, high, *shape, dtype=np.int64):
        return self.input(*shape, make=lambda sizes: self.random.integers(low, high, sizes), dtype=dtype)

    def weight(self, *shape):
        return np.float32(self.random.integers(-16, 17, shape) / 32)

    def bytes(self, *shape, dtype=np.uint8):
        return self.random.integers(0, 256, shape).astype(dtype)

    def op(self, kind, *inputs, outputs=1, domain="", **attrs):
        """Lists are int64 and floats are float32. None leaves an input out."""
        names = []
        for item in inputs:
            if item is not None and not isinstance(item, str):
                array = np.asarray(item, np.float32 if type(item) is float else None)
                self.weights.append(numpy_helper.from_array(array, item := f"w{len(self.weights)}"))
            names.append(item or "")
        results = [f"{kind}{len(self.nodes)}_{index}" for index in range(outputs)]
        self.nodes.append(helper.make_node(kind, names, results, domain=domain, **attrs))
        return results[0] if outputs == 1 else results

    def model(self):
        read = {name for node in self.nodes for name in node.input}
        outputs = [onnx.ValueInfoProto(name=name) for node in self.nodes for name in node.output if name not in read]
        graph = helper.make_graph(self.nodes, self.name, self.inputs, outputs, self.weights)
        opsets = [helper.make_opsetid(*pair) for pair in (("", self.opset), (MS, 1), (ML, 1), ("local", 1))]
        return helper.make_model(graph, opset_imports=opsets, ir_version=10, functions=self.functions)

    def record(self):
        """The model's bytes and the arrays."""
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.log_severity_level = 4
        data = self.model().SerializeToString()
        session, arrays = onnxruntime.InferenceSession(data, options), {}
        for number, run in enumerate(RUNS):
            feeds = {name: make(run) for name, make in self.makers.items()}
            results = zip((output.name for output in session.get_outputs()), session.run(None, feeds), strict=True)
            arrays.update((f"{number}/{name}", array) for name, array in (*feeds.items(), *results))
        return data, arrays


def case(opset):
    def register(build):
        CASES[build.__name__] = (build, opset)

    return register


def floats(*numbers):
    return np.float32(numbers)


@case(19)
def convolutions(g):
    x, fixed, line = g.input("n", 4, "h", "w"), g.input(1, 4, 6, 5), g.input("n", 2, "w")
    g.op("Conv", x, g.weight(2, 4, 3, 2), auto_pad="SAME_LOWER", strides=[2, 2])
    g.op("Conv", x, g.weight(2, 2, 3, 3), g.weight(2), group=2, pads=[1, 1, 1, 1], strides=[2, 2])
    g.op("Conv", fixed, g.weight(8, 1, 2, 3), group=4, pads=[0, 2, 3, 1], dilations=[2, 1], strides=[2, 3])
    g.op("Conv", g.input(1, "n", 4, 4, make=lambda _: g.weight(1, 2, 4, 4)), g.weight(2, 1, 3, 3), group=2)
    g.op("Conv", line, g.input(3, 2, 2), g.input(3), pads=[2, 0])
    g.op("ConvTranspose", x, g.weight(4, 1, 3, 3), g.weight(4), group=4, strides=[2, 2], pads=[1, 0, 0, 1])
    g.op("ConvTranspose", x, g.weight(4, 1, 2, 3), g.weight(1), strides=[3, 2], output_padding=[2, 1])
    g.op("ConvTranspose", fixed, g.weight(4, 2, 3, 2), g.weight(4), group=2, strides=[2, 2], auto_pad="SAME_LOWER")
    g.op("ConvTranspose", line, g.weight(2, 1, 3), dilations=[2], strides=[2], pads=[1, 3])
    g.op("FusedConv", x, g.weight(4, 4, 1, 1), None, x, domain=MS, activation="Clip", activation_params=[-0.5, 0.25])


@case(19)
def pools(g):
    x, fixed = g.input("n", 2, "h", "w"), g.input(1, 1, 5, 4)
    for source, counts in itertools.product((x, fixed), (0, 1)):
        window = {"kernel_shape": [3, 2], "strides": [2, 3], "pads": [1, 0, 1, 1], "ceil_mode": 1}
        g.op("AveragePool", source, count_include_pad=counts, **window)
    g.op("MaxPool", x, **window)
    # Larger than the input, as the last pool of Hugging Face's EfficientNet is. Padding for it would take gigabytes.
    huge = {"kernel_shape": [40_000] * 2, "strides": [40_000] * 2, "ceil_mode": 1}
    for counts, pads in itertools.product((0, 1), ([0] * 4, [1, 0, 1, 2])):
        g.op("AveragePool", fixed, count_include_pad=counts, pads=pads, **huge)
    g.op("MaxPool", fixed, **huge)
    g.op("MaxPool", g.op("Relu", x), kernel_shape=[3, 3], strides=[2, 2], pads=[1, 1, 1, 1])
    g.op("MaxPool", x, kernel_shape=[2, 2], dilations=[2, 1], pads=[1, 0, 1, 1], outputs=2, storage_order=1)
    g.op("AveragePool", x, kernel_shape=[3, 3], strides=[2, 2], auto_pad="SAME_LOWER")
    g.op("LpPool", fixed, kernel_shape=[2, 2], p=3, pads=[1, 1, 0, 0])


@case(19)
def resizes(g):
    x, fixed = g.input("n", 1, "h", "w"), g.input("n", 1, 3, 5)
    asymmetric = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
    g.op("Resize", x, None, floats(1, 1, 3, 2), **asymmetric)
    g.op("Resize", x, None, floats(1, 1, 0.5, 1.3), mode="linear")
    g.op("Resize", fixed, None, floats(1, 1, 1.7, 0.7), nearest_mode="round_prefer_ceil")
    g.op("Resize", fixed, None, floats(1, 1, 1.2, 1.5), mode="linear")
    g.op(
        "Resize", x, None, None, [3, 1], axes=[2, 3], mode="linear", coordinate_transformation_mode="pytorch_half_pixel"
    )
    g.op("Resize", x, None, None, [3, 4], axes=[2, 3], mode="cubic", antialias=1)
    g.op("Resize", fixed, None, None, g.op("Shape", x), **asymmetric)
    g.op("Resize", g.input(1, 3, 2, 2), None, floats(1, 2, 2, 1), mode="linear")


@case(10)
def old_opsets(g):
    x = g.input("n", 3, 4, 5)
    g.op("Softmax", x)
    g.op("LogSoftmax", x, axis=2)
    g.op("Clip", x, min=-0.5)
    g.op("Pad", x, pads=[0, 0, 1, -1, 0, 0, -2, 2], value=1.5)
    g.op("Split", x, axis=3, split=[2, 3], outputs=2)
    g.op("Squeeze", g.op("Unsqueeze", x, axes=[4, 0]), axes=[0])
    g.op("ReduceL2", x, axes=[1, 3], keepdims=0)
    g.op("Resize", x, floats(1, 1, 0.6, 1.5))
    g.op("Resize", x, floats(1, 1, 2, 1.5), mode="linear")


@case(18)
def sizes_and_indices(g):
    x, last = g.input("n", "h", 3), 2**63 - 1
    g.op("Gather", x, g.integers(-7, 7, 2, 2), axis=1)
    g.op("Gather", x, np.int64(-1), axis=1)
    g.op("Gather", x, [-2, 0], axis=-2)
    g.op("GatherND", x, g.integers(-3, 3, "n", 2, 2), batch_dims=1)
    g.op("GatherElements", x, g.integers(-7, 7, 1, 4, 2), axis=1)
    g.op("ScatterElements", x, g.integers(-7, 7, 1, 4, 2), g.input(1, 4, 2), axis=1, reduction="mul")
    g.op("Slice", x, [-1, -100], [-last, -last], [1, 2], [-2, -1])
    g.op("Slice", x, g.integers(-3, 3, 1), g.input(1, make=lambda _: [last], dtype=np.int64), [1])
    g.op("Reshape", x, g.input(2, make=lambda _: [0, -1], dtype=np.int64))
    g.op("Reshape", x, [0, 0, 1, -1])
    g.op("Expand", x, g.op("Concat", [2, 1], g.op("Shape", x, start=1, end=-1), [1], axis=0))
    g.op("Split", x, axis=1, num_outputs=3, outputs=3)
    g.op("Pad", x, [4, 5], None, [2], mode="wrap")
    g.op("Pad", x, g.integers(-2, 3, 2), 2.0, [1])
    height = g.op("Gather", g.op("Shape", x), np.int64(1))
    g.op("Div", g.op("Sub", np.int64(2), height), np.int64(4))
    g.op("Range", np.int64(8), height, np.int64(1))
    g.op("Cast", g.op("Floor", g.op("Mul", g.op("Cast", g.op("Shape", x), to=1), floats(1, 1.5, 0.7))), to=7)
    g.op("Div", g.op("Size", x), g.op("Sub", height, np.int64(11)))
    g.op("Less", g.op("Mul", height, np.int64(2**29)), np.int64(15 * 2**28))
    g.op("Abs", g.op("Concat", g.op("Shape", x), [last], axis=0))
    big = g.integers(2**40, 2**41, 3)
    g.op("Less", g.op("Add", big, height), np.int64(3 * 2**39))
    g.op("TopK", big, [2], largest=0, outputs=2)


@case(14)
def recurrent(g):
    x, lengths = g.input("w", "n", 2), g.integers(1, 6, "n", dtype=np.int32)

    def weights(directions, gates):
        return g.weight(directions, gates * 3, 2), g.weight(directions, gates * 3, 3), g.weight(directions, gates * 6)

    both = {"hidden_size": 3, "direction": "bidirectional"}
    states = g.input(2, "n", 3), g.input(2, "n", 3)
    g.op("LSTM", x, *weights(2, 4), lengths, *states, g.weight(2, 9), outputs=3, clip=0.4, **both)
    g.op("LSTM", g.input(1, "n", 2), *weights(1, 4), outputs=3, hidden_size=3, input_forget=1)
    g.op("GRU", x, *weights(1, 3), lengths, outputs=2, hidden_size=3, direction="reverse", linear_before_reset=1)
    functions = {"activations": ["HardSigmoid", "Softsign"], "activation_alpha": [0.3], "activation_beta": [0.4]}
    g.op("GRU", x, *weights(1, 3), outputs=2, hidden_size=3, **functions)
    g.op("RNN", x, *weights(1, 1), outputs=2, hidden_size=3, activations=["Relu"])


@case(18)
def control_flow(g):
    x, flag, count = g.input("n", 3), g.integers(0, 2, dtype=bool), g.integers(2, 5)
    growing = """body (int64 i, bool go, float[?,3] rows) => (bool more, float[?,3] next, float total) {
        number = Cast <to = 1> (i)
        row = Mul (x0, number)
        next = Concat <axis = 0> (rows, row)
        size = Size (next)
        limit = Constant <value_int = 11> ()
        more = Less (size, limit)
        total = ReduceSum <keepdims = 0> (next)
    }"""
    g.op("Loop", None, np.array(True), x, body=parser.parse_graph(growing), outputs=2)
    nested = """body (int64 i, bool go, float[?,3] y) => (bool more, float[?,3] next, float[?,3] seen) {
        more = Identity (go)
        seen = Identity (y)
        next = If (x1) <
            then_branch = yes () => (float[?,3] a) { a = Add (y, x0) },
            else_branch = no () => (float[?,3] b) <float[1] k = {0.5}> { b = Mul (y, k) }
        >
    }"""
    g.op("Loop", count, None, x, body=parser.parse_graph(nested), outputs=2)
    g.op("Not", flag)
    sums = """body (float[?] total, float[?] column) => (float[?] next, float[?] seen) {
        next = Add (total, column)
        seen = Neg (next)
    }"""
    axes = {"scan_input_axes": [1], "scan_input_directions": [1], "scan_output_axes": [-1]}
    g.op("Scan", g.input("n"), x, body=parser.parse_graph(sums), num_scan_inputs=1, outputs=2, **axes)
    appending = """body (int64 i, bool go, seq(float[?,3]) items) => (bool more, seq(float[?,3]) next) {
        more = Identity (go)
        last = SequenceAt (items, i)
        twice = Add (last, last)
        next = SequenceInsert (items, twice)
    }"""
    items = g.op("Loop", np.int64(2), None, g.op("SequenceConstruct", x), body=parser.parse_graph(appending))
    g.op("ConcatFromSequence", g.op("SequenceErase", items, np.int64(-2)), axis=-1, new_axis=1)
    g.op("SequenceAt", g.op("SplitToSequence", x, np.int64(2), axis=1), np.int64(-1))
    g.op("ConcatFromSequence", g.op("SequenceInsert", g.op("SequenceEmpty"), x), axis=0)
    g.op("OptionalGetElement", g.op("Optional", x))


@case(18)
def squeezed_if_one(g):
    """As PyTorch exports `x.squeeze(-1)`. Only one of the branches fits the Gemm."""
    x = g.op("MaxPool", g.input("n", 3, "w"), kernel_shape=[5], strides=[5])
    branches = {
        "then_branch": parser.parse_graph(f"yes () => (a) <int64[1] axes = {{2}}> {{ a = Squeeze ({x}, axes) }}"),
        "else_branch": parser.parse_graph(f"no () => (b) {{ b = Identity ({x}) }}"),
    }
    squeezed = g.op("If", g.op("Equal", g.op("Shape", x, start=2), [1]), **branches)
    g.op("Gemm", g.op("Transpose", squeezed), g.weight(2, 3), transA=1, transB=1)


@case(18)
def functions(g):
    header = '<domain: "local", opset_import: ["" : 18, "local" : 1]>'
    inner = (
        "Inner <slope: float = 0.25> (x, low) => (y) { t = LeakyRelu <alpha: float = @slope> (x) y = Clip (t, low) }"
    )
    outer = "Outer <s> (x) => (t, y) { t = local.Inner <slope: float = @s> (x) y = local.Inner (t) }"
    g.functions = [parser.parse_function(header + text) for text in (inner, outer)]
    x = g.input("n", 5)
    g.op("Outer", x, domain="local", s=3.0, outputs=2)
    g.op("Inner", x, -0.125, domain="local")


@case(21)
def quantized(g):
    x, zero, signed = g.input("n", 2, 4, 4), np.uint8(120), np.int8(-3)
    stored = g.op("QuantizeLinear", x, 0.013, zero)
    g.op("DequantizeLinear", g.op("MaxPool", stored, kernel_shape=[2, 2]), 0.013, zero)
    g.op("DequantizeLinear", stored, 0.5, np.uint8(3))
    g.op("QuantizeLinear", x, floats(0.25, 0.01), np.int8([1, -5]))
    g.op("DequantizeLinear", g.bytes(2, 5, dtype=np.int8), g.weight(2, 3), axis=1, block_size=2)
    g.op("ConvInteger", stored, g.bytes(2, 2, 3, 3), zero, np.uint8(7), pads=[1, 1, 1, 1])
    g.op("MatMulInteger", g.integers(250, 256, 1, 300, dtype=np.uint8), g.bytes(300, 2) | 250)
    quantizer = (0.037, zero)
    for name in ("QLinearAdd", "QLinearMul"):
        g.op(name, stored, 0.013, zero, stored, 0.021, np.uint8(100), *quantizer, domain=MS)
    g.op("QLinearSigmoid", stored, 0.013, zero, 1 / 256, None, domain=MS)
    g.op("QLinearConcat", *quantizer, stored, 0.013, zero, stored, *quantizer, axis=1, domain=MS)
    g.op("QLinearAveragePool", stored, 0.013, zero, *quantizer, kernel_shape=[2, 1], channels_last=1, domain=MS)
    # Larger weights make onnxruntime saturate on some processors.
    rows, matrix = g.input("n", 20), g.bytes(20, 3, dtype=np.int8) // 2
    g.op("DynamicQuantizeMatMul", rows, matrix, floats(0.01, 0.02, 0.03), None, g.weight(3), domain=MS)
    operand = (g.op("QuantizeLinear", rows, 0.013, zero), 0.013, zero)
    g.op("QGemm", *operand, matrix, 0.01, signed, np.int32([500, -900, 0]), alpha=0.5, domain=MS)
    stored_weights = g.bytes(2, 2, 8, dtype=np.int8) // 2, g.bytes(2, 2, 8, dtype=np.int8) // 2, g.weight(2, 16)
    scales = floats(0.01, 0.02), np.int8([0, 0]), np.abs(g.weight(2, 8)) / 32, np.zeros((2, 8), np.int8)
    both = {"hidden_size": 2, "direction": "bidirectional", "domain": MS}
    g.op("DynamicQuantizeLSTM", g.input(3, "n", 2), *stored_weights, *[None] * 4, *scales, outputs=3, **both)
    blocks = {"K": 20, "N": 3, "block_size": 16, "bits": 4, "domain": MS}
    g.op("MatMulNBits", rows, g.bytes(3, 2, 8), g.weight(6), g.bytes(3), **blocks)
    g.op("MatMulNBits", rows, g.bytes(3, 2, 8), g.weight(6), None, None, g.weight(3), **blocks)


@case(13)
def qdq_network(g):
    def rounded(x, scale, zero):
        return g.op("DequantizeLinear", g.op("QuantizeLinear", x, scale, zero), scale, zero)

    weights = g.op("DequantizeLinear", g.bytes(2, 3, 3, 3, dtype=np.int8) | 1, floats(0.002, 0.003), axis=0)
    x = g.op("Conv", rounded(g.input(1, 3, 6, 6), 0.0171, np.uint8(131)), weights, pads=[1, 1, 1, 1])
    x = g.op("Flatten", g.op("MaxPool", rounded(x, 0.0233, np.int8(-128)), kernel_shape=[3, 3], strides=[3, 3]))
    weights = g.op("DequantizeLinear", g.bytes(8, 4, dtype=np.int8) | 1, 0.004)
    rounded(g.op("MatMul", rounded(x, 0.0233, np.int8(-128)), weights), 0.0419, np.int8(5))


@case(17)
def transformers(g):
    x, mask = g.input("n", "w", 4), g.input("n", "w", make=lambda s: np.indices(s)[1] < 4, dtype=np.int32)
    for name in ("Gelu", "FastGelu", "QuickGelu"):
        g.op(name, x, domain=MS)
    g.op("BiasGelu", x, g.weight(4), domain=MS)
    g.op("FusedMatMul", x, x, transB=1, alpha=0.5, domain=MS)
    g.op(
        "FusedGemm",
        g.input("n", 4),
        g.weight(4, 2),
        g.weight(2),
        activation="LeakyRelu",
        activation_alpha=0.2,
        domain=MS,
    )
    g.op("SkipLayerNormalization", x, g.input("n", "w", 4), g.weight(4), g.weight(4), g.weight(4), domain=MS)
    g.op("SkipSimplifiedLayerNormalization", x, x, g.weight(4), domain=MS, epsilon=1e-3)
    ids = [g.integers(0, rows, "n", "w", dtype=np.int32) for rows in (5, 2)]
    tables = g.weight(5, 4), g.weight(12, 4), g.weight(2, 4)
    _, lengths = g.op("EmbedLayerNormalization", *ids, *tables, g.weight(4), g.weight(4), mask, outputs=2, domain=MS)
    heads = {"num_heads": 2, "domain": MS}
    g.op("Attention", x, g.weight(4, 14), g.weight(14), lengths, qkv_hidden_sizes=[4, 4, 6], **heads)
    g.op(
        "Attention",
        x,
        g.weight(4, 12),
        g.weight(12),
        None,
        g.input(2, "n", 2, 3, 2),
        unidirectional=1,
        outputs=2,
        **heads,
    )
    g.op("MultiHeadAttention", g.input("n", 3, 4), x, x, g.weight(12), mask, scale=0.3, **heads)
    g.op("RotaryEmbedding", x, [2], g.weight(12, 1), g.weight(12, 1), domain=MS)


@case(17)
def detection(g):
    x = g.input(2, 2, "h", "w")
    corners = g.input("w", 4, make=lambda s: np.sort(g.random.uniform(-2, 10, (s[0], 2, 2)), 1).reshape(s))
    g.op("RoiAlign", x, corners, g.integers(0, 2, "w"), output_height=2, output_width=3, spatial_scale=0.9)
    grid = g.input(2, 3, 2, 2, make=lambda s: g.random.uniform(-2, 2, s))
    for mode, padding in (("bilinear", "reflection"), ("nearest", "zeros")):
        g.op("GridSample", x, grid, mode=mode, padding_mode=padding)
    scores = g.input("n", 2, "w", make=g.random.random)
    g.op("NonMaxSuppression", g.input("n", "w", 4, make=g.random.random), scores, [4], floats(0.2), floats(0.3))


@case(17)
def others(g):
    x, half = g.input("n", 3), g.input("n", 3, dtype=np.float16)
    g.op("Einsum", x, g.weight(3, 2), g.input(1, 2), equation="ab,bC,aC")
    g.op("Div", g.op("Mul", half, np.float16(3)), np.float16(8))
    g.op("Cast", g.op("Sqrt", g.op("Abs", g.op("Cast", x, to=11))), to=1)
    g.op(
        "LinearClassifier",
        x,
        coefficients=g.weight(9),
        intercepts=g.weight(3),
        classlabels_ints=[7, 8, 9],
        post_transform="SOFTMAX",
        outputs=2,
        domain=ML,
    )
    g.op("Normalizer", g.op("Scaler", x, offset=[0.1], scale=[2.0], domain=ML), norm="L1", domain=ML)
    g.op("SoftmaxCrossEntropyLoss", x, g.integers(0, 3, "n"), g.weight(3), ignore_index=1, reduction="sum")
    g.op("STFT", g.input(1, "w", 1), np.int64(2), g.weight(3))
    g.op("MelWeightMatrix", np.int64(4), np.int64(32), np.int64(8000), 100.0, 3800.0)


def main():
    path = Path(__file__).parent / "onnx/cases.zip"
    path.parent.mkdir(exist_ok=True)
    with zipfile.ZipFile(path, "w") as archive:
        for name, (build, opset) in CASES.items():
            graph = Graph(name, opset)
            build(graph)
            data, arrays = graph.record()
            np.savez(buffer := io.BytesIO(), **arrays)
            for member, content in ((f"{name}.onnx", data), (f"{name}.npz", buffer.getvalue())):
                archive.writestr(zipfile.ZipInfo(member), content, zipfile.ZIP_DEFLATED)


if __name__ == "__main__":
    main()
