"""An image classifier whose answers are known: its scores are the softmax of the channels' means."""

import numpy as np

from support import Net
from support.detectors import COLORS, color_detector
from support.frames import loop


def color_net():
    net = Net()
    image = net.input(np.zeros((1, 4, 4, 3), np.float32), name="image")
    net.op("Softmax", net.op("Mean", image, [1, 2]), name="scores")
    return net


def expected_scores(color, mean, std):
    powers = np.exp((np.array(color, float) - mean) / std)
    return powers / powers.sum()


def calibration_images(low, high):
    """Plain colors."""
    colors = np.random.default_rng(0).uniform(low, high, (20, 1, 1, 3))
    return np.broadcast_to(colors, (20, 4, 4, 3)).astype(np.float32)


def _labelled(shape=(1, 4, 4, 3), axes=(1, 2), ends=lambda net, means: [means], **options):
    net = Net()
    means = net.op("Mean", net.input(np.zeros(shape, np.float32)), axes)
    return net.convert(*ends(net, means), labels=COLORS, mean=0, verify=False, **options)


def _in_a_loop(net, x):
    return [loop(net, 50, x, lambda i, y, enter: net.op("Tanh", y))]


def _without_the_count():
    net, outputs = color_detector()
    return net.convert(*outputs[:3], labels=COLORS, mean=0, verify=False)


# Conversions with labels, by some words of the warning that each gets.
UNFIT_FOR_MEDIAPIPE = {
    "has a loop": lambda: _labelled(ends=_in_a_loop),
    "--shape": lambda: _labelled((2, 4, 4, 3)),
    "--channels-last": lambda: _labelled((1, 3, 4, 4), (2, 3)),
    "--set": lambda: _labelled(ends=lambda net, x: [net.op("Mul", x, net.input([1.0]))]),
    "int8 image": lambda: _labelled(quantize="int8", calibration=calibration_images(0, 255)[:2], io_type="int8"),
    "int64 output": lambda: _labelled(ends=lambda net, x: [x, net.op("ArgMax", x, 1)]),
    "a detector whose outputs": _without_the_count,
}
