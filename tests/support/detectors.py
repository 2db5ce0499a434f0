"""Small SSD detectors."""

import numpy as np

from support import Net

DETECTION = "TFLite_Detection_PostProcess"
ANCHORS = np.random.default_rng(0).uniform(0.2, 0.7, (40, 4)).astype(np.float32)
OPTIONS = {
    "max_detections": 5,
    "max_classes_per_detection": 1,
    "num_classes": 3,
    "nms_score_threshold": 0.1,
    "nms_iou_threshold": 0.4,
    "y_scale": 10.0,
    "x_scale": 8.0,
    "h_scale": 5.0,
    "w_scale": 3.0,
}
COLORS = ["red", "green", "blue"]


def color_detector(**options):
    """Finds the quarters of an 8 by 8 image from 0 to 1 that are red, green or blue. Returns the net and its outputs.

    A box is the middle of its quarter: half as high, and four fifths as wide.
    """
    net = Net()
    image = net.input(quarters(1), name="image")
    weights = np.zeros((4, 4, 3, 7), np.float32)
    weights[..., 4:] = (16 * np.eye(3) - 8) / 16
    sizes = [OPTIONS["h_scale"] * np.log(0.5), OPTIONS["w_scale"] * np.log(0.8)]
    cells = net.op("Conv2D", image, weights, strides=(1, 4, 4, 1), padding="VALID")
    rows = net.op("Reshape", net.op("BiasAdd", cells, [0, 0, *sizes, -5, -5, -5]), [1, 4, 7])
    boxes, logits = (net.op("Slice", rows, [0, 0, start], [1, 4, count]) for start, count in ((0, 4), (4, 3)))
    anchors = [[y, x, 0.5, 0.5] for y in (0.25, 0.75) for x in (0.25, 0.75)]
    net.op(DETECTION, boxes, net.op("Sigmoid", logits), anchors, name="detect", **OPTIONS | options)
    return net, [f"detect:{port}" for port in range(4)]


def quarters(count, seed=0):
    """Images with a color in each quarter."""
    random = np.random.default_rng(seed)
    colors = np.eye(3)[random.integers(0, 3, (count, 2, 2))] * random.uniform(0.8, 1, (count, 2, 2, 1))
    return colors.repeat(4, 1).repeat(4, 2).astype(np.float32)
