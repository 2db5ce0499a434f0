"""Attention with one head, several heads, or groups of heads."""

from __future__ import annotations

import math
import string
from collections.abc import Sequence
from functools import reduce
from typing import Any

from tflite_exporter.readers.keras.call import LayerCall
from tflite_exporter.readers.keras.expressions import as_mask, axes_of, choice, expand_to_rank, repeat
from tflite_exporter.readers.keras.kinds import Options, layer, with_bias
from tflite_exporter.readers.keras.layers.activations import masked_softmax
from tflite_exporter.readers.keras.values import Tensor, leaves, listed, tensors_in
from tflite_exporter.schema.errors import InvalidNode, Unsupported
from tflite_exporter.schema.ir import dtypes
from tflite_exporter.schema.ir.dims import Size
from tflite_exporter.schema.ir.graph import Value

_IGNORED = ("query_shape", "key_shape", "value_shape", "use_bias", "flash_attention")
_GROUPED_QUERY_OPTIONS = {"head_dim": "key_dim", "num_query_heads": "num_heads"}


def _attention_mask(
    call: LayerCall, masks: Sequence[Value], queries: Size, keys: Size, causal: bool, window: int | None = None
) -> Value | None:
    """Which keys each query may attend to, or None if it may attend to all."""
    tf = call.tf
    limits = list(masks)
    if causal or window is not None:
        rows, columns = tf.ExpandDims(tf.Range(0, queries, 1), -1), tf.Range(0, keys, 1)
        limits += [tf.GreaterEqual(rows, columns)] if causal else []
        limits += [] if window is None else [tf.Less(tf.Abs(tf.Sub(rows, columns)), window)]
    return reduce(tf.LogicalAnd, limits) if limits else None


def _single_head_weights(options: Options) -> list[str]:
    present = {"scale": options.get("use_scale"), "concat_score_weight": options.get("score_mode") == "concat"}
    return [name for name, is_present in present.items() if is_present]


def _scores(call: LayerCall, query: Value, key: Value, score_mode: str) -> Value:
    tf = call.tf
    is_additive = call.layer.class_name == "AdditiveAttention"

    def scaled(x: Value) -> Value:
        shape = [query.dims[-1]] if is_additive else []
        return tf.Mul(x, call.weight("scale", shape)) if "scale" in call.layer.weights else x

    if not is_additive and choice("score_mode", score_mode, {"dot": True, "concat": False}):
        return scaled(tf.BatchMatMulV2(query, key, adj_y=True))
    pairs = tf.AddV2(tf.ExpandDims(query, -2), tf.ExpandDims(key, -3))
    if is_additive:
        return tf.Sum(scaled(tf.Tanh(pairs)), [-1])
    return tf.Mul(tf.Sum(tf.Tanh(scaled(pairs)), [-1]), call.weight("concat_score_weight", []))


@layer("Attention", "AdditiveAttention", weights=_single_head_weights, casts="floats", ignores=["use_scale"])
def _single_head(
    call: LayerCall,
    inputs: Any,
    return_attention_scores: bool = False,
    use_causal_mask: bool = False,
    *,
    score_mode: str = "dot",
    causal: bool = False,
) -> list[Tensor]:
    tf = call.tf
    inputs = tensors_in(inputs)
    if len(inputs) not in (2, 3):
        raise InvalidNode("it takes a list of a query, a value and perhaps a key")
    for x in inputs:
        if x.dtype.itemsize < 4:
            raise Unsupported(
                f"Keras computes its scores in {x.dtype}, which overflows; cast its inputs to float32 first"
            )
    query, value, key = map(call.real, (inputs[0], inputs[1], inputs[-1]))
    query_mask, value_mask = (mask and as_mask(call, mask) for mask in [*leaves(call.mask), None][:2])
    masks = [] if value_mask is None else [tf.ExpandDims(value_mask, -2)]
    allowed = _attention_mask(call, masks, query.dims[-2], key.dims[-2], causal or use_causal_mask)
    scores = _scores(call, query, key, score_mode)
    weights = masked_softmax(call, scores, allowed, -1, selects=call.keras3, zeroes=call.keras3)
    y = tf.BatchMatMulV2(weights, value)
    if query_mask is not None:
        y = tf.Mul(y, call.b.cast(tf.ExpandDims(query_mask, -1), dtypes.FLOAT32))
    return _results(Tensor(y, query_mask), Tensor(weights), return_attention_scores)


def _results(output: Tensor, scores: Tensor, return_attention_scores: bool) -> list[Tensor]:
    return [output, scores] if return_attention_scores else [output]


def _projection_weights(options: Options) -> Sequence[str]:
    stages = ["query", "key", *(["gate"] if options.get("use_gate") else []), "value", "output"]
    return with_bias(*(f"{stage}_dense/{name}" for stage in stages for name in ("kernel", "bias")))(options)


