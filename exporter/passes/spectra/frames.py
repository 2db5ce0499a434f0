"""Cuts a signal into frames without a table that has an index for each of their samples."""

from __future__ import annotations

import math

import numpy as np

from tflite_exporter.graph.rewrite import Replacement, Rules
from tflite_exporter.operators.core.builder import Builder
from tflite_exporter.passes.matching import sizes
from tflite_exporter.schema.ir.graph import Node

RULES = Rules(Builder)


@RULES.on("tf.GatherV2")
def gather_frames_in_blocks(b: Builder, node: Node) -> Replacement:
    """Gather whole blocks of samples. The block length divides both the frame length and the hop."""
    x, indices, axis = node.inputs[0], node.inputs[1].array, node.inputs[2].item() % node.inputs[0].rank
    if indices.ndim != 2 or not indices.size or node.attrs.get("batch_dims"):
        return None
    starts, length = indices[:, :1], indices.shape[1]
    block, stop, shape = math.gcd(length, *starts[:, 0].tolist()), int(starts.max()) + length, sizes(x)
    if block == 1 or starts.min() < 0 or stop > shape[axis] or not np.array_equal(indices, starts + np.arange(length)):
        return None
    before, after = shape[:axis], shape[axis + 1 :]
    used = b.tf.Slice(x, [0] * x.rank, [*before, stop, *after])
    blocks = b.tf.Reshape(used, [math.prod(before), stop // block, block * math.prod(after)])
    return b.tf.Reshape(b.tf.GatherV2(blocks, indices[:, ::block].reshape(-1) // block, 1), node.output.dims)
