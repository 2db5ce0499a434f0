"""An image classifier whose answers are known: its scores are the softmax of the channels' means."""

import numpy as np

from support import Net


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
