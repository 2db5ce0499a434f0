"""The Model Optimization Toolkit's wrappers, for pruning and for quantization-aware training."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

from tflite_exporter.readers.keras.call import LayerCall
from tflite_exporter.readers.keras.kinds import Options, layer, named_part
from tflite_exporter.readers.keras.layers.activations import activate
from tflite_exporter.readers.keras.signatures import not_understood
from tflite_exporter.readers.keras.stock import function_name, stock_function
from tflite_exporter.readers.keras.values import (
    Tensor,
    field,
    unmasked_tensors,
)
from tflite_exporter.schema.errors import InvalidNode, Unsupported
from tflite_exporter.schema.ir.constant import Constant
from tflite_exporter.schema.ir.graph import Value

_PRUNING = ("block_pooling_type", "block_size", "layer", "pruning_schedule", "sparsity_m_by_n")
# The configurations of the default scheme, whose quantizers the file does not describe.
_DEFAULT_SCHEME = (
    *(f"Default8Bit{kind}QuantizeConfig" for kind in ("", "Activation", "Conv", "ConvTranspose", "Output")),
    "NoOpQuantizeConfig",
)
_WITH_RANGES = ("AllValuesQuantizer", "LastValueQuantizer", "MovingAverageQuantizer")
_WITH_KERNELS = ("Conv1D", "Conv2D", "Conv2DTranspose", "Dense", "DepthwiseConv2D")


def _run_inner(call: LayerCall, inputs: Any) -> list[Tensor]:
    """Run the wrapped layer. The toolkit's wrappers pass no masks in or out."""
    tensors = unmasked_tensors(inputs)
    results = call.run(call.layer.parts["layer"], tensors)
    return [Tensor(result.value) for result in results]


@layer("PruneLowMagnitude", parts=named_part("layer"), names_weights=True, casts="floats", ignores=_PRUNING)
def _pruned(call: LayerCall, inputs: Any) -> list[Tensor]:
    inner = call.layer.parts["layer"]
    for mask in (weight for name, weight in call.layer.weights.items() if name.startswith("mask")):
        kernels = [name for name, weight in inner.weights.items() if weight.shape == mask.shape]
        if len(kernels) != 1:
            raise Unsupported(
                "its pruning mask matches none or several of its weights; call strip_pruning, and save the model again"
            )
        inner.weights[kernels[0]] = Constant.of(inner.weights[kernels[0]].array * mask.array)
    return _run_inner(call, inputs)


def _fake_quantized(call: LayerCall, stem: str, x: Value, num_bits: int = 8, narrow_range: bool = False) -> Value:
    """Fake-quantize `x` to the range in the weights `{stem}_min` and `{stem}_max`, if the layer has them."""
    if f"{stem}_min" not in call.layer.weights:
        return x
    shape = x.dims[-1:] if call.layer.weights[f"{stem}_min"].shape else ()
    limits = [call.weight(f"{stem}_{end}", shape) for end in ("min", "max")]
    op = "FakeQuantWithMinMaxVarsPerChannel" if shape else "FakeQuantWithMinMaxVars"
    return call.b.op(op, x, *limits, num_bits=num_bits, narrow_range=bool(narrow_range))[0]


def _check_class(stored: dict[str, Any], known: Sequence[str]) -> None:
    if stored.get("class_name") not in known:
        raise not_understood(f"the class {stored.get('class_name')!r:.80}")


def _check_ranges(call: LayerCall, stems: Sequence[str]) -> None:
    for stem in stems:
        if f"{stem}_min" not in call.layer.weights:
            raise InvalidNode(f"it has no weight {stem}_min")


@layer("QuantizeLayer", names_weights=True)
def _quantize_input(call: LayerCall, inputs: Value, *, quantizer: dict[str, Any] | None = None) -> Value:
    if quantizer is None:
        return inputs
    _check_class(quantizer, _WITH_RANGES)
    config = field(quantizer, "config", dict)
    _check_ranges(call, [call.layer.name])
    bits, is_narrow = field(config, "num_bits", int), field(config, "narrow_range", bool)
    return _fake_quantized(call, call.layer.name, inputs, bits, is_narrow)


def _wrapped_activation(options: Options) -> Any:
    given = field(field(options, "layer", dict), "config", dict).get("activation")
    is_wrapped = isinstance(given, dict) and given.get("class_name") == "QuantizeAwareActivation"
    return field(field(given, "config", dict), "activation", str, dict) if is_wrapped else None


def _without_activation(options: Options) -> dict[str, Any]:
    """The wrapped layer, without its activation if that is quantized, because the wrapper then applies it."""
    inner = field(options, "layer", dict)
    if _wrapped_activation(options) is None:
        return {"layer": inner}
    return {"layer": {**inner, "config": {**inner["config"], "activation": "linear"}}}


@layer("QuantizeWrapper", "QuantizeWrapperV2", parts=_without_activation, names_weights=True, ignores=["layer"])
def _quantization_aware(
    call: LayerCall, inputs: Any, *, quantize_config: dict[str, Any], name_prefix: Any = None
) -> Any:
    _check_class(quantize_config, _DEFAULT_SCHEME)
    inner, kernels = call.layer.parts["layer"], field(quantize_config, "config", dict).get("weight_attrs") or []
    if kernels and (inner.class_name not in _WITH_KERNELS or kernels != list(inner.weight_names[:1])):
        raise not_understood(f"quantizing the weights {kernels} of a {inner.class_name}")
    _check_ranges(call, kernels)
    inner.weight_changes = {name: partial(_fake_quantized, call, name, narrow_range=True) for name in kernels}
    first, *others = _run_inner(call, inputs)
    y, activation = _fake_quantized(call, "pre_activation", first.value), _wrapped_activation(call.layer.options)
    is_deferred = isinstance(activation, dict) and activation.get("class_name") == "NoOpActivation"
    if activation is not None and not is_deferred:
        if function_name(activation) is None or stock_function(activation, call.release) is None:
            raise not_understood(f"the activation {activation!r:.80}")
        _check_ranges(call, ["pre_activation" if activation in ("sigmoid", "softmax", "tanh") else "post_activation"])
        y = activate(call, y, activation)
    return [_fake_quantized(call, "output", _fake_quantized(call, "post_activation", y)), *others]
