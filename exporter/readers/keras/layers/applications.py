"""The layers that networks in `keras.applications` define for themselves."""

from __future__ import annotations

from tflite_exporter.readers.keras.call import LayerCall
from tflite_exporter.readers.keras.kinds import layer
from tflite_exporter.schema.ir.graph import Value


@layer("CustomScaleLayer", "Custom>CustomScaleLayer")
def _scaled_residual(call: LayerCall, inputs: list[Value], *, scale: float) -> Value:
    x, residual = inputs
    return call.tf.AddV2(x, call.tf.Mul(residual, scale))


@layer("LayerScale", weights=lambda options: ["gamma"], ignores=["init_values"])
def _layer_scale(call: LayerCall, x: Value, *, projection_dim: int) -> Value:
    return call.tf.Mul(x, call.weight("gamma", [projection_dim]))


@layer("StochasticDepth", passes_input=True, casts="floats", trains=lambda options: True)
def _stochastic_depth(call: LayerCall, x: Value, *, drop_path_rate: float) -> Value:
    return x
