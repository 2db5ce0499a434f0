"""Places tensors in memory as the planner of TFLite Micro does."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from tflite_exporter.operators.composites.lstm import CELL_STATE
from tflite_exporter.schema.ir.dtypes import FLOAT32, INT16, RESOURCE
from tflite_exporter.schema.ir.graph import Graph, Node, Value, all_graphs
from tflite_exporter.schema.tflite.detection import is_detection

_ALIGNMENT = 16
INT_BYTES, _POINTER_BYTES = 4, 8
_REDUCTIONS = ("MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_ALL")
_LSTM_BUFFERS = 4


class Buffer(NamedTuple):
    size: int
    # The steps of the model during which it is in use.
    first: int
    last: int


def aligned(size: int) -> int:
    return -(-size // _ALIGNMENT) * _ALIGNMENT


def tensor_bytes(value: Value) -> int:
    return aligned(_elements(value) * (INT_BYTES if value.dtype is RESOURCE else value.dtype.itemsize))


def is_planned(value: Value) -> bool:
    """Constants stay in the file, and variables and their handles have memory of their own."""
    return value.constant is None and value.role is None and not value.made_by("tfl.VAR_HANDLE")


def scratch_bytes(node: Node) -> list[int]:
    """The buffers that a reference kernel needs while it runs, in the order in which it asks for them."""
    return list(map(aligned, _scratch_requests(node)))


def _scratch_requests(node: Node) -> list[int]:
    if is_detection(node):
        _, boxes, columns = map(int, node.inputs[1].dims)
        limit, classes = (node.attrs["options"][name] for name in ("max_detections", "num_classes"))
        words_per_box = (4, columns, 1, 1, limit, limit, 1, limit, max(classes, limit), min(boxes, limit))
        return [boxes, *(boxes * words * INT_BYTES for words in words_per_box)]
    if node.kind in _REDUCTIONS:
        sums = [_elements(node.output)] if node.kind in ("MEAN", "SUM") and node.output.dtype is not FLOAT32 else []
        return [count * INT_BYTES for count in (*sums, node.inputs[0].rank, _elements(node.inputs[1]))]
    if node.kind == "TRANSPOSE_CONV" and node.output.dtype is not FLOAT32:
        return [_elements(node.output) * (8 if node.output.dtype is INT16 else 4)]
    if node.kind == "UNIDIRECTIONAL_SEQUENCE_LSTM":
        return [tensor_bytes(node.inputs[CELL_STATE])] * _LSTM_BUFFERS
    if node.kind == "SVDF":
        filtered = int(node.output.dims[0]) * int(node.inputs[1].dims[0])
        counts = [filtered] if node.output.dtype is FLOAT32 else [filtered, _elements(node.output)]
        return [count * INT_BYTES for count in counts]
    if node.kind == "MIRROR_PAD":
        return [node.output.rank * INT_BYTES] * 2
    return [len(node.inputs) * _POINTER_BYTES] if node.kind == "ADD_N" else []


def _elements(value: Value) -> int:
    return math.prod(map(int, value.dims))


def buffers_of(root: Graph) -> list[Buffer]:
    """The buffers of `root` and its subgraphs, which share one plan."""
    first: dict[Value | Node, int] = {}
    last: dict[Value | Node, int] = {}
    step = 0
    for begins, used, advances in _events(root):
        step += advances
        for item in begins:
            first.setdefault(item, step)
        last.update(dict.fromkeys(used, step))
    graphs = all_graphs([root])
    sizes: list[tuple[int, Value | Node]]
    sizes = [(tensor_bytes(value), value) for graph in graphs for value in graph.values() if is_planned(value)]
    sizes += [(size, node) for graph in graphs for node in graph for size in scratch_bytes(node)]
    return [Buffer(size, first[owner], last[owner]) for size, owner in sizes if size]


class _Event(NamedTuple):
    # The tensors, and the nodes for their scratch buffers, whose life starts here, and those that are alive here.
    begins: Iterable[Value | Node]
    used: Iterable[Value | Node]
    starts_step: bool


def _events(root: Graph) -> Iterator[_Event]:
    """A node's operands and results live while its subgraphs run."""
    pending: list[Graph | Node | _Event] = [root]
    while pending:
        item = pending.pop()
        if isinstance(item, Graph):
            yield _Event(item.inputs, item.inputs, starts_step=True)
            pending += [_Event(item.outputs, item.outputs, starts_step=False), *reversed(list(item))]
        elif isinstance(item, Node):
            yield _Event((item, *item.outputs), (), starts_step=True)
            pending += [_Event((), (item, *item.inputs, *item.outputs), starts_step=False), *item.subgraphs()[::-1]]
        else:
            yield item


def planned_bytes(buffers: list[Buffer]) -> int:
    """The largest buffer goes first, of equal ones the later, and takes the lowest gap that is free in its life."""
    taken: dict[int, list[tuple[int, int]]] = {}
    height = 0
    for _, buffer in sorted(enumerate(buffers), key=lambda item: (item[1].size, item[0]), reverse=True):
        life = [taken.setdefault(step, []) for step in range(buffer.first, buffer.last + 1)]
        offset = 0
        for start, stop in sorted({span for spans in life for span in spans}):
            if start - offset >= buffer.size:
                break
            offset = max(offset, stop)
        for spans in life:
            spans.append((offset, offset + buffer.size))
        height = max(height, offset + buffer.size)
    return height
