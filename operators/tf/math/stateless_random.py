"""Random operators that are functions of a seed. The file computes the same numbers as TensorFlow on a CPU."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from tflite_exporter.operators.core.builder import Builder
from tflite_exporter.operators.core.registry import decomposition, kernel, shape_rule
from tflite_exporter.operators.support.shapes import elements, shape_in
from tflite_exporter.operators.support.windows import ranked_shape
from tflite_exporter.operators.tf.math.philox import advance, as_unsigned, build_blocks, philox_blocks
from tflite_exporter.schema.errors import InvalidNode, Unsupported
from tflite_exporter.schema.ir.dims import Shape
from tflite_exporter.schema.ir.dtypes import BFLOAT16, FLOAT16, FLOAT32, INT32, INT64, UINT32, UINT64, Array, DType
from tflite_exporter.schema.ir.graph import Value

_PHILOX, _AUTOMATIC = 1, 3
# The key under which a seed is scrambled.
_SEED_KEY = np.array([0x3EC8F720, 0x02461E29], np.int32)
# A uniform number takes this many of a word's lowest bits.
_FRACTION_BITS = {FLOAT32: 23, FLOAT16: 10, BFLOAT16: 7}
# The Box-Muller transform clamps its input to this before taking the logarithm.
_SMALLEST = 1e-7
# TensorFlow reserves 256 blocks for each group of four truncated normal numbers, and draws until four are accepted.
# The graph tries only the first five blocks, which is too few about once in 10^19 times.
_RESERVED_BLOCKS, _TRIED_BLOCKS = 256, 5
_TRUNCATION = 2


def check_algorithm(algorithm: Array) -> None:
    if algorithm.item() not in (_PHILOX, _AUTOMATIC):
        raise Unsupported("its algorithm is not Philox")


def _fraction_bits(dtype: DType) -> int:
    if dtype not in _FRACTION_BITS:
        raise Unsupported(f"the runtime cannot compute random numbers of {dtype}")
    return _FRACTION_BITS[dtype]


class _ArrayStream(NamedTuple):
    """The generator for the kernels."""

    key: Array
    counter: Array

    def words(self, count: int) -> Array:
        return philox_blocks(self.key, self.counter, np.arange(-(-count // 4))).ravel()[:count]

    def bits(self, count: int, dtype: DType) -> Array:
        return self.words(2 * count).view(np.uint64) if dtype.itemsize == 8 else self.words(count)


class _GraphStream(NamedTuple):
    """The generator for the decompositions. `key` is int32 [2], and `counter` int64 [2]."""

    b: Builder
    key: Value
    counter: Value

    def blocks(self, offsets: Value) -> Value:
        return build_blocks(self.b, self.key, advance(self.b, self.counter, offsets))

    def block_numbers(self, count: Value, per_block: int) -> Value:
        """int64: one for each block that `count` results need."""
        tf = self.b.tf
        return self.b.cast(tf.Range(0, tf.FloorDiv(tf.AddV2(count, per_block - 1), per_block), 1), INT64)

    def words(self, count: Value, each: int = 1) -> Value:
        """Whole blocks with `each` words for each of `count` results, or a few more."""
        return self.blocks(self.block_numbers(count, 4 // each))


def _uniform_array(words: Array, dtype: DType = FLOAT32) -> Array:
    steps = 1 << _fraction_bits(dtype)
    return np.asarray(words % steps / steps, np.float32)


def _uniform(b: Builder, words: Value, dtype: DType = FLOAT32) -> Value:
    steps = 1 << _fraction_bits(dtype)
    return b.tf.Mul(b.cast(b.tf.FloorMod(words, steps), FLOAT32), 1 / steps)


def _normal_array(words: Array, dtype: DType) -> Array:
    _fraction_bits(dtype)
    first, second = _uniform_array(words).reshape(-1, 2).T
    radius, angle = np.sqrt(-2 * np.log(np.maximum(first, _SMALLEST))), 2 * np.pi * second
    return np.stack([radius * np.sin(angle), radius * np.cos(angle)], -1).ravel()


def _normal(b: Builder, words: Value, dtype: DType) -> Value:
    _fraction_bits(dtype)
    tf = b.tf
    first, second = b.op("Split", 1, tf.Reshape(_uniform(b, words), [-1, 2]), num_split=2)
    radius, angle = tf.Sqrt(tf.Mul(tf.Log(tf.Maximum(first, _SMALLEST)), -2)), tf.Mul(second, 2 * math.pi)
    return tf.Mul(tf.ConcatV2(tf.Sin(angle), tf.Cos(angle), 1), radius)


def _truncated_array(stream: _ArrayStream, count: int, dtype: DType) -> Array:
    offsets = np.arange(-(-count // 4))[:, None] * _RESERVED_BLOCKS + np.arange(2 * _TRIED_BLOCKS)
    tried = _normal_array(philox_blocks(*stream, offsets.ravel()), dtype).reshape(-1, 8 * _TRIED_BLOCKS)
    return np.take_along_axis(tried, np.argsort(np.abs(tried) >= _TRUNCATION, 1, kind="stable")[:, :4], 1)


def _truncated(stream: _GraphStream, count: Value, dtype: DType) -> Value:
    b, tf = stream.b, stream.b.tf
    starts = tf.Reshape(tf.Mul(stream.block_numbers(count, 4), _RESERVED_BLOCKS), [-1, 1])
    offsets = tf.Reshape(tf.AddV2(starts, np.arange(_TRIED_BLOCKS, dtype=np.int64)), [-1])
    tried = tf.Reshape(_normal(b, stream.blocks(offsets), dtype), [-1, 1, 4 * _TRIED_BLOCKS])
    accepted = b.cast(tf.Less(tf.Abs(tried), _TRUNCATION), INT32)
    places = tf.Mul(tf.Cumsum(accepted, 2), accepted)
    return tf.Sum(tf.Mul(b.cast(tf.Equal(places, [[1], [2], [3], [4]]), FLOAT32), tried), [2])


def _full_integers(stream: _GraphStream, count: Value, dtype: DType) -> Value:
    each = dtype.itemsize // 4
    return stream.b.tf.Bitcast(stream.b.tf.Reshape(stream.words(count, each), [-1, 2][:each]), type=dtype)


def _integers_array(stream: _ArrayStream, count: int, dtype: DType, low: Array, high: Array) -> Array:
    if low >= high:
        raise InvalidNode(f"its minval {low} must be below its maxval {high}")
    bits = stream.bits(count, dtype)
    return np.asarray((bits % bits.dtype.type(int(high) - int(low))).view(low.dtype) + low)


def _integers(stream: _GraphStream, count: Value, dtype: DType, low: Value, high: Value) -> Value:
    """Uniform integers from `low` up to `high`. The unsigned remainder is computed with signed arithmetic."""
    b, tf = stream.b, stream.b.tf
    span = tf.Sub(b.cast(high, INT64), b.cast(low, INT64))
    if dtype is INT32:
        return tf.AddV2(tf.FloorMod(as_unsigned(b, stream.words(count)), span), b.cast(low, INT64))
    words = tf.Reshape(stream.words(count, 2), [-1, 2])
    bottom, top = b.op("Unpack", words, num=2, axis=1)
    half = tf.AddV2(
        tf.Mul(as_unsigned(b, top), 2**31), b.cast(tf.RightShift(tf.Bitcast(bottom, type=UINT32), 1), INT64)
    )
    rest = tf.FloorMod(half, span)
    excess = tf.Sub(tf.AddV2(rest, b.cast(tf.FloorMod(bottom, 2), INT64)), tf.Sub(span, rest))
    remainder = tf.SelectV2(tf.Less(excess, 0), tf.AddV2(excess, span), excess)
    # A span of 2^63 or more looks negative, and fits at most once into a number.
    whole = tf.Bitcast(words, type=INT64)
    fits = tf.LogicalAnd(tf.Less(whole, 0), tf.GreaterEqual(whole, span))
    return tf.AddV2(tf.SelectV2(tf.Less(span, 0), tf.SelectV2(fits, tf.Sub(whole, span), whole), remainder), low)


def _stream_of_seed_array(seed: Array) -> _ArrayStream:
    if seed.shape != (2,):
        raise InvalidNode(f"its seed must have the shape [2], not {list(seed.shape)}")
    key, high = philox_blocks(_SEED_KEY.view(np.uint64), seed.astype(np.uint64), np.zeros(1))[0].view(np.uint64)
    return _ArrayStream(np.array([key]), np.array([0, high], np.uint64))


def _stream_of_seed(b: Builder, seed: Value) -> _GraphStream:
    tf = b.tf
    block = build_blocks(b, _SEED_KEY, tf.Reshape(b.cast(seed, INT64), [1, 2]))
    halves = tf.Reshape(block, [2, 2])
    counter = tf.Mul(tf.Bitcast(halves, type=INT64), np.array([0, 1], np.int64))
    return _GraphStream(b, tf.GatherV2(halves, 0, 0), counter)


def _stream_of_key(b: Builder, key: Value, counter: Value, algorithm: Value) -> _GraphStream:
    check_algorithm(algorithm.array)
    words = b.tf.Reshape(b.tf.Bitcast(key, type=INT32), [2])
    return _GraphStream(b, words, b.tf.Slice(b.tf.Bitcast(counter, type=INT64), [0], [2]))


@kernel("StatelessRandomGetAlg")
def _algorithm() -> int:
    return _PHILOX


decomposition("StatelessRandomGetAlg")(lambda b: b.constant(_PHILOX))


def _key_and_counter(name: str, outputs: int) -> None:
    shape_rule(name)(lambda seed: [(1,), (2,), ()][:outputs])
    kernel(name)(lambda seed: [*_stream_of_seed_array(seed), _PHILOX][:outputs])

    @decomposition(name)
    def scramble(b: Builder, seed: Value) -> list[Value]:
        _, key, counter = _stream_of_seed(b, seed)
        unsigned = [b.tf.Bitcast(value, type=UINT64) for value in (b.tf.Reshape(key, [1, 2]), counter)]
        return [*unsigned, b.constant(_PHILOX)][:outputs]


_key_and_counter("StatelessRandomGetKeyCounter", 2)
_key_and_counter("StatelessRandomGetKeyCounterAlg", 3)


def _distribution(name: str, of_arrays: Callable[..., Array], of_values: Callable[..., Value], default: DType) -> None:
    """Both functions take a stream, a count, a type and any bounds, and return at least that many numbers.

    The first version of an operator takes a seed, and the second a key, a counter and an algorithm.
    """
    shape_rule(name, f"{name}V2")(shape_in(0))

    def compute(stream: _ArrayStream, shape: Array, dtype: DType, *bounds: Array) -> Array:
        count = math.prod(shape.tolist())
        return of_arrays(stream, count, dtype, *bounds).ravel()[:count].reshape(shape)

    def build(stream: _GraphStream, shape: Value, dtype: DType, *bounds: Value) -> Value:
        b, shape = stream.b, stream.b.cast(shape, INT32)
        count = b.tf.Prod(shape, [0])
        numbers = b.tf.Reshape(of_values(stream, count, dtype, *bounds), [-1])
        return b.cast(b.tf.Reshape(b.tf.Slice(numbers, [0], [count]), shape), dtype)

    @kernel(name)
    def compute_from_seed(shape: Array, seed: Array, *bounds: Array, dtype: DType = default) -> Array:
        return compute(_stream_of_seed_array(seed), shape, dtype, *bounds)

    @kernel(f"{name}V2")
    def compute_from_key(
        shape: Array, key: Array, counter: Array, algorithm: Array, *bounds: Array, dtype: DType = default
    ) -> Array:
        check_algorithm(algorithm)
        return compute(_ArrayStream(key, counter), shape, dtype, *bounds)

    @decomposition(name)
    def build_from_seed(b: Builder, shape: Value, seed: Value, *bounds: Value, dtype: DType = default) -> Value:
        return build(_stream_of_seed(b, seed), shape, dtype, *bounds)

    @decomposition(f"{name}V2")
    def build_from_key(b: Builder, shape: Value, *operands: Value, dtype: DType = default) -> Value:
        return build(_stream_of_key(b, *operands[:3]), shape, dtype, *operands[3:])


_distribution(
    "StatelessRandomUniform",
    lambda stream, count, dtype: _uniform_array(stream.words(count), dtype),
    lambda stream, count, dtype: _uniform(stream.b, stream.words(count), dtype),
    FLOAT32,
)
_distribution(
    "StatelessRandomNormal",
    lambda stream, count, dtype: _normal_array(stream.words(count + count % 2), dtype),
    lambda stream, count, dtype: _normal(stream.b, stream.words(count), dtype),
    FLOAT32,
)
_distribution("StatelessTruncatedNormal", _truncated_array, _truncated, FLOAT32)
_distribution("StatelessRandomUniformInt", _integers_array, _integers, INT32)
_distribution("StatelessRandomUniformFullInt", _ArrayStream.bits, _full_integers, UINT64)


@shape_rule("StatelessMultinomial")
def _samples_shape(logits: Value, count: Value, seed: Value) -> Shape:
    return (ranked_shape(logits, 2)[0], *elements(count))


@kernel("StatelessMultinomial")
def _draw_classes(logits: Array, count: Array, seed: Array) -> Array:
    high, low = _stream_of_seed_array(seed).words(2 * len(logits) * count.item()).reshape(-1, 2).T
    fractions = ((high % 2**20 + low / 2**32) / 2**20).reshape(len(logits), count.item(), 1)
    logits = np.where(np.isfinite(logits), logits, -np.inf).astype(np.float64)
    sums = np.exp(logits - logits.max(1, keepdims=True)).cumsum(1)[:, None]
    return np.asarray((sums <= fractions * sums[..., -1:]).sum(2))


@decomposition("StatelessMultinomial")
def _search_sums(b: Builder, logits: Value, count: Value, seed: Value, **attrs: Any) -> Value:
    tf, batch = b.tf, ranked_shape(logits, 2)[0]
    total = tf.Mul(count, batch)
    words = tf.Slice(tf.Reshape(_stream_of_seed(b, seed).words(total, 2), [-1, 2]), [0, 0], [total, 2])
    # The first 24 bits of a float64 number, which float32 holds, so that the fraction stays below 1.
    high, low = b.op("Unpack", words, num=2, axis=1)
    steps = tf.AddV2(tf.Mul(tf.FloorMod(high, 2**20), 16), tf.FloorMod(tf.RightShift(low, 28), 16))
    fractions = tf.Reshape(tf.Mul(b.cast(steps, FLOAT32), 2**-24), [batch, count, 1])
    sums = tf.ExpandDims(tf.Cumsum(tf.Softmax(b.cast(logits, FLOAT32)), 1), 1)
    passed = tf.LessEqual(sums, tf.Mul(fractions, tf.Max(sums, [2], keep_dims=True)))
    return b.cast(tf.Sum(b.cast(passed, INT32), [2]), attrs.get("output_dtype", INT64))
