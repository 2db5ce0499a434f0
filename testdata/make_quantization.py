"""Records what TensorFlow's quantization operators compute. Run it with TensorFlow installed."""

import itertools
import json
from pathlib import Path

import numpy as np
import tensorflow as tf

X = (np.random.default_rng(0).normal(size=(4, 3)) * 2).astype(np.float32)
LOWS, HIGHS = [-1.3, -0.4, -3.1], [2.2, 0.9, 0.7]
FLAGS = (False, True)
MODES = ("MIN_COMBINED", "MIN_FIRST", "SCALED")


def cases():
    """(operator, inputs, attributes)"""
    for bits, narrow in itertools.product((4, 8, 16), FLAGS):
        grid = {"num_bits": bits, "narrow_range": narrow}
        yield "FakeQuantWithMinMaxArgs", [X], {"min": -1.3, "max": 2.2, **grid}
        yield "FakeQuantWithMinMaxVarsPerChannel", [X, LOWS, HIGHS], grid
    for low, high in ((0.0, 0.0), (0.5, 2.0), (-2.0, -0.5)):
        yield "FakeQuantWithMinMaxVars", [X, low, high], {}
    for signed, given, narrow in itertools.product(FLAGS, repeat=3):
        grid = {"signed_input": signed, "range_given": given, "narrow_range": narrow}
        yield "QuantizeAndDequantizeV4", [X, -1.3 * signed, 2.2], grid
    yield "QuantizeAndDequantizeV3", [X, -1.3, 2.2, np.int32(16)], {}
    yield "QuantizeAndDequantizeV2", [X, -1.3, 2.2], {"range_given": True, "num_bits": 12, "round_mode": "HALF_UP"}
    yield "QuantizeAndDequantizeV3", [X, LOWS, HIGHS, np.int32(8)], {"axis": 1}
    yield "QuantizeAndDequantizeV2", [X, 0.0, 0.0], {"axis": 1, "num_bits": 5}
    for mode, dtype in itertools.product(MODES, ("quint8", "qint8", "qint16")):
        yield "QuantizeV2", [X, -1.3, 2.2], {"T": dtype, "mode": mode}
    yield "QuantizeV2", [X, LOWS, HIGHS], {"T": "qint8", "mode": "SCALED", "axis": 1, "narrow_range": True}


def run(op, inputs, attrs):
    function = getattr(tf.raw_ops, op)
    names = function.__wrapped__.__code__.co_varnames
    return function(**dict(zip(names, inputs, strict=False)), **attrs)


def record(op, inputs, attrs):
    result = run(op, inputs, attrs)
    if op == "QuantizeV2":
        result = run("Dequantize", result, {name: attr for name, attr in attrs.items() if name != "T"})
    inputs = [np.asarray(item).tolist() for item in inputs[1:]]
    return {"op": op, "inputs": inputs, "attrs": attrs, "y": result.numpy().tolist()}


if __name__ == "__main__":
    content = {"x": X.tolist(), "cases": [record(*case) for case in cases()]}
    (Path(__file__).parent / "quantization" / "operators.json").write_text(json.dumps(content) + "\n")
