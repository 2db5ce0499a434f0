"""The custom operator that ends an SSD detector. Every runtime has it, so it needs no --allow-custom-ops."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from tflite_exporter.schema.ir.dtypes import Array
from tflite_exporter.schema.ir.graph import Node

DETECTION = "TFLite_Detection_PostProcess"


def is_detection(node: Node) -> bool:
    """Whether this lowered node is the detection operator."""
    return node.op == "tfl.CUSTOM" and node.attrs["key"].custom_code == DETECTION


def detection_of_row(options: Mapping[str, Any]) -> Array:
    """For each row of the boxes, classes and scores, the number of its detection, or infinity if it is never written.

    A row means something only if its number is below the count. The runtime leaves stale memory in the others.
    """
    limit, per_detection = int(options["max_detections"]), int(options["max_classes_per_detection"])
    rows = np.arange(limit * per_detection)
    if options.get("use_regular_nms"):
        return rows.astype(np.float32)
    return np.where(rows % per_detection < options["num_classes"], rows // per_detection, np.inf).astype(np.float32)
