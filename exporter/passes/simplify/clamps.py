"""Merges chains of bounds into one activation, and fuses that into the operator before it."""

from __future__ import annotations

import math
from operator import attrgetter

from tflite_exporter.graph.rewrite import Rules
from tflite_exporter.operators.core.builtin import Trait, all_builtins, traits
from tflite_exporter.operators.core.lowerer import Lowerer
from tflite_exporter.passes.matching import (
    RESHAPE,
    float_constant_operand,
    has_activation,
    only_from,
    remake,
    reshape_like,
)
from tflite_exporter.schema.ir.dtypes import FLOAT32
from tflite_exporter.schema.ir.graph import Node, Value
from tflite_exporter.schema.tflite.options import enum_members

MERGE = Rules(Lowerer)
FUSE = Rules(Lowerer)
_CLAMPS: tuple[str | Trait, ...] = (attrgetter("clamp"), "tfl.MAXIMUM", "tfl.MINIMUM")


def _bounds(node: Node | None) -> tuple[float, float] | None:
    if node is None or node.output.dtype is not FLOAT32:
        return None
    if traits(node).clamp:
        return traits(node).clamp
    constant = float_constant_operand(node)
    if constant is None or constant.array.size != 1:
        return None
    return (constant.item(), math.inf) if node.op == "tfl.MAXIMUM" else (-math.inf, constant.item())


@MERGE.on(*_CLAMPS)
def bounds_as_activation(b: Lowerer, node: Node) -> Value | None:
    outer = _bounds(node)
    if outer is None:
        return None
    inner = only_from(node.inputs[0], *_CLAMPS)
    choices = [] if traits(node).clamp else [(node.inputs[0], outer)]
    if inner is not None and (first := _bounds(inner)):
        choices.insert(0, (inner.inputs[0], (max(first[0], outer[0]), min(first[1], outer[1]))))
    for x, bounds in choices:
        for activation in all_builtins():
            if activation.clamp == bounds:
                return b.builtin(activation.name, x)
    return None


@FUSE.on(lambda builtin: builtin.clamp and builtin.name in enum_members("fused_activation_function"))
def fuse_activation(b: Lowerer, node: Node) -> Value | None:
    reshape = only_from(node.inputs[0], RESHAPE)
    host = only_from((reshape or node).inputs[0], attrgetter("fuses_activation"))
    if host is None or has_activation(host) or node.output.dtype is not FLOAT32:
        return None
    result = remake(b, host, fused_activation_function=node.kind)
    return reshape_like(b, result, reshape) if reshape else result
