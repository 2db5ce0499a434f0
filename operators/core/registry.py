"""The registry of TensorFlow operators.

Four decorators attach functions to an operator's name. Each function takes the node's inputs as positional
parameters, and the attributes that it needs as keyword-only parameters, with TensorFlow's defaults.

- `kernel(arrays...)` computes the outputs with NumPy. The verifier trusts it, so it shares no code with the lowering.
- `shape_rule(values...)` returns a shape, or a list of shapes for several outputs. Types follow from TensorFlow's
  signature of the operator. It may instead return an object array of sizes, which is the content of the output.
- `decomposition(b, values...)` spells the operator in other TensorFlow operators as soon as it is built, or returns
  None to keep it. An operator that always decomposes needs no shape rule and no lowering.
- `lowering(b, values...)` builds builtins, and other TensorFlow operators, which are lowered in turn.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from tflite_exporter.schema.errors import InvalidNode
from tflite_exporter.schema.ir.graph import Node, all_graphs
from tflite_exporter.schema.tensorflow.signatures import OpSignature, parse_signature, tensorflow_signature

Function = TypeVar("Function", bound=Callable[..., Any])
ALL_INPUTS = slice(None)
FIRST_INPUT = slice(1)
_TAKES_ANY_KEYWORD = 0x08


class Part:
    """A registered function. It is given only the attributes that it names, or all if it takes `**attrs`."""

    def __init__(self, function: Callable[..., Any]) -> None:
        code = function.__code__
        self.function = function
        self.keywords = code.co_varnames[code.co_argcount : code.co_argcount + code.co_kwonlyargcount]
        self._required = [name for name in self.keywords if name not in (function.__kwdefaults__ or ())]
        self._takes_all = bool(code.co_flags & _TAKES_ANY_KEYWORD)

    def __call__(self, attrs: Mapping[str, Any], *arguments: Any) -> Any:
        for name in self._required:
            if name not in attrs:
                raise InvalidNode(f"attribute {name} is missing")
        if self._takes_all:
            return self.function(*arguments, **attrs)
        return self.function(*arguments, **{name: attrs[name] for name in self.keywords if name in attrs})


class Operator:
    def __init__(self, name: str) -> None:
        self.name = name
        self.signature = tensorflow_signature(name)
        self.kernel: Part | None = None
        self.shape_rule: Part | None = None
        self.decomposition: Part | None = None
        self.lowering: Part | None = None
        self.symbolic: slice | None = None
        self.effect = False
        self.fold = True


_operators: dict[str, Operator] = {}
_effects: set[str] = set()


def _entry(name: str) -> Operator:
    if name not in _operators:
        _operators[name] = Operator(name)
    return _operators[name]


def _attach(role: str, names: tuple[str, ...]) -> Callable[[Function], Function]:
    def register(function: Function) -> Function:
        part = Part(function)
        for name in names:
            setattr(_entry(name), role, part)
        return function

    return register


def kernel(
    *names: str, symbolic: slice | None = None, effect: bool = False, fold: bool = True
) -> Callable[[Function], Function]:
    """Register a NumPy kernel. It returns an array, or a tuple or list for several outputs; types are cast for it.

    `symbolic` selects the inputs on which the kernel also works as object arrays of `Dim`s, so that shape arithmetic
    folds. `effect` marks an operator that changes state. `fold=False` keeps it even when its inputs are constant.
    A kernel with the keyword `state` gets a dictionary that lasts from call to call, and subgraphs arrive as
    functions from arrays to a list of arrays.
    """
    for name in names:
        operator = _entry(name)
        operator.symbolic, operator.effect, operator.fold = symbolic, effect, fold
    return _attach("kernel", names)


def shape_rule(*names: str) -> Callable[[Function], Function]:
    return _attach("shape_rule", names)


def decomposition(*names: str) -> Callable[[Function], Function]:
    return _attach("decomposition", names)


def lowering(*names: str) -> Callable[[Function], Function]:
    return _attach("lowering", names)


def declare_signature(name: str, text: str) -> None:
    """Describe an operator that TensorFlow's registry lacks, in the form of schema/tensorflow/signatures.txt."""
    _entry(name).signature = parse_signature(text)


def declare_effect(op: str) -> None:
    """Mark an operator of either dialect, such as `tfl.ASSIGN_VARIABLE`, as one that changes state."""
    _effects.add(op)


def find(name: str) -> Operator | None:
    return _operators.get(name)


def all_operators() -> list[Operator]:
    return [_operators[name] for name in sorted(_operators)]


def signature_of(name: str) -> OpSignature | None:
    operator = find(name)
    return operator.signature if operator else tensorflow_signature(name)


def has_effect(node: Node) -> bool:
    """Whether the node must run although nothing reads its outputs."""
    if _has_own_effect(node):
        return True
    subgraphs = node.subgraphs()
    return bool(subgraphs) and any(_has_own_effect(inner) for graph in all_graphs(subgraphs) for inner in graph)


def _has_own_effect(node: Node) -> bool:
    if not node.op.startswith("tf."):
        return node.op in _effects or bool(node.attrs.get("_effect"))
    operator = find(node.kind)
    if operator is not None:
        return operator.effect
    # An unknown operator with no outputs exists only for its effect, and one that is given a resource may change it.
    return not node.outputs or any(value.dtype.name == "resource" for value in node.inputs)
