"""Dense layers, embeddings, masking, and the layers that do nothing at inference."""

from __future__ import annotations

from typing import Any

from tflite_exporter.readers.keras.call import LayerCall
from tflite_exporter.readers.keras.expressions import as_indices, counted_from_end, project, squeeze
from tflite_exporter.readers.keras.kinds import Options, layer, ranks, with_bias
from tflite_exporter.readers.keras.layers.activations import activate
from tflite_exporter.readers.keras.values import Tensor, leaves, tensors_in
from tflite_exporter.schema.errors import InvalidNode
from tflite_exporter.schema.ir import dtypes
from tflite_exporter.schema.ir.graph import Value

_NOISE = ("AlphaDropout", "Dropout", "GaussianDropout", "GaussianNoise", *ranks("SpatialDropout{}D"))


@layer("InputLayer", "ActivityRegularization", keeps_mask=True, passes_input=True, casts="floats")
@layer(*_NOISE, keeps_mask=True, passes_input=True, casts="floats", stores_seed=True, trains=lambda options: True)
def _identity(call: LayerCall, inputs: Any, **options: Any) -> list[Value]:
    return tensors_in(inputs)


@layer("Identity", casts="floats")
def _copy(call: LayerCall, inputs: Any) -> Any:
    if not call.keras3:
        return tensors_in(inputs)
    pairs = zip(leaves(call.tensors["inputs"]), tensors_in(inputs), strict=True)
    return [given if given.value is value else Tensor(value, given.mask) for given, value in pairs]


@layer("Dense", weights=with_bias("kernel", "bias"), keeps_mask=True, ignores=["input_dim"])
def _dense(call: LayerCall, inputs: Value, *, units: int, activation: Any = None, use_bias: bool = True) -> Value:
    kernel = call.weight("kernel", [inputs.dims[-1], units])
    return activate(call, project(call, inputs, kernel, call.weight("bias", [units]) if use_bias else None), activation)


@layer("EinsumDense", weights=lambda options: ["kernel", "bias"] if options.get("bias_axes") else ["kernel"])
def _einsum_dense(
    call: LayerCall,
    inputs: Value,
    *,
    equation: str,
    output_shape: Any,
    bias_axes: str | None = None,
    activation: Any = None,
) -> Value:
    kernel = call.weight("kernel", call.layer.weights["kernel"].shape)
    y = call.tf.Einsum(inputs, kernel, equation=equation)
    if bias_axes:
        before, _, after = equation.partition("->")[2].partition("...")
        letters = before + "." * (y.rank - len(before + after)) + after
        first = min(letters.index(letter) for letter in bias_axes)
        shape = [size if letter in bias_axes else 1 for letter, size in zip(letters, y.dims, strict=True)]
        y = call.tf.AddV2(y, call.weight("bias", shape[first:]))
    return activate(call, y, activation)


@layer("Embedding", weights=lambda options: ["embeddings"], casts="none", ignores=["input_length", "sparse"])
def _embedding(call: LayerCall, inputs: Value, *, input_dim: int, output_dim: int, mask_zero: bool = False) -> Tensor:
    rows = as_indices(call, inputs)
    if call.keras3:
        rows = counted_from_end(call, rows, input_dim)
    vectors = call.tf.GatherV2(call.weight("embeddings", [input_dim, output_dim]), rows, 0)
    return Tensor(vectors, call.tf.NotEqual(inputs, 0) if mask_zero else None)


def _reversible_weights(options: Options) -> list[str]:
    return ["embeddings"] if options.get("tie_weights", True) else ["embeddings", "reverse_embeddings"]


@layer("ReversibleEmbedding", weights=_reversible_weights, casts="none", ignores=["reverse_dtype"])
def _reversible_embedding(
    call: LayerCall,
    inputs: Value,
    reverse: bool = False,
    *,
    input_dim: int,
    output_dim: int,
    mask_zero: bool = False,
    tie_weights: bool = True,
    logit_soft_cap: float | None = None,
) -> Tensor | Value:
    tf = call.tf
    if not reverse:
        return _embedding(call, inputs, input_dim=input_dim, output_dim=output_dim, mask_zero=mask_zero)
    if tie_weights:
        kernel = tf.Transpose(call.weight("embeddings", [input_dim, output_dim]), [1, 0])
    else:
        kernel = call.weight("reverse_embeddings", [output_dim, input_dim])
    logits = project(call, call.b.cast(inputs, dtypes.FLOAT32), kernel)
    return logits if logit_soft_cap is None else tf.Mul(tf.Tanh(tf.RealDiv(logits, logit_soft_cap)), logit_soft_cap)


@layer("Masking", casts="floats")
def _masking(call: LayerCall, inputs: Value, *, mask_value: float = 0.0) -> Tensor:
    tf = call.tf
    if not inputs.dtype.is_float and mask_value != int(mask_value):
        raise InvalidNode(f"its {inputs.dtype} input cannot be {mask_value}")
    if call.keras3 and inputs.dtype is dtypes.BOOL:
        inputs = call.b.cast(inputs, dtypes.INT32)
    valid = tf.Any(tf.NotEqual(inputs, mask_value), [inputs.rank - 1], keep_dims=True)
    return Tensor(tf.SelectV2(valid, inputs, 0) if mask_value else inputs, squeeze(call, valid, -1))
