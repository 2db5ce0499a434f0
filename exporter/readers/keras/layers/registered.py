"""Runs the functions that were given to `register_keras_layer`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tflite_exporter.operators.core.builder import Builder
from tflite_exporter.operators.core.registry import signature_of
from tflite_exporter.readers.keras.call import LayerCall
from tflite_exporter.readers.keras.custom import CustomLayer
from tflite_exporter.readers.keras.kinds import Kind
from tflite_exporter.readers.keras.values import leaves
from tflite_exporter.schema.errors import ConverterError
from tflite_exporter.schema.ir import dtypes
from tflite_exporter.schema.ir.graph import Value


class _RawOperators:
    """An operator returns its output, or a list if it has several. Types are given by name."""

    def __init__(self, b: Builder) -> None:
        self._b = b

    def __getattr__(self, name: str) -> Callable[..., Any]:
        def build(*inputs: Any, **attrs: Any) -> Any:
            signature = signature_of(name)
            typed = (
                [key for key, declared in signature.attributes.items() if declared.kind == "type"] if signature else []
            )
            types = {key: dtypes.from_name(str(attrs[key])) for key in typed if key in attrs}
            outputs = self._b.op(name, *inputs, **{**attrs, **types})
            return outputs[0] if len(outputs) == 1 else outputs

        return build


def run_custom(
    call: LayerCall, custom: CustomLayer, inputs: list[Any], weights: list[Value], config: Any
) -> list[Value]:
    try:
        result = custom.build(_RawOperators(call.b), inputs, weights, config)
    except ConverterError as error:
        raise ConverterError(f"its registered function failed: {error}") from error
    except Exception as error:
        raise ConverterError(f"its registered function failed ({type(error).__name__}: {error})") from error
    outputs = list(result) if isinstance(result, list | tuple) else [result]
    if not outputs or not all(isinstance(output, Value) for output in outputs):
        raise ConverterError(f"its registered function must return a tensor or a list of them, not {result!r}")
    return outputs


def custom_kind(custom: CustomLayer) -> Kind:
    def build(call: LayerCall, inputs: Any, **config: Any) -> list[Value]:
        weights = [call.weight(name, weight.shape) for name, weight in call.layer.weights.items()]
        return run_custom(call, custom, [leaf for leaf in leaves(inputs) if leaf is not None], weights, config)

    return Kind(build, weights=None, keeps_mask=custom.keeps_mask, casts="none")
