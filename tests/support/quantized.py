"""Small models to quantize, and an independent look at the files."""

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from support import TESTDATA, Net, noise, run
from tflite_exporter.quantize.mixed.search import Search
from tflite_exporter.schema.tensorflow.protos.graph_pb2 import GraphDef

OPERATORS = {code: name for name, code in vars(schema.BuiltinOperator).items() if name.isupper()}
TYPES = {code: name.lower() for name, code in vars(schema.TensorType).items() if name.isupper()}
WINDOW = {"strides": (1, 1, 1, 1), "padding": "SAME"}


def pictures(count, seed=1):
    """Neighbouring pixels are alike, as in real ones."""
    return (noise(count, 8, 8, 3, seed=seed).cumsum(1).cumsum(2) / 8 + 1).astype(np.float32)


def classifier():
    """Returns the net and its output. The first layer's channels differ much in strength."""
    net = Net()
    strengths = np.geomspace(0.05, 1, 16, dtype=np.float32)
    x = net.input(pictures(1), shape=(None, 8, 8, 3), name="image")
    x = net.op("Conv2D", x, noise(3, 3, 3, 16) * strengths / 5, name="first", **WINDOW)
    x = net.op("Relu", net.op("BiasAdd", x, noise(16) * strengths))
    x = net.op("DepthwiseConv2dNative", x, noise(3, 3, 16, 1) / strengths[:, None] / 3, name="second", **WINDOW)
    x = net.op("MaxPool", net.op("Relu", x), ksize=(1, 2, 2, 1), strides=(1, 2, 2, 1), padding="VALID")
    x = net.op("MatMul", net.op("Reshape", x, [-1, 256]), noise(256, 10) / 24, name="dense")
    return net, net.op("Softmax", net.op("BiasAdd", x, noise(10), name="logits"), name="scores")


def recorded_control_flow(name):
    """A graph, the arguments that convert it, and its runs as (inputs, TensorFlow's outputs)."""
    with np.load(TESTDATA / "control_flow" / "recorded.npz") as file:
        graph_def = GraphDef.FromString(file[f"{name}.graph"].tobytes())
        runs = [
            [
                {key.rpartition(".")[2]: file[key] for key in file if key.startswith(f"{name}.{run}.{end}")}
                for end in "xy"
            ]
            for run in range(9)
        ]
    return graph_def, {"inputs": list(runs[0][0]), "outputs": list(runs[0][1])}, [run for run in runs if run[0]]


def mix_at_random(monkeypatch, seed):
    """Makes `--mixed` give each block any precision that the device has, whatever it measures."""

    def any_mix(search, _):
        return search._with(np.random.default_rng(seed).integers(len(search._ladder), size=len(search._blocks)))

    monkeypatch.setattr(Search, "reaching", any_mix)


def snr(exact, got):
    return 10 * np.log10(np.square(exact, dtype=float).sum() / max(np.square(got - exact, dtype=float).sum(), 1e-30))


def measured_snr(float_data, data, *inputs):
    """The lower of the figures with and without XNNPACK."""
    (exact, *_) = run(float_data, *inputs)
    return min(snr(exact, run(data, *inputs, xnnpack=on)[0]) for on in (True, False))


class Tensor:
    def __init__(self, model, tensor):
        self.type = TYPES[tensor.type]
        self.shape = () if tensor.shape is None else tuple(tensor.shape)
        quantization = tensor.quantization or schema.QuantizationParametersT()
        self.scales = [] if quantization.scale is None else quantization.scale.tolist()
        self.zero_points = [] if quantization.zeroPoint is None else quantization.zeroPoint.tolist()
        self.axis = quantization.quantizedDimension
        self.grid = (self.scales, self.zero_points)
        data = model.buffers[tensor.buffer].data
        self.buffer = tensor.buffer
        self.block_size = quantization.details.blockSize if quantization.details else None
        self.array = None if data is None or self.type == "int4" else data.view(self.type).reshape(tensor.shape)


def operators(data, name=None):
    """(name, input tensors, output tensors) of the operators in all subgraphs."""
    model = schema.ModelT.InitFromPackedBuf(data)
    found = [
        (
            OPERATORS[model.operatorCodes[op.opcodeIndex].builtinCode],
            *([Tensor(model, graph.tensors[i]) for i in ends if i >= 0] for ends in (op.inputs, op.outputs)),
        )
        for graph in model.subgraphs
        for op in graph.operators or ()
    ]
    return [entry for entry in found if name in (None, entry[0])]
