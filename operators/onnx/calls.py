"""Checks a node against its operator's function, and calls it. Nodes of older opsets are adapted to the newest."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np

from tflite_exporter.operators.onnx.casts import from_float32, to_float32
from tflite_exporter.operators.onnx.quantization import DATA_MOVERS, quantize_linear
from tflite_exporter.operators.onnx.table import Body, Flags, Item, OnnxOperator
from tflite_exporter.operators.onnx.tensor import Tensor, tensor
from tflite_exporter.schema.errors import InvalidNode, Unsupported
from tflite_exporter.schema.ir.constant import Constant
from tflite_exporter.schema.ir.dtypes import BFLOAT16, FLOAT16, FLOAT32, FLOAT64

# For each operator whose attributes became inputs: the opset in which that happened, and the position of each.
_BECAME_INPUTS: dict[str, tuple[int, dict[str, int]]] = {
    "Clip": (11, {"min": 1, "max": 2}),
    "DFT": (20, {"axis": 2}),
    "Dropout": (12, {"ratio": 1}),
    "Pad": (11, {"pads": 1, "value": 2}),
    "ReduceSum": (13, {"axes": 1}),
    "Slice": (10, {"starts": 1, "ends": 2, "axes": 3}),
    "Split": (13, {"split": 1}),
    "Squeeze": (13, {"axes": 1}),
    "TopK": (10, {"k": 1}),
    "Unsqueeze": (13, {"axes": 1}),
    "Upsample": (9, {"scales": 1}),
    **{
        f"Reduce{name}": (18, {"axes": 1})
        for name in ("L1", "L2", "LogSum", "LogSumExp", "Max", "Mean", "Min", "Prod", "SumSquare")
    },
}
# For each annotation that a parameter may have: the class that it accepts, and for a list the class of its items.
_ACCEPTED_CLASSES: dict[str, tuple[Any, Any]] = {
    "int": (int, None),
    "float": (float, None),
    "str": (str, None),
    "Ints": (tuple, int),
    "Floats": (tuple, float),
    "Strings": (tuple, str),
    "Constant": (Constant, None),
    "Body": (Body, None),
    "Tensor": (Tensor, None),
    "list[Tensor]": (list, Tensor),
    "Item": (Tensor | list | None, None),
}
_OTHER_FLOATS = (FLOAT16, BFLOAT16, FLOAT64)
# Keywords that the caller fills in. They are not attributes of the node.
_CONTEXT_KEYWORDS = ("opset", "outputs")


def call_operator(
    operator: OnnxOperator, inputs: Sequence[Item], attributes: Mapping[str, Any], opset: int, outputs: Flags
) -> list[Item]:
    given, attrs = list(inputs), {name: attr for name, attr in attributes.items() if name not in operator.ignores}
    since, positions = _BECAME_INPUTS.get(operator.name, (0, {}))
    for name, position in positions.items():
        if opset < since and isinstance(attrs.get(name), int | float | tuple) and not operator.domain:
            given += [None] * (position + 1 - len(given))
            given[position] = _as_input(name, attrs.pop(name))
    while given and given[-1] is None:
        given.pop()
    given = _checked_inputs(operator.decompose, given)
    attrs = _checked_attributes(operator, attrs, {"opset": opset, "outputs": outputs})
    try:
        results = _decompose(operator, given, attrs, outputs)
    except (ArithmeticError, IndexError, MemoryError, ValueError) as error:
        raise InvalidNode(f"its inputs or attributes do not fit together ({error})") from error
    if any(outputs[len(results) :]):
        raise Unsupported(f"only {len(results)} of its {len(outputs)} outputs can be computed")
    return results


def _decompose(operator: OnnxOperator, inputs: list[Any], attrs: dict[str, Any], outputs: Flags) -> list[Item]:
    """Call the operator's function, in float32 unless it keeps its types.

    The function returns a tuple for several outputs, and a list for one output that is a sequence.
    """
    first = inputs[0] if inputs else None
    if isinstance(first, Tensor) and first.dequantized and operator.name in DATA_MOVERS and not any(outputs[1:]):
        # Apply the operator to the floats and quantize afterwards, so that a DequantizeLinear that follows cancels.
        real, scale, zero_point = first.dequantized
        moved = _decompose(operator, [real, *inputs[1:]], attrs, outputs)[0]
        assert isinstance(moved, Tensor)
        return [quantize_linear(moved, tensor(scale), tensor(zero_point, first.dtype))]
    tensors = [item for item in inputs if isinstance(item, Tensor)]
    floats = [x.dtype for x in tensors if x.dtype.is_float]
    folds = all(x.is_constant for x in tensors)
    replaced = () if operator.keeps_types else (FLOAT16, BFLOAT16) if folds else _OTHER_FLOATS
    inputs = [to_float32(x) if isinstance(x, Tensor) and x.dtype in replaced else x for x in inputs]
    returned = operator.decompose(*inputs, **attrs)
    results = list(returned) if isinstance(returned, tuple) else [returned]
    if floats and floats[0] in replaced:
        return [from_float32(x, floats[0]) if isinstance(x, Tensor) and x.dtype is FLOAT32 else x for x in results]
    return results


def _as_input(name: str, attr: Any) -> Tensor:
    numbers = attr if isinstance(attr, tuple) else (attr,)
    if any(isinstance(number, str) for number in numbers):
        raise InvalidNode(f"its attribute {name} must hold numbers")
    return tensor(np.array(attr, np.float32 if numbers and isinstance(numbers[0], float) else np.int64))


@cache
def _parameters(function: Callable[..., Any]) -> tuple[list[inspect.Parameter], dict[str, inspect.Parameter]]:
    """The function's parameters for the inputs, and by name those for the attributes."""
    parameters = inspect.signature(function).parameters.values()
    return (
        [each for each in parameters if each.kind not in (each.KEYWORD_ONLY, each.VAR_KEYWORD)],
        {each.name: each for each in parameters if each.kind is each.KEYWORD_ONLY},
    )


