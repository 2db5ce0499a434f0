import numpy as np

from support import Net, noise
from support.frames import loop
from support.quantized import measured_snr

REASON = "it decides when a loop ends"


def kept(result):
    return {entry.operator for entry in result.report.quantization.float_operators if entry.reason == REASON}


def test_a_value_that_shrinks_to_its_limit_stays_float():
    """On int8 it would stop at one step of its scale, which is above the limit."""
    net = Net()
    first = net.op("Enter", net.op("Mul", net.input(noise(1, 8)), 500.0), frame_name="halving")
    x, merge = net.op("Merge", first, first), net.graph_def.node[-1]
    going = net.op("LoopCond", net.op("Greater", net.op("Max", net.op("Abs", x), [0, 1]), 1.0))
    switch = net.op("Switch", x, going)
    merge.input[1] = net.op("NextIteration", net.op("Mul", f"{switch}:1", 0.5))
    y = net.op("Exit", switch)
    result = net.convert(y, quantize="int8", calibration=noise(20, 8))
    assert kept(result) == {"ABS", "REDUCE_MAX", "MUL"}
    assert measured_snr(net.convert(y).data, result.data, np.linspace(-1.5, 1.5, 8, dtype=np.float32)[None]) > 30


def test_a_loop_that_counts_is_quantized():
    net = Net()
    y = loop(net, 40, net.input(noise(1, 8)), lambda i, x, enter: net.op("Tanh", net.op("Mul", x, enter(1.5))))
    assert not net.convert(y, quantize="int8", calibration=noise(20, 8)).report.quantization.float_operators
