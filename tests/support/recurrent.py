"""Recurrent layers as Keras 2 and ONNX files, and what they give on successive calls."""

from functools import partial

import numpy as np
from ai_edge_litert.interpreter import Interpreter

import tflite_exporter
from support import noise, onnx_files
from support.keras_files import hdf5_model, layer, read
from support.quantized import snr
from tflite_exporter.graph.evaluate import Evaluator

FUSED = "UNIDIRECTIONAL_SEQUENCE_LSTM"
_GATES = {"LSTM": 4, "GRU": 3}
_DEFAULTS = {"activation": "tanh", "recurrent_activation": "sigmoid", "return_sequences": False}


def keras_rnn(kind="LSTM", shape=(1, 5, 3), units=(4,), masked=False, **options):
    """A stack of layers with these numbers of units. All but the last return their sequences."""
    layers, weights = [layer("InputLayer", "x", batch_input_shape=shape)], {}
    layers += [layer("Masking", "mask", mask_value=0.0)] if masked else []
    for at, (depth, size) in enumerate(zip((shape[2], *units), units, strict=False)):
        inner = {"return_sequences": True} if at < len(units) - 1 else {}
        gru = {"reset_after": False} if kind == "GRU" else {}
        layers.append(layer(kind, f"rnn{at}", units=size, **_DEFAULTS | gru | options | inner))
        width = _GATES[kind] * size
        weights[f"rnn{at}"] = {
            "kernel": noise(depth, width, seed=at) / np.float32(depth**0.5),
            "recurrent_kernel": noise(size, width, seed=at + 9) / np.float32(size**0.5),
            **({"bias": noise(width, seed=at) / 2} if options.get("use_bias", True) else {}),
        }
    return hdf5_model(layers, weights)


def onnx_lstm(batch=1, outputs="y", direction="forward", start=None, peepholes=False, **attrs):
    """`start` is "constant" or "input". The outputs are among y, h and c."""
    count = 1 + (direction == "bidirectional")
    weights = {"w": noise(count, 16, 3) / 2, "r": noise(count, 16, 4) / 2, "b": noise(count, 32) / 2}
    states = {"h0": 1.5 * np.tanh(noise(count, batch, 4)), "c0": noise(count, batch, 4, seed=1)}
    weights |= (states if start == "constant" else {}) | ({"p": noise(count, 12)} if peepholes else {})
    inputs = {"x": (5, batch, 3)} | (dict.fromkeys(states, (count, batch, 4)) if start == "input" else {})
    node = onnx_files.node("LSTM", "", "y h c", hidden_size=4, **attrs)
    node.input.extend(name if name in weights | inputs else "" for name in ("x", "w", "r", "b", "n", "h0", "c0", "p"))
    node.attribute.add(name="direction", type=3, s=direction.encode())
    initializers = [onnx_files.weight(*item) for item in weights.items()]
    return onnx_files.model([node], inputs, outputs, initializers).SerializeToString()


# How to make each, and the number of fused kernels that it becomes.
FUSING = {
    "last step": (keras_rnn, 1),
    "stacked batch": (partial(keras_rnn, shape=(3, 5, 3), units=(24, 4), return_sequences=True), 2),
    "backwards": (partial(keras_rnn, go_backwards=True, return_sequences=True, use_bias=False), 1),
    "time major": (partial(keras_rnn, shape=(5, 2, 3), time_major=True), 1),
    "stateful": (partial(keras_rnn, shape=(2, 5, 3), units=(4, 4), stateful=True), 2),
    "streaming": (partial(keras_rnn, shape=(1, 1, 3), stateful=True), 1),
    "both ways": (partial(onnx_lstm, 2, "y h", "bidirectional", "constant"), 2),
    "given state": (partial(onnx_lstm, 1, "h", "reverse", "input"), 1),
}
LOOPING = {
    "relu": partial(keras_rnn, activation="relu"),
    "hard gates": partial(keras_rnn, recurrent_activation="hard_sigmoid"),
    "mask": partial(keras_rnn, shape=(2, 5, 3), masked=True, go_backwards=True, return_sequences=True),
    "gru": partial(keras_rnn, "GRU"),
    "stateful gru": partial(keras_rnn, "GRU", stateful=True),
    "cell state": partial(onnx_lstm, outputs="y c"),
    "peepholes": partial(onnx_lstm, peepholes=True),
    "clip": partial(onnx_lstm, clip=0.5),
    "coupled gates": partial(onnx_lstm, input_forget=1),
}


def calls_of(source, shapes=None):
    """The inputs and the outputs of three successive calls, from the graph as read. One step is all zeros."""
    model = read(source)
    evaluator, graph = Evaluator(model.initializer), model.signatures[0].graph
    calls = []
    for seed in range(3):
        inputs = [noise(*shape, seed=seed) for shape in ([shapes[seed]] if shapes else [x.dims for x in graph.inputs])]
        inputs[0][0, 1:2] = 0
        calls.append((inputs, evaluator.run(graph, inputs)))
    return calls


def converted(source, **options):
    """The conversion and `calls_of` the source, on which it is calibrated."""
    calls = calls_of(source)
    if options.get("quantize") in ("int8", "int16x8"):
        options["calibration"] = lambda: [inputs for inputs, _ in calls]
    return tflite_exporter.convert(source, **options), calls


def in_one_interpreter(result):
    """A function from inputs to outputs."""
    runner = Interpreter(model_content=result.data).get_signature_runner()

    def call(inputs):
        outputs = runner(**{info.name: x for info, x in zip(result.report.inputs, inputs, strict=True)})
        return [outputs[info.name] for info in result.report.outputs]

    return call


def least_snr(call, calls):
    """Over all outputs of all calls."""
    pairs = [pair for inputs, expected in calls for pair in zip(call(inputs), expected, strict=True)]
    assert all(got.shape == exact.shape for got, exact in pairs)
    return min(snr(exact, got) for got, exact in pairs)
