"""`tf.random.Generator`, whose variable holds the two halves of Philox's counter and then its key."""

from __future__ import annotations

from typing import Any

import numpy as np

from tflite_exporter.operators.core.builder import Builder
from tflite_exporter.operators.core.registry import decomposition, kernel
from tflite_exporter.operators.tf.math.philox import advance
from tflite_exporter.operators.tf.math.stateless_random import check_algorithm
from tflite_exporter.operators.tf.state.resources import State
from tflite_exporter.operators.tf.state.variables import assign_variable, current_value, read_variable
from tflite_exporter.schema.ir.dtypes import INT64, Array
from tflite_exporter.schema.ir.graph import Value

# The counter moves this far for each number that is drawn.
_BLOCKS_FOR_EACH = 256


@kernel("RngReadAndSkip", effect=True)
def _read_and_skip(handle: Any, algorithm: Array, count: Array, *, state: State) -> Array:
    check_algorithm(algorithm)
    old = read_variable(handle, state=state)
    low, high, key = old.view(np.uint64).tolist()
    carry, low = divmod(low + count.item() * _BLOCKS_FOR_EACH, 2**64)
    assign_variable(handle, np.array([low, (high + carry) % 2**64, key], np.uint64).view(np.int64), state=state)
    return old


@decomposition("RngReadAndSkip")
def _advance_counter(b: Builder, handle: Value, algorithm: Value, count: Value) -> Value:
    check_algorithm(algorithm.array)
    old = current_value(b, handle)
    counter, key = b.op("SplitV", old, [2, 1], 0, num_split=2)
    moved = advance(b, counter, b.tf.Reshape(b.tf.Mul(b.cast(count, INT64), _BLOCKS_FOR_EACH), [1]))
    b.op("AssignVariableOp", handle, b.tf.ConcatV2(b.tf.Reshape(moved, [2]), key, 0))
    return old
