"""TensorFlow's random generator, Philox 4x32-10, in NumPy and as integer arithmetic in a graph.

It turns a key of two 32-bit words and a counter of four into a *block* of four random words. Low words come first.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from tflite_exporter.operators.core.builder import Builder
from tflite_exporter.schema.ir.dtypes import INT32, INT64, UINT32, Array
from tflite_exporter.schema.ir.graph import Value

_ROUNDS = 10
_MULTIPLIERS = (0xD2511F53, 0xCD9E8D57)
_KEY_STEPS = (0x9E3779B9, 0xBB67AE85)


def philox_blocks(key: Array, counter: Array, offsets: Array) -> Array:
    """uint32 [offsets, 4]: the blocks at these distances from the counter. `key` and `counter` are uint64."""
    low = counter[0] + offsets.astype(np.uint64)
    halves = np.stack([low, counter[1] + (low < counter[0])], -1)
    words, keys = halves.view(np.uint32).T, key[:1].copy().view(np.uint32)
    for _ in range(_ROUNDS):
        first, second = (words[2 * at].astype(np.uint64) * np.uint64(_MULTIPLIERS[at]) for at in (0, 1))
        mixed = [(second >> 32) ^ words[1] ^ keys[0], second, (first >> 32) ^ words[3] ^ keys[1], first]
        words, keys = np.stack(mixed).astype(np.uint32), keys + np.array(_KEY_STEPS, np.uint32)
    return np.ascontiguousarray(words.T)


def as_unsigned(b: Builder, words: Value) -> Value:
    """int32 words as int64 numbers from 0 to 2^32 - 1."""
    return b.cast(b.tf.Bitcast(words, type=UINT32), INT64)


def advance(b: Builder, counter: Value, offsets: Value) -> Value:
    """int64 [offsets, 2]: the two int64 halves of a counter, moved on by each of the int64 `offsets`."""
    tf = b.tf
    low, high = b.op("Unpack", counter, num=2)
    moved = tf.AddV2(offsets, low)
    carry = tf.LogicalAnd(tf.Less(low, 0), tf.GreaterEqual(moved, 0))
    return tf.Pack(moved, tf.AddV2(b.cast(carry, INT64), high), axis=1)


def build_blocks(b: Builder, key: Any, counters: Value) -> Value:
    """int32 [n, 4], from an int32 key [2] and int64 counters [n, 2]."""
    tf = b.tf
    schedule = (np.arange(_ROUNDS)[:, None] * _KEY_STEPS).astype(np.uint32).view(np.int32)
    multiplied, mixed_in = b.op("Unpack", tf.Bitcast(counters, type=INT32), num=2, axis=2)
    for round_key in b.op("Unpack", tf.AddV2(b.value(key), schedule), num=_ROUNDS):
        products = tf.ReverseV2(tf.Mul(as_unsigned(b, multiplied), np.array(_MULTIPLIERS, np.int64)), [1])
        low, high = b.op("Unpack", tf.Bitcast(products, type=INT32), num=2, axis=2)
        multiplied, mixed_in = tf.BitwiseXor(tf.BitwiseXor(high, mixed_in), round_key), low
    return tf.Reshape(tf.Pack(multiplied, mixed_in, axis=2), [-1, 4])
