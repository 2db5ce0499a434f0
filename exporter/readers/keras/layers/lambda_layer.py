"""The Lambda layer, whose function is read from its bytecode or known by its name."""

from __future__ import annotations

from typing import Any

from tflite_exporter.readers.keras.call import LayerCall
from tflite_exporter.readers.keras.kinds import Options, layer
from tflite_exporter.readers.keras.lambdas.evaluate import evaluate
from tflite_exporter.readers.keras.lambdas.stored import read_function
from tflite_exporter.readers.keras.lambdas.unmarshal import Unreadable
from tflite_exporter.readers.keras.signatures import FUNCTIONS, not_understood
from tflite_exporter.readers.keras.storage import Release
from tflite_exporter.readers.keras.values import Tensor, leaves, map_leaves, unmasked_tensors
from tflite_exporter.schema.errors import InvalidNode


def obstacle(options: Options, key: str, release: Release) -> str | None:
    """Why the function in this option cannot be read, if it cannot."""
    try:
        read_function(options, key, release)
    except Unreadable as reason:
        return f"a Lambda whose {key} has {reason}"
    return None


def run_function(call: LayerCall, key: str, args: list[Any], kwargs: dict[str, Any], offered: dict[str, Any]) -> Any:
    """Build the function in the option `key`. Each entry of `offered` is passed only if it has such a parameter."""
    function = read_function(call.layer.options, key, call.release)
    if isinstance(function, str):
        return call.apply(FUNCTIONS[function], args, kwargs)
    code = function.formula.code
    parameters = code.variables[: code.positional_count + code.keyword_count]
    if len(args) > code.positional_count or not kwargs.keys() <= set(parameters[len(args) :]):
        raise InvalidNode(f"its {key} does not take the arguments that it is given")
    offered = {name: item for name, item in offered.items() if name in parameters[len(args) : code.positional_count]}
    settings = {**function.values, **kwargs}
    variables = {**settings, **offered, **dict(zip(parameters, args, strict=False))}
    for name in parameters:
        if name not in variables:
            raise not_understood(f"its parameter {name}, whose default Keras does not store,")
    shown = [f"{name}={variables[name]!r:.60}" if name in settings else name for name in (*parameters, *code.free)]
    text = f"lambda {', '.join(shown)}: {function.formula}"
    call.assembly.formulas.setdefault(" ".join(text.split()), {})[call.layer.name] = None
    return evaluate(call, function.formula, variables)


@layer("Lambda", casts="floats")
def _lambda(call: LayerCall, inputs: Any, *, arguments: dict[str, Any] | None = None, **options: Any) -> list[Tensor]:
    pairs = iter(zip(leaves(call.tensors["inputs"]), leaves(inputs), strict=True))

    def as_given(_: Any) -> Any:
        """The caller's own `Tensor`, or a new one with the same mask if the value was cast."""
        given, value = next(pairs)
        return Tensor(value, given.mask) if type(given) is Tensor and given.value is not value else given

    tensors = map_leaves(as_given, dict(sorted(inputs.items())) if type(inputs) is dict else inputs)
    masks = unmasked_tensors(call.mask)
    if not call.keras3 and not any(leaves(masks)):
        masks = None
    results = leaves(
        run_function(call, "function", [tensors], arguments or {}, {"mask": masks, "training": call.training})
    )
    if not results or not all(type(result) is Tensor for result in results):
        raise not_understood("a function that returns anything but tensors")
    if options.get("mask") is not None and not all(result.mask for result in results):
        for result, mask in zip(results, leaves(run_function(call, "mask", [tensors, masks], {}, {})), strict=False):
            if mask is not None and type(mask) is not Tensor:
                raise not_understood("a mask that is not a tensor")
            computed = mask and mask.value
            result.mask = result.mask or computed if call.keras3 else computed
    return results
