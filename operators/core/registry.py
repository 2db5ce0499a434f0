"""The registry of operators, by full name. A name without a dialect is TensorFlow's: `Relu` is `tf.Relu`.

These decorators attach functions to an operator's name. Each function takes the node's inputs as positional
parameters, and the attributes that it needs as keyword-only parameters, with TensorFlow's defaults.

- `kernel(arrays...)` computes the outputs with NumPy. The verifier trusts it, so it shares no code with the lowering.
- `shape_rule(values...)` returns a shape, or a list of shapes for several outputs. Types follow from TensorFlow's
  signature of the operator. It may instead return an object array of sizes, which is the content of the output.
- `decomposition(b, values...)` expresses the operator in other TensorFlow operators as soon as it is built, or returns
  None to keep it. An operator that always decomposes needs no shape rule and no lowering.
- `lowering(b, values...)` builds builtins, and other TensorFlow operators, which are lowered in turn.

An `axes_rule(node, order)` lets the layout pass carry a transpose across the operator.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np

from tflite_exporter.schema.errors import InternalError, InvalidNode
from tflite_exporter.schema.ir.graph import Node, all_graphs
from tflite_exporter.schema.keywords import Keywords, check_names
from tflite_exporter.schema.tensorflow.signatures import (
    OpSignature,
    parse_signature,
    signature_lines,
    tensorflow_signature,
)

Function = TypeVar("Function", bound=Callable[..., Any])
ALL_INPUTS = slice(None)
FIRST_INPUT = slice(1)
# How unpacking, indexing and arithmetic reject shapes and sizes that do not fit. Any other error is a bug.
_MISFITS: tuple[type[Exception], ...] = (ArithmeticError, IndexError, MemoryError, ValueError)
# NumPy also rejects element types, and arrays where it needs a number.
KERNEL_MISFITS = (*_MISFITS, TypeError)


class Part:
    """A registered function. It is given only the attributes that it names, or all if it takes `**attrs`."""

    def __init__(self, function: Callable[..., Any], misfits: tuple[type[Exception], ...] = _MISFITS) -> None:
        self.function = function
        self.keywords = Keywords(function)
        self._misfits = misfits

    def __call__(self, attrs: Mapping[str, Any], *arguments: Any) -> Any:
        given = self.keywords.bind(attrs, "attribute")
        try:
            return self.function(*arguments, **given)
        except self._misfits as error:
            raise InvalidNode(f"its inputs or attributes do not fit together ({error})") from error


Order: TypeAlias = tuple[int, ...]


class Permuted(NamedTuple):
    """How a node changes when its data is transposed by some order."""

    # The order in which its outputs are then stored.
    result: Order
    # New inputs, as numbers and sizes, and inputs whose entries are reordered, by position.
    inputs: Mapping[int, Any] = {}
    reordered: Mapping[int, Order] = {}
    attrs: Mapping[str, Any] = {}
    # The order that its data must have, if the one offered does not suit it.
    operands: Order | None = None


AxesRule: TypeAlias = Callable[[Node, Order], "Permuted | None"]


class Operator:
    def __init__(self, op: str) -> None:
        self.op = op
        self.name = op.partition(".")[2]
        self.kernel: Part | None = None
        self.shape_rule: Part | None = None
        self.decomposition: Part | None = None
        self.lowering: Part | None = None
        self.axes: tuple[AxesRule, slice] | None = None
        self.symbolic: slice | None = None
        self.effect = False
        self.fold = True

    @cached_property
    def signature(self) -> OpSignature | None:
        return tensorflow_signature(self.name) if self.op.startswith("tf.") else None


_operators: dict[str, Operator] = {}
# Those that can be used without importing more. Another thread may be halfway through registering the others.
_ready: dict[str, Operator] = {}
_deferred: list[Callable[[], object]] = []


def defer_the_rest(register: Callable[[], object]) -> None:
    """`register` is called whenever an operator is missed. It adds nothing to those that are known by now."""
    _ready.update(_operators)
    _deferred.append(register)


def _everything() -> dict[str, Operator]:
    for register in _deferred:
        register()
    return _operators


def full_name(name: str) -> str:
    return name if "." in name else f"tf.{name}"


def entry(name: str) -> Operator:
    """The operator's record, which is made if there is none."""
    op = full_name(name)
    return _operators.get(op) or _operators.setdefault(op, Operator(op))


