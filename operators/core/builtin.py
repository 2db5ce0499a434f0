"""What is known of each TFLite builtin. Each is declared once, in the file of its family."""

from __future__ import annotations

import enum
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, TypeAlias

from tflite_exporter.operators.core.registry import FIRST_INPUT, declare_effect
from tflite_exporter.schema.ir.dtypes import DType
from tflite_exporter.schema.ir.graph import Node

Condition: TypeAlias = Callable[[Node], bool]
ALL_OUTPUTS = slice(None)
NO_OUTPUTS = slice(0)


class Scale(enum.Enum):
    """What a quantized kernel demands of its scales and zero points."""

    FREE = enum.auto()
    # The data inputs and the data outputs all have the same.
    SHARED = enum.auto()


class Weights(NamedTuple):
    """Which inputs are the weights and the bias, and which axis of the weights has a scale for each channel."""

    position: int
    bias: int | None
    channel_axis: int | None


class Builtin(NamedTuple):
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


_builtins: dict[str, Builtin] = {}


def declare(*builtins: Builtin) -> None:
    for builtin in builtins:
        _builtins[builtin.name] = builtin
        if builtin.effect:
            declare_effect(f"tfl.{builtin.name}")


def all_builtins() -> Mapping[str, Builtin]:
    return _builtins


def builtin_of(node: Node) -> Builtin | None:
    return all_builtins().get(node.kind) if node.op.startswith("tfl.") else None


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
