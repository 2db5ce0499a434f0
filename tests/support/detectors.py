"""The anchors and options of a small SSD detector."""

import numpy as np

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
