"""Batch normalization at inference, where TensorFlow leaves the other outputs undefined or has dropped the operator."""

import numpy as np
import pytest

from support import Net, noise

SCALE, OFFSET, MEAN, VARIANCE = np.array([[2, -3], [1, 0], [1, -1], [3.75, 0]], np.float32)
PIXELS = np.array([[3, 0], [-1, -2]], np.float32)


@pytest.mark.parametrize("op", ["FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3"])
def test_inference(op):
    net = Net()
    x = net.input(PIXELS.reshape(1, 1, 2, 2))
    y = net.op(op, x, SCALE, OFFSET, MEAN, VARIANCE, epsilon=0.25, is_training=False)
    assert net.check(y, expected=[[[[3, -6], [-1, 6]]]]) == {"MUL": 1, "ADD": 1}


def test_half_precision_volume_with_channels_first():
    net = Net()
    x = net.input(PIXELS.T.reshape(1, 2, 1, 2, 1).astype(np.float16))
    y = net.op(
        "FusedBatchNormV3", x, SCALE, OFFSET, MEAN, VARIANCE, epsilon=0.25, is_training=False, data_format="NCDHW"
    )
    net.check(y, expected=np.reshape([3, -1, -6, 6], (1, 2, 1, 2, 1)))


@pytest.mark.parametrize(("scaled", "expected"), [(True, [[3, -6], [-1, 6]]), (False, [[2, 2], [0, -2]])])
def test_global_normalization(scaled, expected):
    net = Net()
    inputs = net.input(PIXELS.reshape(1, 1, 2, 2)), MEAN, VARIANCE, OFFSET, SCALE
    y = net.op("BatchNormWithGlobalNormalization", *inputs, variance_epsilon=0.25, scale_after_normalization=scaled)
    net.check(y, expected=[[expected]])


def test_training_needs_no_running_statistics():
    net, x = Net(), noise(3, 2, 2, 2)
    y = net.op("FusedBatchNormV3", net.input(x, shape=(None, None, None, 2)), SCALE, OFFSET, noise(0), noise(0))
    net.check(y, expected=(x - x.mean((0, 1, 2))) / np.sqrt(x.var((0, 1, 2)) + 1e-4) * SCALE + OFFSET)