def _attach(
    role: str, names: tuple[str, ...], misfits: tuple[type[Exception], ...] = _MISFITS
) -> Callable[[Function], Function]:
    def register(function: Function) -> Function:
        part = Part(function, misfits)
        for operator in map(entry, names):
            if getattr(operator, role) is not None:
                raise InternalError(f"the {role} of {operator.op} is registered twice")
            setattr(operator, role, part)
        return function

    return register


def kernel(
    *names: str, symbolic: slice | None = None, effect: bool = False, fold: bool = True
) -> Callable[[Function], Function]:
    """Register a NumPy kernel. It returns an array, or a tuple or list for several outputs; types are cast for it.

    `symbolic` selects the inputs on which the kernel also works as object arrays of `Dim`s, so that shape arithmetic
    folds. `effect` marks an operator that changes state. `fold=False` keeps it even when its inputs are constant.
    A kernel with the keyword `state` gets a dictionary that lasts from call to call, and subgraphs arrive as
    functions from arrays to a list of arrays. One with the keyword `out` may get an operand that has the type and
    shape of the result, and that it may overwrite with that.
    """
    for operator in map(entry, names):
        operator.symbolic, operator.effect, operator.fold = symbolic, effect, fold
    return _attach("kernel", names, KERNEL_MISFITS)


def shape_rule(*names: str) -> Callable[[Function], Function]:
    return _attach("shape_rule", names)


def decomposition(*names: str) -> Callable[[Function], Function]:
    return _attach("decomposition", names)


def lowering(*names: str) -> Callable[[Function], Function]:
    return _attach("lowering", names)


def axes_rule(*names: str, data: slice = FIRST_INPUT) -> Callable[[AxesRule], AxesRule]:
    """`data` selects the inputs that are transposed. A rule that raises `Unsupported` has declined."""

    def register(rule: AxesRule) -> AxesRule:
        for operator in map(entry, names):
            operator.axes = (rule, data)
        return rule

    return register


def declare_signature(name: str, text: str) -> None:
    """Describe an operator that TensorFlow's registry lacks, in the form of schema/tensorflow/signatures.txt."""
    entry(name).signature = parse_signature(text)


def find(op: str) -> Operator | None:
    """`op` is a full name."""
    if op in _ready:
        return _ready[op]
    return _ready.setdefault(op, _operators[op]) if op in _everything() else None


def run_kernel_of(name: str, attrs: Mapping[str, Any], *inputs: Any) -> Any:
    """For a kernel that is defined by that of another TensorFlow operator."""
    operator = find(f"tf.{name}")
    if operator is None or operator.kernel is None:
        raise InternalError(f"{name} has no NumPy kernel")
    return operator.kernel(attrs, *map(np.asarray, inputs))


def all_operators() -> list[Operator]:
    return [_operators[op] for op in sorted(_everything())]


def signature_of(name: str) -> OpSignature | None:
    """That of a TensorFlow operator, also if it cannot be converted."""
    if name in signature_lines():
        return tensorflow_signature(name)
    operator = find(f"tf.{name}")
    return operator.signature if operator else None


def check_operators(ops: Iterable[str]) -> None:
    """Refuse a full name that no dialect has, with the near names."""
    for op in ops:
        dialect, _, name = op.partition(".")
        if not (dialect == "tf" and name in signature_lines()) and find(op) is None:
            known = [other.name for other in all_operators() if other.op.startswith(f"{dialect}.")]
            check_names([name], known, f"an operator in {dialect}")


def is_pure(op: str) -> bool:
    """Whether the operator's results depend on its inputs alone."""
    operator = find(op)
    return operator is not None and operator.signature is not None and not operator.signature.stateful


def has_effect(node: Node) -> bool:
    """Whether the node must run although nothing reads its outputs."""
    if _has_own_effect(node):
        return True
    subgraphs = node.subgraphs()
    return bool(subgraphs) and any(_has_own_effect(inner) for graph in all_graphs(subgraphs) for inner in graph)


def _has_own_effect(node: Node) -> bool:
    operator = find(node.op)
    if operator is not None or node.dialect != "tf":
        return node.effect or (operator is not None and operator.effect)
    # An unknown operator with no outputs exists only for its effect, and one that is given a resource may change it.
    return not node.outputs or any(value.dtype.name == "resource" for value in node.inputs)
