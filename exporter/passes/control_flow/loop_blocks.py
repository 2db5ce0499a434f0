"""Makes loops that fill a long list fill it block by block.

WHILE copies every variable that changes in every iteration, and no builtin can write into a subgraph's input. So a
loop that writes one row at a time would copy the whole list for each row. Here it becomes two loops: the inner one
writes into a short block, and the outer one puts each block into the list.
"""

from __future__ import annotations

from tflite_exporter.graph.prune import add_loop_variable, prune
from tflite_exporter.operators.core.builder import Builder
from tflite_exporter.operators.core.registry import is_pure
from tflite_exporter.passes.control_flow.counters import is_counter
from tflite_exporter.schema.ir.dims import Dim, static_size
from tflite_exporter.schema.ir.dtypes import BOOL, FLOAT32, INT32, INT64
from tflite_exporter.schema.ir.graph import Graph, Node, TensorType, Value, all_graphs
from tflite_exporter.schema.ir.model import Model

_BLOCK = 64
# Below either of these, copying the list costs less than a second loop does.
_MIN_ROWS = 4 * _BLOCK
_MIN_ELEMENTS = 2**13
_MAX_PADDED_RANK = 5


def fill_lists_in_blocks(model: Model) -> None:
    """Needs a specialised model. Some shapes are out of date afterwards, and lowering infers them again."""
    for graph in reversed(model.graphs()):
        for node in graph:
            if node.op == "tf.While" and not node.unsupported and _has_no_effects(node.attrs["cond"]):
                counters = {position: _row_counter(node, position) for position in range(len(node.inputs))}
                lists = {position: counter for position, counter in counters.items() if counter is not None}
                if lists:
                    _split(graph, node, lists)


def _has_no_effects(cond: Graph) -> bool:
    return all(is_pure(node.op) for graph in all_graphs([cond]) for node in graph)


def _row_counter(loop: Node, position: int) -> int | None:
    """For a long list that only gets one row written in each iteration, the position of the row counter."""
    body, rows = loop.attrs["body"], loop.inputs[position]
    write = body.outputs[position].only_from("tf.XlaDynamicUpdateSlice")
    if write is None or list(body.inputs[position].uses) != [(write, 0)] or loop.attrs["cond"].inputs[position].uses:
        return None
    if not _is_long(rows) or (write.inputs[1].shape or ())[:1] != (1,):
        return None
    index = write.inputs[2].made_by("tf.Pack") if rows.rank > 1 else write.inputs[2].producer
    if index is None or index.kind not in ("Pack", "Reshape", "ExpandDims") or index.inputs[0] not in body.inputs:
        return None
    counter = body.inputs.index(index.inputs[0])
    whole_row = all(start.is_all(0) for start in index.inputs[1 : rows.rank])
    return counter if is_counter(loop, counter) and whole_row and _starts_in_first_block(loop, counter) else None


def _starts_in_first_block(loop: Node, counter: int) -> bool:
    start = loop.inputs[counter]
    return start.constant is not None and 0 <= start.item() <= _BLOCK


def _is_long(rows: Value) -> bool:
    if not rows.shape or rows.rank > _MAX_PADDED_RANK or rows.dtype not in (FLOAT32, INT32, INT64):
        return False
    size = static_size(rows.shape)
    return isinstance(rows.dims[0], Dim) or (rows.dims[0] >= _MIN_ROWS and (size is None or size >= _MIN_ELEMENTS))


def _split(graph: Graph, loop: Node, lists: dict[int, int]) -> None:
    cond, body = loop.attrs["cond"], loop.attrs["body"]
    b = Builder(graph)
    b.move_before(loop)
    outer = b.child(f"{loop.name}/blocks", [*(value.type for value in body.inputs), TensorType(BOOL, ())])
    variables = outer.graph.inputs[:-1]
    starts = list(variables)
    for position, counter in lists.items():
        rows = outer.tf.AddV2(variables[counter], list(range(_BLOCK)))
        starts[position] = outer.tf.GatherV2(variables[position], rows, 0)
    attrs = {"cond": _until_block_is_full(b, cond), "body": _writing_into_block(body, lists)}
    outputs = [*(value.type.new() for value in starts), Value(INT32, ())]
    *results, written = outer.finish("While", [*starts, outer.constant(0)], outputs, attrs)
    for position, counter in lists.items():
        corner = [variables[counter], *[0] * (variables[position].rank - 1)]
        results[position] = outer.tf.XlaDynamicUpdateSlice(variables[position], results[position], corner)
    # The outer loop goes on for as long as the inner one fills its block.
    outer.graph.outputs = [*results, outer.tf.Equal(written, _BLOCK)]
    outer_cond = b.child(f"{loop.name}/more_blocks", [value.type for value in outer.graph.inputs]).graph
    outer_cond.outputs = outer_cond.inputs[-1:]
    loop.attrs = {"cond": outer_cond, "body": outer.graph}
    add_loop_variable(loop, b.constant(True), TensorType(BOOL, ()))
    for position, counter in lists.items():
        _add_spare_rows(b, loop, position, _BLOCK + loop.inputs[counter].item())


def _until_block_is_full(b: Builder, cond: Graph) -> Graph:
    inner = b.child(f"{cond.name}/block", [*(value.type for value in cond.inputs), TensorType(INT32, ())])
    *variables, row = inner.graph.inputs
    inner.graph.outputs = [inner.tf.LogicalAnd(inner.inline(cond, variables)[0], inner.tf.Less(row, _BLOCK))]
    return inner.graph


def _writing_into_block(body: Graph, lists: dict[int, int]) -> Graph:
    row = Value(INT32, ())
    body.inputs.append(row)
    body.outputs = [*body.outputs, Builder(body).tf.AddV2(row, 1)]
    b = Builder(body)
    for position in lists:
        ((write, _),) = body.inputs[position].uses
        b.move_before(write)
        write.set_input(2, b.value([row, *[0] * (write.output.rank - 1)]))
    prune(body)
    return body


def _add_spare_rows(b: Builder, loop: Node, position: int, count: int) -> None:
    """Pad the list before the loop and trim it afterwards, because the last block may reach past its end."""
    rows, result = loop.inputs[position], loop.outputs[position]
    b.move_before(loop)
    loop.set_input(position, b.tf.Pad(rows, [[0, count], *[[0, 0]] * (rows.rank - 1)]))
    padded = loop.outputs[position] = loop.inputs[position].type.new()
    padded.producer = loop
    b.move_before(loop.next)
    b.scope = loop.name
    result.replace_uses(b.tf.StridedSlice(padded, [0], [-count], [1]))
