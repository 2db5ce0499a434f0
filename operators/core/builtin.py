"""What is known of each TFLite builtin. Each is declared once, in the file of its family."""

from __future__ import annotations

import enum
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, TypeAlias

from tflite_exporter.operators.core.registry import FIRST_INPUT, all_operators, check_operators, entry, find
from tflite_exporter.schema.errors import InternalError
from tflite_exporter.schema.ir.dtypes import DType
from tflite_exporter.schema.ir.graph import Node, Value
from tflite_exporter.schema.tflite.options import option_defaults

Condition: TypeAlias = Callable[[Node], bool]
ALL_OUTPUTS = slice(None)
NO_OUTPUTS = slice(0)


class Scale(enum.Enum):
    """What a quantized kernel demands of its scales and zero points."""

    FREE = enum.auto()
    # The data inputs and the data outputs all have the same.
    SHARED = enum.auto()


class Product(enum.Enum):
    """How a layer multiplies patches of its first input, whose channels are last, by a matrix of weights."""

    DENSE = enum.auto()
    CONVOLUTION = enum.auto()
    DEPTHWISE = enum.auto()


class Weights(NamedTuple):
    """Which inputs are the weights and the bias, and which axis of the weights runs over the output's channels."""

    position: int
    bias: int | None
    channel_axis: int | None
    product: Product | None = None


class Builtin(NamedTuple):
    """The traits of a builtin. Passes ask for these, and do not keep lists of names."""

    name: str
    # The name of its options table in the TFLite schema. A node's attributes are that table's fields.
    options: str = ""
    # The types that the `data` inputs may have, without quantization. Empty means any.
    types: Sequence[DType] = ()
    data: slice = FIRST_INPUT
    # The outputs that have the type of the data inputs.
    data_outputs: slice = ALL_OUTPUTS
    # It only moves, picks or compares elements, so it may run in any type that holds them exactly.
    selects: bool = False
    elementwise: bool = False
    # The inputs that may have a smaller shape than the result.
    broadcasts: slice | None = None
    # It changes the shape, and keeps the elements in order.
    reshapes: bool = False
    # It combines the elements along the axes in its second input, and has the option keep_dims.
    reduces: bool = False
    # Its result jumps, so that the last digit of an input may matter.
    steps: bool = False
    # A positive factor on one channel of its input is the same factor on that channel of its output.
    homogeneous: bool = False
    fuses_activation: bool = False
    # It does nothing but hold its input within these bounds.
    clamp: tuple[float, float] | None = None
    # Beyond these inputs, its result changes by less than half a step of int8.
    saturation: tuple[float, float] | None = None
    # The options that hold its subgraphs.
    subgraphs: tuple[str, ...] = ()
    max_rank: int | None = None
    # Missing inputs up to this count are written as absent.
    min_inputs: int = 0
    # The first condition that holds gives the version; otherwise it is 1.
    versions: Sequence[tuple[int, Condition]] = ()
    # The types of quantized activations for which the runtime has a kernel.
    quantized: Sequence[DType] = ()
    # A mapping gives the (scale, zero point) that the output must have, for each quantized type.
    scale: Scale | Mapping[DType, tuple[float, int]] = Scale.FREE
    weights: Weights | None = None
    # Its result may differ between two runs on the same inputs, or it changes state.
    stateful: bool = False
    effect: bool = False

    def version(self, node: Node) -> int:
        return next((version for version, holds in self.versions if holds(node)), 1)


Trait: TypeAlias = Callable[[Builtin], object]
_builtins: dict[str, Builtin] = {}
_NO_TRAITS = Builtin("", data=slice(0), data_outputs=NO_OUTPUTS)


def declare(*builtins: Builtin) -> None:
    for builtin in builtins:
        op = f"tfl.{builtin.name}"
        if op in _builtins:
            raise InternalError(f"{op} is declared twice")
        _builtins[op] = builtin
        entry(op).effect = builtin.effect


def all_builtins() -> list[Builtin]:
    return [_builtins[operator.op] for operator in all_operators() if operator.op in _builtins]


def builtin_named(name: str) -> Builtin:
    if find(op := f"tfl.{name}") is None:
        check_operators([op])
    return _builtins[op]


def builtin_node(builtin: str, inputs: Sequence[Value], output: Value, name: str = "", **options: object) -> Node:
    """For a graph that is built without rules. Options that are left out have their defaults."""
    return Node(f"tfl.{builtin}", inputs, [output], option_defaults(builtin_named(builtin).options) | options, name)


def is_declared(name: str) -> bool:
    return find(f"tfl.{name}") is not None and f"tfl.{name}" in _builtins


def traits(node: Node | None) -> Builtin:
    """Anything but a builtin has none."""
    if node is None or not (node.op.startswith("tfl.") and find(node.op)):
        return _NO_TRAITS
    return _builtins.get(node.op, _NO_TRAITS)


def product_of(node: Node) -> Product | None:
    weights = traits(node).weights
    return weights.product if weights else None


def always(node: Node) -> bool:
    return True


def takes(*dtypes: DType, index: int = 0) -> Condition:
    return lambda node: node.inputs[index].dtype in dtypes


def gives(*dtypes: DType, index: int = 0) -> Condition:
    return lambda node: node.outputs[index].dtype in dtypes


def typed(first: DType, second: DType, output: DType) -> Condition:
    return lambda node: (node.inputs[0].dtype, node.inputs[1].dtype, node.output.dtype) == (first, second, output)


def rank_above(rank: int, index: int = 0) -> Condition:
    return lambda node: len(node.inputs[index].shape or ()) > rank


def option(name: str) -> Condition:
    return lambda node: node.attrs.get(name) not in (None, 0, "NONE")


def is_quantized(index: int = 0) -> Condition:
    return lambda node: node.inputs[index].quantization is not None


def both(*conditions: Condition) -> Condition:
    return lambda node: all(holds(node) for holds in conditions)


def negated(condition: Condition) -> Condition:
    return lambda node: not condition(node)