def _projected(call: LayerCall, stage: str, x: Value, summed: int, sizes: Sequence[Size]) -> Value:
    """Apply the dense layer of this `stage`, which replaces the last `summed` axes with axes of these `sizes`."""
    kept, gone = string.ascii_lowercase[: x.rank - summed], "yz"[:summed]
    made = string.ascii_lowercase[len(kept) : len(kept) + len(sizes)]
    kernel = call.weight(f"{stage}_dense/kernel", [*x.dims[-summed:], *sizes])
    y = call.tf.Einsum(x, kernel, equation=f"{kept}{gone},{gone}{made}->{kept}{made}")
    has_bias = f"{stage}_dense/bias" in call.layer.weights
    return call.tf.AddV2(y, call.weight(f"{stage}_dense/bias", sizes)) if has_bias else y


def _equations(rank: int, axes: Sequence[int]) -> tuple[str, str]:
    """The einsum equations for the scores from queries and keys, and for the result from scores and values."""
    queries = string.ascii_lowercase[:rank]
    keys = "".join(string.ascii_lowercase[rank + axis] if axis in axes else queries[axis] for axis in range(rank))
    batch = "".join(queries[axis] for axis in range(rank - 1) if axis not in axes)
    scores = batch + "".join(queries[axis] for axis in axes) + "".join(keys[axis] for axis in axes)
    return f"{queries},{keys}->{scores}", f"{scores},{keys}->{queries}"


@layer("GroupedQueryAttention", weights=_projection_weights, ignores=_IGNORED, renames=_GROUPED_QUERY_OPTIONS)
@layer("MultiHeadAttention", weights=_projection_weights, ignores=_IGNORED)
def _multi_head(
    call: LayerCall,
    query: Value,
    value: Value,
    key: Value | None = None,
    query_mask: Value | None = None,
    value_mask: Value | None = None,
    key_mask: Value | None = None,
    attention_mask: Any = None,
    return_attention_scores: bool = False,
    use_causal_mask: bool = False,
    *,
    num_heads: int,
    key_dim: int,
    num_key_value_heads: int | None = None,
    value_dim: int | None = None,
    output_shape: Any = None,
    attention_axes: Any = None,
    dropout: float = 0.0,
    use_gate: bool = False,
    sliding_window: int | None = None,
    softmax_robust_masking: bool = False,
) -> list[Tensor]:
    tf = call.tf
    query_mask, value_mask, key_mask = (
        given or call.mask_of(name) for name, given in (("query", query_mask), ("value", value_mask), ("key", key_mask))
    )
    output_mask = call.mask_of("query")
    if call.keras3 and call.layer.class_name == "MultiHeadAttention":
        # Keras 3 takes the masks off these tensors, so a residual connection around the layer has none.
        query_mask = output_mask
        for tensor in map(call.tensors.get, ("query", "value", "key")):
            if type(tensor) is Tensor:
                tensor.mask = None
    limits = [(query_mask, -1), (value_mask, -2), (key_mask, -2)]
    masks = [tf.ExpandDims(as_mask(call, mask), axis) for mask, axis in limits if mask is not None]
    masks += [] if attention_mask is None else [as_mask(call, attention_mask)]
    allowed = _attention_mask(call, masks, query.dims[1], value.dims[1], use_causal_mask, sliding_window)

    shared_heads, value_dim = num_key_value_heads or num_heads, value_dim or key_dim
    queries = tf.Mul(_projected(call, "query", query, 1, [num_heads, key_dim]), 1 / math.sqrt(key_dim))
    keys, values = (
        repeat(call, _projected(call, stage, x, 1, [shared_heads, size]), num_heads // shared_heads, x.rank - 1)
        for stage, x, size in (("key", key or value, key_dim), ("value", value, value_dim))
    )
    axes = list(range(1, query.rank - 1)) if attention_axes is None else axes_of(attention_axes, query.rank)
    to_scores, to_result = _equations(queries.rank, axes)
    scores = tf.Einsum(queries, keys, equation=to_scores)
    if allowed is not None and allowed.rank > 2 * len(axes):
        allowed = expand_to_rank(call, allowed, scores.rank, -2 * len(axes) - 1)
    # Keras 3 has a fused path for the plain case, which leaves a row that is all masked uniform instead of zero.
    zeroes = call.keras3 and (dropout > 0 or return_attention_scores or queries.rank != 4)
    selects = call.keras3 or softmax_robust_masking
    weights = masked_softmax(call, scores, allowed, list(range(-len(axes), 0)), selects=selects, zeroes=zeroes)
    y = tf.Einsum(weights, values, equation=to_result)
    if use_gate:
        y = tf.Mul(y, tf.Sigmoid(_projected(call, "gate", query, 1, [num_heads, value_dim])))
    y = _projected(call, "output", y, 2, listed(output_shape or query.dims[-1]))
    # The Softmax layer inside leaves its mask on the scores.
    scores_mask = allowed and expand_to_rank(call, allowed, weights.rank, 0)
    return _results(Tensor(y, output_mask), Tensor(weights, scores_mask), return_attention_scores)
