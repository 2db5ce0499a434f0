"""Checks that a pass has left a sound graph. It runs where TFLITE_EXPORTER_CHECK is set, as it is in the tests."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator

from tflite_exporter.operators.core.builtin import Scale, traits
from tflite_exporter.schema.errors import InternalError, InvalidNode
from tflite_exporter.schema.ir.check import structural_faults
from tflite_exporter.schema.ir.dims import Shape, broadcast, may_equal, static_size
from tflite_exporter.schema.ir.graph import Graph, Node, Value
from tflite_exporter.schema.tflite.options import option_defaults

ENABLED = bool(os.environ.get("TFLITE_EXPORTER_CHECK"))


def check(graphs: Iterable[Graph], culprit: str) -> None:
    """`culprit` names the pass or rule that ran last."""
    for graph in graphs:
        for fault in (*structural_faults(graph), *(f"{node}: {f}" for node in graph for f in builtin_faults(node))):
            raise InternalError(f"after {culprit}, {fault}")


def check_replacement(old: Value, new: Value, culprit: str) -> None:
    if old.dtype is not new.dtype or not _may_match(old.shape, new.shape):
        raise InternalError(f"{culprit} replaces {old} with {new}")


def _may_match(first: Shape | None, second: Shape | None) -> bool:
    return first is None or second is None or (len(first) == len(second) and all(map(may_equal, first, second)))


def builtin_faults(node: Node) -> Iterator[str]:
    builtin = traits(node)
    if not builtin.name:
        return
    if unknown := sorted(node.attrs.keys() - option_defaults(builtin.options).keys()):
        yield f"it has no option {unknown[0]}"
    data, results = node.inputs[builtin.data], node.outputs[builtin.data_outputs]
    if (builtin.elementwise or builtin.selects) and len({value.dtype for value in (*data, *results)}) > 1:
        yield "its data has several types"
    if builtin.scale is Scale.SHARED and len({value.quantization for value in (*data, *results)}) > 1:
        yield "its data has several scales"
    if builtin.elementwise and all(value.shape is not None for value in node.inputs):
        try:
            if not _may_match(broadcast(*(value.dims for value in node.inputs)), node.output.shape):
                yield f"its inputs do not give {node.output}"
        except InvalidNode as error:
            yield str(error)
    if builtin.reshapes and len({static_size(node.inputs[0].shape), static_size(node.output.shape)} - {None}) > 1:
        yield f"{node.inputs[0]} cannot become {node.output}"
    if builtin.subgraphs:
        first, second = (node.attrs[name] for name in builtin.subgraphs)
        passed = node.inputs[len(node.inputs) - len(second.inputs) :]
        for ends in ((passed, first.inputs, second.inputs), (node.outputs, second.outputs)):
            if len({tuple(value.dtype for value in values) for values in ends}) > 1:
                yield "its subgraphs take or give other types than it does"
