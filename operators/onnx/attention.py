"""Attention, and rotary position embeddings."""

from __future__ import annotations

from functools import reduce
from typing import Any

import numpy as np

from tflite_exporter.operators.onnx.indices import as_indices
from tflite_exporter.operators.onnx.loops import repeat
from tflite_exporter.operators.onnx.quantization import dequantize
from tflite_exporter.operators.onnx.table import MICROSOFT, Flags, Ints, check_choice, choose, operator, refuse
from tflite_exporter.operators.onnx.tensor import (
    Length,
    Tensor,
    add_bias,
    arange,
    concat,
    full,
    op,
    stack,
    tensor,
    tf,
    where,
)
from tflite_exporter.schema.errors import InvalidNode, Unsupported
from tflite_exporter.schema.ir.dims import Size, at_most
from tflite_exporter.schema.ir.dtypes import BOOL, FLOAT32

_LOWEST = float(np.finfo(np.float32).min)


def _split_heads(x: Tensor, heads: Size) -> Tensor:
    """From [batch, length, heads * width] to [batch, heads, length, width]."""
    batch, length, hidden = x.shape
    return x.reshape(batch, length, heads, hidden // heads).transpose(0, 2, 1, 3)


def _join_heads(x: Tensor) -> Tensor:
    batch, heads, length, width = x.shape
    return x.transpose(0, 2, 1, 3).reshape(batch, length, heads * width)


def _per_head(x: Tensor, y: Tensor, transposed: bool = False) -> Tensor:
    """The matrix product for each head of `x`. `y` may have fewer heads (grouped-query attention), and is not tiled."""
    batch, heads, length, width = x.shape
    if heads == y.shape[1]:
        return tf.BatchMatMulV2(x, y, adj_y=transposed)
    grouped = x.reshape(batch, y.shape[1], int(heads) // int(y.shape[1]) * length, width)
    result = tf.BatchMatMulV2(grouped, y, adj_y=transposed)
    return result.reshape(batch, heads, length, result.shape[-1])


def _scores(query: Tensor, key: Tensor, scale: float | None) -> Tensor:
    factor = tf.Rsqrt(tensor(query.shape[-1], FLOAT32)) if scale is None else scale
    return _per_head(query * factor, key, transposed=True)


def _capped(scores: Tensor, softcap: float) -> Tensor:
    return tf.Tanh(scores / softcap) * softcap if softcap > 0 else scores


def _distances(queries: Size, keys: Size, offset: Length) -> Tensor:
    """How far each key lies before each query. The first query is at `offset`."""
    return arange(queries)[:, None] + offset - arange(keys)


@operator("Attention", ignores="softmax_precision")
def _attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | None,
    past_key: Tensor | None,
    past_value: Tensor | None,
    lengths: Tensor | None,
    *,
    is_causal: int = 0,
    q_num_heads: int = 0,
    kv_num_heads: int = 0,
    qk_matmul_output_mode: int = 0,
    scale: float | None = None,
    softcap: float = 0.0,
    left_window_size: int = -1,
    right_window_size: int = -1,
) -> tuple[Tensor, ...]:
    is_packed = query.rank == 3
    if is_packed:
        query, key, value = map(_split_heads, (query, key, value), (q_num_heads, kv_num_heads, kv_num_heads))
    key, value = (concat([past, x], 2) if past else x for past, x in ((past_key, key), (past_value, value)))
    queries, keys = query.shape[2], key.shape[2]
    lengths = lengths and as_indices(lengths).reshape(-1, 1, 1, 1)
    distances = _distances(queries, keys, past_key.shape[2] if past_key else lengths - queries if lengths else 0)
    allowed = [distances >= 0] if is_causal else []
    allowed += [distances <= left_window_size] if left_window_size >= 0 else []
    allowed += [distances >= -right_window_size] if right_window_size >= 0 else []
    allowed += [arange(keys) < lengths] if lengths else []
    if mask and not at_most(keys, mask.shape[-1]):
        missing = tf.Maximum(tensor(keys) - mask.shape[-1], 0).lengths()[0]
        mask = mask.pad([(0, missing)], False if mask.dtype is BOOL else -np.inf)
    allowed += [mask] if mask and mask.dtype is BOOL else []
    biases = [where(reduce(tf.LogicalAnd, allowed), tensor(0, query.dtype), -np.inf)] if allowed else []
    biases += [mask.cast(query.dtype)] if mask and mask.dtype is not BOOL else []
    bias = reduce(tf.AddV2, biases) if biases else None

    scores = _scores(query, key, scale)
    capped = _capped(scores, softcap)
    biased = add_bias(capped, bias)
    weights = tf.Softmax(biased)
    if bias and (mask or lengths or left_window_size >= 0):
        # A query that may see no key gets zeros.
        is_fully_masked = tf.Max(bias, [-1], keep_dims=True).equals(-np.inf)
        weights = weights if is_fully_masked.known.is_all(False) else where(is_fully_masked, 0, weights)
    y = _per_head(weights, value)
    stages = dict(enumerate((scores, capped, biased, weights)))
    qk_output = choose("qk_matmul_output_mode", qk_matmul_output_mode, stages)
    return _join_heads(y) if is_packed else y, key, value, qk_output


def _visible_keys(mask: Tensor, batch: Size, keys: Size) -> Tensor:
    """Which keys may be attended to, as booleans that broadcast against the scores.

    onnxruntime's mask holds the end of each sequence, or the ends followed by the starts, or a flag for each key, or a
    flag for each query and key.
    """
    if mask.rank in (2, 3):
        return (mask > 0).reshape(mask.shape[0], 1, 1 if mask.rank == 2 else mask.shape[1], mask.shape[-1])
    if mask.shape == (2 * batch,):
        ends, starts = as_indices(mask).reshape(-1, 1, 1, 1).split(2, 0)
        return (arange(keys) >= starts) & (arange(keys) < ends)
    if mask.rank != 1 or (isinstance(mask.size, int) and isinstance(batch, int) and mask.size != batch):
        raise Unsupported("no builtin does this with a mask of that shape")
    return arange(keys) < as_indices(mask).reshape(-1, 1, 1, 1)


def _attend(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | None,
    bias: Tensor | None,
    past_length: Size,
    *,
    unidirectional: int = 0,
    scale: float = 0.0,
    mask_filter_value: float = -10000.0,
) -> Tensor:
    """What onnxruntime's kinds of attention have in common."""
    batch, _, queries, _ = query.shape
    penalty = mask and where(_visible_keys(mask, batch, key.shape[2]), tensor(0, query.dtype), mask_filter_value)
    if unidirectional and queries != 1:
        penalty = where(_distances(queries, key.shape[2], past_length) >= 0, penalty or 0.0, _LOWEST)
    scores = add_bias(add_bias(_scores(query, key, scale or None), bias), penalty)
    return _join_heads(_per_head(tf.Softmax(scores), value))


@operator("Attention", MICROSOFT, forwards_to=_attend, ignores="rotary_embedding_dim")
def _self_attention(
    x: Tensor,
    weights: Tensor,
    bias: Tensor | None,
    mask: Tensor | None,
    past: Tensor | None,
    attention_bias: Tensor | None,
    *,
    num_heads: int,
    qkv_hidden_sizes: Ints = (),
    do_rotary: int = 0,
    past_present_share_buffer: int = 0,
    outputs: Flags,
    **attrs: Any,
) -> tuple[Tensor, ...]:
    refuse(do_rotary=do_rotary, past_present_share_buffer=past_present_share_buffer)
    sizes = qkv_hidden_sizes or [weights.shape[1] // 3] * 3
    parts = op("SplitV", add_bias(x @ weights, bias), tensor(sizes), 2, num_split=3)
    query, key, value = (_split_heads(part, num_heads) for part in parts)
    if past:
        key, value = concat([past[0], key], 2), concat([past[1], value], 2)
    y = _attend(query, key, value, mask, attention_bias, past.shape[3] if past else 0, **attrs)
    return (y, stack([key, value])) if any(outputs[1:]) else (y,)


@operator("QAttention", MICROSOFT, forwards_to=_attend)
def _quantized_self_attention(
    x: Tensor,
    weights: Tensor,
    bias: Tensor,
    x_scale: Tensor,
    w_scale: Tensor,
    mask: Tensor | None,
    x_zero: Tensor | None,
    w_zero: Tensor | None,
    past: Tensor | None,
    *,
    num_heads: int,
    outputs: Flags,
    **attrs: Any,
) -> tuple[Tensor, ...]:
    operands = dequantize(x, x_scale, x_zero), dequantize(weights, w_scale, w_zero, 1)
    return _self_attention(*operands, bias, mask, past, None, num_heads=num_heads, outputs=outputs, **attrs)


@operator("MultiHeadAttention", MICROSOFT, forwards_to=_attend)
def _multi_head_attention(
    query: Tensor,
    key: Tensor | None,
    value: Tensor | None,
    bias: Tensor | None,
    mask: Tensor | None,
    attention_bias: Tensor | None,
    past_key: Tensor | None,
    past_value: Tensor | None,
    *,
    num_heads: int,
    **attrs: Any,
) -> tuple[Tensor, ...]:
    if key is None or value is None:
        raise Unsupported("no builtin does this with packed keys and values")
    hidden = query.shape[2]
    query = _split_heads(add_bias(query, bias and bias[:hidden]), num_heads)
    # Keys and values that arrive split into heads (rank 4) already include their bias.
    if key.rank == 3:
        key = _split_heads(add_bias(key, bias and bias[hidden : 2 * hidden]), num_heads)
        value = _split_heads(add_bias(value, bias and bias[2 * hidden :]), num_heads)
    if past_key and past_value:
        key, value = concat([past_key, key], 2), concat([past_value, value], 2)
    return _attend(query, key, value, mask, attention_bias, past_key.shape[2] if past_key else 0, **attrs), key, value


def _rotate(x: Tensor, cos: Tensor, sin: Tensor, interleaved: int, heads: Size) -> Tensor:
    """Rotate pairs of features in each head. `cos` and `sin` are [batch, length, pairs]. Further features stay."""
    head_axis = 1 if x.rank == 4 else 2
    by_head = x if x.rank == 4 else x.reshape(*x.shape[:2], heads, x.shape[2] // heads)
    cos, sin, width = cos.unsqueeze(head_axis), sin.unsqueeze(head_axis), 2 * int(cos.shape[-1])
    first, second = (by_head[..., 0:width:2], by_head[..., 1:width:2]) if interleaved else by_head[..., :width].split(2)
    parts = [first * cos - second * sin, first * sin + second * cos]
    rotated = stack(parts, -1).reshape(*parts[0].shape[:3], width) if interleaved else concat(parts, -1)
    return concat([rotated, by_head[..., width:]], -1).reshape(*x.shape)


@operator("RotaryEmbedding")
def _rotary_embedding(
    x: Tensor,
    cos: Tensor,
    sin: Tensor,
    positions: Tensor | None,
    *,
    interleaved: int = 0,
    num_heads: int = 0,
    rotary_embedding_dim: int = 0,
) -> Tensor:
    heads = num_heads or x.shape[-1] // (2 * cos.shape[-1])
    cos, sin = (table.take(as_indices(positions)) if positions else table for table in (cos, sin))
    pairs = rotary_embedding_dim // 2 or None
    return _rotate(x, cos[..., :pairs], sin[..., :pairs], interleaved, heads)


@operator("RotaryEmbedding", MICROSOFT, forwards_to=_rotary_embedding, ignores="scale")
def _rotary_from_start(
    x: Tensor, positions: Tensor, cos: Tensor, sin: Tensor, *, is_packed_batching: int = 0, **attrs: Any
) -> Tensor:
    refuse(is_packed_batching=is_packed_batching)
    if positions.rank < 2:
        positions = (arange(x.shape[-2]) + as_indices(positions)).unsqueeze(0)
    return _rotary_embedding(x, cos, sin, positions, **attrs)


@operator("LinearAttention", ignores="chunk_size")
def _linear_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    past: Tensor | None,
    decay: Tensor | None,
    beta: Tensor | None,
    *,
    q_num_heads: int,
    kv_num_heads: int,
    v_num_heads: int = 0,
    scale: float = 0.0,
    update_rule: str = "gated_delta",
    outputs: Flags,
) -> tuple[Tensor, ...]:
    check_choice("update_rule", update_rule, "linear", "gated", "delta", "gated_delta")
    if ("gated" in update_rule, "delta" in update_rule) != (decay is not None, beta is not None):
        raise InvalidNode(f"its decay and beta do not fit the rule {update_rule!r}")
    (batch, length, _), heads = query.shape, v_num_heads or kv_num_heads
    width = int(query.shape[2]) // q_num_heads

    def by_step(x: Tensor, groups: Size, *sizes: Size) -> Tensor:
        """[length, batch, groups, *sizes]"""
        return x.transpose(1, 0, 2).reshape(length, batch, groups, *sizes)

    queries = by_step(query * (scale or width**-0.5), kv_num_heads, q_num_heads // kv_num_heads, width)
    keys, values = by_step(key, kv_num_heads, 1, width), by_step(value, heads, 1, value.shape[2] // heads)
    if heads != kv_num_heads:
        queries, keys = (x.take(arange(heads) // (heads // kv_num_heads), 2) for x in (queries, keys))
    decay_factors = decay and by_step(tf.Exp(decay), heads, decay.shape[2] // heads, 1)
    rates = beta and by_step(beta, beta.shape[2], 1, 1)

    def step(number: Tensor, states: list[Tensor]) -> tuple[list[Tensor], list[Tensor]]:
        state = states[0] * decay_factors.take(number) if decay_factors else states[0]
        k, v = keys.take(number), values.take(number)
        state = state + k.transpose(0, 1, 3, 2) * (rates.take(number) * (v - k @ state) if rates else v)
        return [state], [queries.take(number) @ state] + [state] * any(outputs[2:])

    start = past or full([batch, heads, width, values.shape[-1]], 0, query.dtype)
    (last,), (y, *states) = repeat(step, [start], length)
    y = y.reshape(length, batch, max(heads, q_num_heads) * values.shape[-1]).transpose(1, 0, 2)
    return y, last, *(x.move_axis(0, 1) for x in states)
