"""Losses, which models that score their own input compute at inference too."""

from __future__ import annotations

from typing import Any

from tflite_exporter.operators.onnx.activations import log_softmax
from tflite_exporter.operators.onnx.indices import as_indices
from tflite_exporter.operators.onnx.table import check_choice, operator
from tflite_exporter.operators.onnx.tensor import Tensor, full, tf, where
from tflite_exporter.operators.onnx.windows import channels_last


@operator("NegativeLogLikelihoodLoss")
def _negative_log_likelihood(
    x: Tensor, target: Tensor, weights: Tensor | None, *, ignore_index: int | None = None, reduction: str = "mean"
) -> Tensor:
    check_choice("reduction", reduction, "none", "sum", "mean")
    is_counted = target.equals(target) if ignore_index is None else target.differs(ignore_index)
    classes = where(is_counted, as_indices(target), 0)
    picked = tf.GatherV2(channels_last(x), classes, x.rank - 1, batch_dims=x.rank - 1)
    weight = where(is_counted, (weights or full([x.shape[1]], 1, x.dtype)).take(classes), 0)
    losses = where(is_counted, -picked * weight, 0)
    if reduction == "none":
        return losses
    total = losses.sum(*range(losses.rank))
    return total if reduction == "sum" else total / weight.sum(*range(losses.rank))


@operator("SoftmaxCrossEntropyLoss", forwards_to=_negative_log_likelihood)
def _softmax_cross_entropy(x: Tensor, target: Tensor, weights: Tensor | None, **attrs: Any) -> tuple[Tensor, Tensor]:
    logarithms = log_softmax(x, axis=1, opset=13)
    return _negative_log_likelihood(logarithms, target, weights, **attrs), logarithms
