"""The table of ONNX operators, each a function that decomposes it into TensorFlow's.

The function takes the node's inputs as positional parameters, with None for one that is left out, and its attributes
as keyword-only parameters with ONNX's defaults. A node is checked against their annotations. A function may also name
two keywords that are not attributes: `opset`, and `outputs`, which says for each output whether the node has it.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeAlias, TypeVar

from tflite_exporter.operators.core.registry import Function
from tflite_exporter.operators.onnx.tensor import Tensor
from tflite_exporter.schema.errors import InternalError, Unsupported

Choice = TypeVar("Choice")
Ints: TypeAlias = tuple[int, ...]
Floats: TypeAlias = tuple[float, ...]
Strings: TypeAlias = tuple[str, ...]
Flags: TypeAlias = list[bool]
# An ONNX value: a tensor, a sequence, or an empty optional.
Item: TypeAlias = "Tensor | list[Tensor] | None"
MICROSOFT, ML = "com.microsoft", "ai.onnx.ml"


class Body(NamedTuple):
    """A subgraph. Running it translates its nodes into the current trace."""

    run: Callable[..., list[Item]]


class OnnxOperator(NamedTuple):
    domain: str
    name: str
    decompose: Callable[..., Any]
    # Attributes that do not change the result of inference.
    ignores: tuple[str, ...]
    # If false, inputs of other float types are cast to float32 before the call, and the results are cast back.
    keeps_types: bool
    # The function to which `decompose` passes its `**attrs`. That function's keywords are accepted as attributes too.
    forwards_to: Callable[..., Any] | None


_operators: dict[tuple[str, str], OnnxOperator] = {}


def operator(
    names: str,
    domain: str = "",
    *,
    ignores: str = "",
    keeps_types: bool = False,
    forwards_to: Callable[..., Any] | None = None,
) -> Callable[[Function], Function]:
    """Register a function for ONNX operators. `names` and `ignores` are separated by spaces. See `OnnxOperator`."""

    def register(function: Function) -> Function:
        for name in names.split():
            if (domain, name) in _operators:
                raise InternalError(f"ONNX's {name} is registered twice")
            _operators[domain, name] = OnnxOperator(
                domain, name, function, tuple(ignores.split()), keeps_types, forwards_to
            )
        return function

    return register


def find_operator(domain: str, name: str) -> OnnxOperator | None:
    return _operators.get((domain, name))


def all_operators() -> list[OnnxOperator]:
    return [_operators[key] for key in sorted(_operators)]


def choose(what: str, name: Any, choices: Mapping[Any, Choice]) -> Choice:
    """Look an attribute's value up in `choices`, and refuse the node if it is not there."""
    if name not in choices:
        raise Unsupported(f"its {what} is {name!r}, and only {', '.join(map(repr, choices))} can be converted")
    return choices[name]


def check_choice(what: str, name: Any, *choices: Any) -> None:
    choose(what, name, dict.fromkeys(choices))


def refuse(**features: Any) -> None:
    """Refuse the node if any of these inputs or attributes is given and is not zero."""
    for name, given in features.items():
        if given:
            raise Unsupported(f"no builtin does this with {name}")