def _accepts(parameter: inspect.Parameter, given: Any) -> bool:
    """Whether `given` fits the parameter's annotation. A lambda has no annotations, and takes tensors."""
    annotation = "Tensor" if parameter.annotation is parameter.empty else parameter.annotation
    if given is None and annotation.endswith(" | None"):
        return True
    outer, inner = _ACCEPTED_CLASSES[annotation.removesuffix(" | None")]
    return isinstance(given, outer) and (inner is None or all(isinstance(item, inner) for item in given))


def _checked_inputs(function: Callable[..., Any], inputs: list[Item]) -> list[Item]:
    parameters, _ = _parameters(function)
    fixed = [each for each in parameters if each.kind is not each.VAR_POSITIONAL]
    if len(inputs) > len(fixed) == len(parameters):
        raise Unsupported(f"it has {len(inputs)} inputs, and at most {len(fixed)} can be converted")
    inputs = inputs + [None] * (len(fixed) - len(inputs))
    for index, given in enumerate(inputs):
        if not _accepts(parameters[min(index, len(parameters) - 1)], given):
            raise InvalidNode(f"its input {index} is {'missing' if given is None else 'of the wrong kind'}")
    return inputs


def _checked_attributes(operator: OnnxOperator, attrs: dict[str, Any], context: dict[str, Any]) -> dict[str, Any]:
    """An attribute that we do not know might change the result, so it is refused."""
    own = _parameters(operator.decompose)[1]
    parameters = {**(_parameters(operator.forwards_to)[1] if operator.forwards_to else {}), **own}
    for name, attr in attrs.items():
        if name not in parameters or name == "outputs":
            raise Unsupported(f"its attribute {name!r} is not known in opset {context['opset']}")
        if not _accepts(parameters[name], attr):
            raise InvalidNode(f"its attribute {name} is of the wrong kind; export the model again")
    for name, parameter in parameters.items():
        if parameter.default is parameter.empty and name not in attrs and name not in _CONTEXT_KEYWORDS:
            raise InvalidNode(f"attribute {name} is missing")
    # The attributes take precedence, because QLinearSoftmax has one that is named `opset`.
    return {name: context[name] for name in _CONTEXT_KEYWORDS if name in own} | attrs
