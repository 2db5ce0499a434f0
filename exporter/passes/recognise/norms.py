"""Recognises the longer spellings of a layer normalization, so that each is two means and the least arithmetic."""

from __future__ import annotations

from tflite_exporter.graph.rewrite import Rules
from tflite_exporter.operators.core.builder import Builder
from tflite_exporter.passes.recognise.algebra import scalar
from tflite_exporter.schema.ir.graph import Node, Value

RULES = Rules(Builder)


@RULES.on("tf.Sub")
def drop_mean_of_deviations(b: Builder, node: Node) -> Value | None:
    """A variance as mean(d^2) - mean(d)^2, where d is x less its mean. The second term is only rounding error."""
    variance, square = node.inputs[0].made_by("tf.Mean"), node.inputs[1].made_by("tf.Square")
    mean_deviation = square and square.inputs[0].made_by("tf.Mean")
    if not variance or not mean_deviation or not _reduce_alike(variance, mean_deviation):
        return None
    deviations = mean_deviation.inputs[0]
    mean = _subtracted_mean(deviations)
    is_variance = _squared(variance.inputs[0]) is deviations and mean and _reduce_alike(mean, mean_deviation)
    return variance.output if is_variance else None


@RULES.on("tf.Maximum")
def drop_clamp_of_variance(b: Builder, node: Node) -> Value | None:
    """A mean of squares is never negative."""
    mean = node.inputs[0].made_by("tf.Mean")
    is_plain = scalar(node.inputs[1]) == 0 and node.output.shape == node.inputs[0].shape
    return mean.output if is_plain and mean and _squared(mean.inputs[0]) else None


def _reduce_alike(first: Node, second: Node) -> bool:
    axes = [node.inputs[1] for node in (first, second)]
    same_axes = all(x.constant for x in axes) and axes[0].ints() == axes[1].ints()
    return same_axes and first.output.shape == second.output.shape


def _squared(value: Value) -> Value | None:
    """The float tensor of which `value` is the square."""
    square = value.made_by("tf.Square")
    return square.inputs[0] if square and value.dtype.is_float else None


def _subtracted_mean(deviations: Value) -> Node | None:
    """The Mean, if `deviations` is a tensor less its own mean."""
    difference = deviations.made_by("tf.Sub")
    mean = difference and difference.inputs[1].made_by("tf.Mean")
    if not difference or not mean or mean.inputs[0] is not difference.inputs[0]:
        return None
    return mean if mean.attrs.get("keep_dims") else None
