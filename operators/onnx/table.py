"""The table of ONNX operators, each a function that decomposes it into TensorFlow's.

The function takes the node's inputs as positional parameters, with None for one that is left out, and its attributes
as keyword-only parameters with ONNX's defaults. Annotations say what a file may give for each. Two more keywords are
filled in on request: `opset`, and `outputs`, which says for each output whether the node has it.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeAlias, TypeVar

from tflite_exporter.operators.onnx.tensor import Tensor
from tflite_exporter.schema.errors import InternalError, Unsupported

Function = TypeVar("Function", bound=Callable[..., Any])
Choice = TypeVar("Choice")
Ints: TypeAlias = tuple[int, ...]
Floats: TypeAlias = tuple[float, ...]
Strings: TypeAlias = tuple[str, ...]
Flags: TypeAlias = list[bool]
# What a name stands for: a tensor, a sequence, or an optional that is empty.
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
    # Other operators are given float32 in place of the other floats, and their results are cast back.
    keeps_types: bool
    # The function whose keywords it takes too, as `**attrs`.
    shares: Callable[..., Any] | None


_operators: dict[tuple[str, str], OnnxOperator] = {}


def operator(
    names: str,
    domain: str = "",
    *,
    ignores: str = "",
    keeps_types: bool = False,
    shares: Callable[..., Any] | None = None,
) -> Callable[[Function], Function]:
    def register(function: Function) -> Function:
        for name in names.split():
            if (domain, name) in _operators:
                raise InternalError(f"ONNX's {name} is registered twice")
            _operators[domain, name] = OnnxOperator(domain, name, function, tuple(ignores.split()), keeps_types, shares)
        return function

    return register


def find_operator(domain: str, name: str) -> OnnxOperator | None:
    return _operators.get((domain, name))


def all_operators() -> list[OnnxOperator]:
    return [_operators[key] for key in sorted(_operators)]


def choose(what: str, name: Any, choices: Mapping[Any, Choice]) -> Choice:
    """What an attribute's value stands for."""
    if name not in choices:
        raise Unsupported(f"its {what} is {name!r}, and only {', '.join(map(repr, choices))} can be converted")
    return choices[name]


def check_choice(what: str, name: Any, *choices: Any) -> None:
    choose(what, name, dict.fromkeys(choices))


def refuse(**features: Any) -> None:
    """These inputs or attributes must be left out, or zero."""
    for name, given in features.items():
        if given:
            raise Unsupported(f"no builtin does this with {name}")
