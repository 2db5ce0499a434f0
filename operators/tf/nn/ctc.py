"""Greedy decoding for connectionist temporal classification."""

from __future__ import annotations

import itertools

import numpy as np

from tflite_exporter.operators.core.builder import Builder
from tflite_exporter.operators.core.registry import decomposition, kernel
from tflite_exporter.operators.support.windows import ranked_shape, with_rank
from tflite_exporter.schema.errors import InvalidNode
from tflite_exporter.schema.ir.dtypes import INT32, INT64, Array
from tflite_exporter.schema.ir.graph import Value


@kernel("CTCGreedyDecoder")
def _decode(logits: Array, lengths: Array, *, merge_repeated: bool = False, blank_index: int = -1) -> list[Array]:
    steps, batch, classes = logits.shape
    if lengths.shape != (batch,) or (lengths > steps).any() or not -classes <= blank_index < classes:
        raise InvalidNode("its sequence lengths or its blank_index do not fit its logits")
    indices, labels, costs = [], [], []
    for row, length in enumerate(lengths.clip(0)):
        path = logits[:length, row].argmax(-1).tolist()
        path = [label for label, _ in itertools.groupby(path)] if merge_repeated else path
        decoded = [label for label in path if label != blank_index % classes]
        indices += [(row, column) for column in range(len(decoded))]
        labels += decoded
        costs.append(-logits[:length, row].max(-1).sum())
    longest = max((column + 1 for _, column in indices), default=0)
    return [np.reshape(indices, (-1, 2)), np.array(labels), np.array([batch, longest]), np.reshape(costs, (-1, 1))]


@decomposition("CTCGreedyDecoder")
def _select_labels(
    b: Builder, logits: Value, lengths: Value, *, merge_repeated: bool = False, blank_index: int = -1
) -> list[Value]:
    tf, logits = b.tf, with_rank(b, logits, 3)
    steps, batch, classes = ranked_shape(logits, 3)
    logits = tf.Transpose(logits, [1, 0, 2])
    best = tf.ArgMax(logits, 2, output_type=INT32)
    used = tf.Less(tf.Range(0, steps, 1), tf.Reshape(lengths, [-1, 1]))
    kept = tf.LogicalAnd(used, tf.NotEqual(best, blank_index + classes if blank_index < 0 else blank_index))
    if merge_repeated:
        previous = tf.Slice(tf.PadV2(best, [[0, 0], [1, 0]], -1), [0, 0], [batch, steps])
        kept = tf.LogicalAnd(kept, tf.NotEqual(best, previous))
    counts = tf.Cumsum(b.cast(kept, INT32), 1)
    rows = tf.BroadcastTo(tf.Reshape(tf.Range(0, batch, 1), [-1, 1]), [batch, steps])
    chosen = tf.Reshape(tf.Where(tf.Reshape(kept, [-1])), [-1])

    def of_chosen(table: Value, *row_shape: int) -> Value:
        return tf.GatherV2(tf.Reshape(b.cast(table, INT64), [-1, *row_shape]), chosen, 0)

    indices = of_chosen(tf.Pack(rows, tf.Sub(counts, 1), axis=2), 2)
    shape = b.cast(b.value([batch, tf.Max(counts, [0, 1])]), INT64)
    cost = tf.Neg(tf.Sum(tf.SelectV2(used, tf.Max(logits, [2]), 0), [1], keep_dims=True))
    return [indices, of_chosen(best), shape, cost]
