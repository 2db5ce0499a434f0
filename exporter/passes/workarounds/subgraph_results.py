"""Works around how the runtime prepares subgraphs and hands over their results. No rewrite may follow it."""

from __future__ import annotations

import numpy as np

from tflite_exporter.graph.prune import add_loop_variable
from tflite_exporter.operators.core.lowerer import Lowerer
from tflite_exporter.operators.tf.control.dense_list import broadcast_sources
from tflite_exporter.passes.workarounds.empty_sizes import EmptySizes, find_empty_sizes, sizes_of
from tflite_exporter.schema.ir.constant import Constant
from tflite_exporter.schema.ir.dims import Dim, is_static, known_sizes
from tflite_exporter.schema.ir.dtypes import BOOL, INT32, INT64
from tflite_exporter.schema.ir.graph import Graph, Node, TensorType, Value
from tflite_exporter.schema.ir.model import Model

# These run as soon as shapes are known, if their inputs are known by then.
_COMPUTED_EARLY = (
    *("ADD", "BROADCAST_ARGS", "CONCATENATION", "GATHER", "MUL", "RANGE", "RANK", "REDUCE_PROD"),
    *("RESHAPE", "SHAPE", "STRIDED_SLICE", "TILE"),
)


def protect_subgraph_results(model: Model) -> None:
    callers = [node for node in model.nodes() if node.op in ("tfl.WHILE", "tfl.IF")]
    if not callers:
        return
    sized, empty = _computed_from_shapes(model), find_empty_sizes(model)
    for node in callers:
        if node.op == "tfl.WHILE":
            cond, body = node.subgraphs()
            _copy_moved_variables(body)
            if _tests_changing_shape(cond, body) or _may_fail_on_nothing(body, empty[body]):
                _prepare_only_when_run(body)
            if _may_hide_growth(node, body):
                _force_resizing(node, cond, body)
        else:
            branches = node.subgraphs()
            for branch in branches:
                _compute_each_result(branch)
            guarded = [
                branch
                for branch in branches
                if (node.inputs[0] in sized and _may_not_fit(branch)) or _may_fail_on_nothing(branch, empty[branch])
            ]
            for branch in guarded:
                _prepare_only_when_run(branch)
            if not guarded and _may_come_to_differ(*branches):
                add_run_time_size(branches[0], branches[0].end)


def _computed_from_shapes(model: Model) -> set[Value]:
    found: set[Value] = set()
    for node in model.nodes():
        if node.kind in ("SHAPE", "RANK") or not found.isdisjoint(node.inputs):
            found.update(value for value in node.outputs if value.dtype in (BOOL, INT32, INT64) or value.shape == ())
            for subgraph in node.subgraphs():
                given = zip(reversed(node.inputs), reversed(subgraph.inputs), strict=False)
                found.update(inner for outer, inner in given if outer in found)
    return found


def _may_not_fit(branch: Graph) -> bool:
    return any(not is_static(value.shape) for node in branch for value in node.inputs)


def _tests_changing_shape(cond: Graph, body: Graph) -> bool:
    """As a loop does that halves a picture while it is large enough."""
    variables = zip(cond.inputs, body.inputs, body.outputs, strict=True)
    changed = (tested for tested, before, after in variables if before.shape != after.shape)
    return any(node.op == "tfl.SHAPE" for value in changed for node, _ in value.uses)


def _may_fail_on_nothing(subgraph: Graph, empty: EmptySizes) -> bool:
    """GATHER, which is how a loop reads its sequence, can be prepared for an empty one."""
    return any(
        empty.may_be_empty([value])
        and any(node.op != "tfl.GATHER" and node is not subgraph.end for node, _ in value.uses)
        for value in subgraph.inputs
    )


def _may_come_to_differ(first: Graph, second: Graph) -> bool:
    """While the branches' results have equal shapes, IF points them at the caller's memory.

    If a resize makes them differ, it writes through those stale pointers. A size that is only known at run time keeps
    it from ever doing the first.
    """
    pairs = [(x.shape, y.shape) for x, y in zip(first.outputs, second.outputs, strict=True)]
    return any((x is None or x != y) and not (is_static(x) and is_static(y)) for x, y in pairs)


def _prepare_only_when_run(subgraph: Graph) -> None:
    """IF and WHILE prepare all their subgraphs, so one fails even on the shapes that its condition keeps from it.

    Preparing pauses at the first result whose size is not known until it is computed.
    """
    add_run_time_size(subgraph, subgraph.end.next)


def add_run_time_size(graph: Graph, before: Node) -> None:
    """Add a cheap node whose result's size is not known until it is computed."""
    b = Lowerer(graph)
    b.move_before(before)
    like = [TensorType(INT32, (Dim(),)), TensorType(INT32, (1,))]
    b.builtin_outputs("UNIQUE", b.constant([0]), like=like, idx_out_type=INT32)
    before.previous.effect = True


def _copy_moved_variables(body: Graph) -> None:
    """WHILE copies results over the body's inputs one by one, so an input must not be another variable's result."""
    inputs = set(body.inputs)
    for index, value in enumerate(body.outputs):
        if value in inputs and value is not body.inputs[index]:
            body.end.set_input(index, _copy_by_reshape(body, value))


def _may_hide_growth(loop: Node, body: Graph) -> bool:
    """WHILE takes two shapes for equal if their first sizes add up to 1, as when an empty tensor gains a row."""
    given = {size for size in sizes_of(body.inputs) if isinstance(size, Dim)}
    for start, before, after in zip(loop.inputs, body.inputs, body.outputs, strict=True):
        if before is after or before.shape == after.shape == ():
            continue
        if not (start.shape and before.shape and after.shape):
            return True
        first, later = start.shape[0], after.shape[0]
        # Two batch sizes that meet in a loop are not known to be equal, but neither is empty in practice.
        batches = isinstance(first, Dim) and (later in given or broadcast_sources(later))
        if before.shape[0] != later and not batches:
            return True
    return False


def _force_resizing(node: Node, cond: Graph, body: Graph) -> None:
    """Add a variable whose change of shape WHILE cannot miss."""
    first, later = (Value.of(Constant.of(np.zeros(size), INT32)) for size in (2, 3))
    add_loop_variable(node, first, TensorType(INT32, (Dim(),)))
    for graph in (cond, body):
        graph.inputs.append(Value(INT32, (Dim(),)))
    body.outputs = [*body.outputs, later]


def _compute_each_result(branch: Graph) -> None:
    """IF points each result at the caller's memory just before the branch runs.

    That loses a tensor which is two results, and one which the runtime computed earlier, from shapes alone.
    """
    early: set[Value] = set()
    for node in branch:
        if node.kind in ("SHAPE", "RANK") or all(value.constant is not None or value in early for value in node.inputs):
            early.update(value for value in node.outputs if node.inputs)
    seen = set()
    for index, value in enumerate(branch.outputs):
        if value in early and value.producer is not None and value.producer.kind in _COMPUTED_EARLY:
            b = Lowerer(branch)
            branch.end.set_input(index, b.builtin("SELECT_V2", b.constant(True), value, value, like=value))
        elif value in seen and value.producer is not None:
            branch.end.set_input(index, _copy_by_reshape(branch, value))
        seen.add(value)


def _copy_by_reshape(graph: Graph, value: Value) -> Value:
    b = Lowerer(graph)
    sizes = known_sizes(value.shape)
    if sizes is not None and sizes.count(None) + sizes.count(0) <= 1:
        shape = b.constant([-1 if size is None else size for size in sizes], INT32)
    else:
        shape = b.tf.Shape(value)
    return b.builtin("RESHAPE", value, shape, like=value)
