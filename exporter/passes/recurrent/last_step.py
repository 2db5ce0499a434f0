"""A loop need not collect its outputs in a list if only the last is read."""

from __future__ import annotations

from tflite_exporter.graph.prune import prune
from tflite_exporter.operators.tf.array.reshaping import RESHAPES, constant_shape
from tflite_exporter.passes.recurrent.parts import is_filled_with, range_of
from tflite_exporter.passes.recurrent.scan import Scan
from tflite_exporter.schema.ir.dims import Shape, Size, at_most
from tflite_exporter.schema.ir.graph import Node, Value


def drop_needless_lists(scan: Scan) -> None:
    """The loop's variables may have other positions afterwards."""
    for position, items in enumerate(list(scan.loop.outputs)):
        if row := scan.collected(position):
            readers = _last_rows(items, scan.steps)
        elif (row := scan.overwritten(position)) and _is_carried(scan, position, row):
            readers = [items]
        else:
            continue
        if readers and all(constant_shape(value.dims) is not None for value in readers):
            last = _last_value(scan, position, row)
            for value in readers:
                sizes = constant_shape(value.dims)
                value.replace_uses(last if last.shape == value.shape else scan.after().tf.Reshape(last, sizes))
    prune(scan.graph)


def _is_carried(scan: Scan, position: int, row: Value) -> bool:
    """Whether another variable ends as this row, also if the loop takes no step."""
    if row not in scan.body.outputs:
        return False
    starts = scan.loop.inputs[position], scan.loop.inputs[scan.body.outputs.index(row)]
    return at_most(1, scan.steps) or all(is_filled_with(start, 0) for start in starts)


def _last_value(scan: Scan, position: int, row: Value) -> Value:
    if row not in scan.body.outputs:
        scan.add_variable(scan.before().tf.GatherV2(scan.loop.inputs[position], 0, 0), row)
    return scan.loop.outputs[scan.body.outputs.index(row)]


def _last_rows(items: Value, steps: Size) -> list[Value]:
    """The tensors that hold the list's last row, with its elements in order, unless another row is read too."""
    found = []
    # Each view holds all of the list, with time moved to some axis.
    views = [(items, 0)]
    for view, time_axis in views:
        for node, position in view.uses:
            if not node.outputs or position or node.output.shape is None:
                return []
            part = range_of(node.output)
            if part and (part.axis, part.length) == (time_axis, 1) and part.start in (-1, steps - 1):
                found.append(node.output)
            elif (moved := _time_axis_after(node, time_axis)) is not None:
                views.append((node.output, moved))
            else:
                return []
    return found


def _time_axis_after(node: Node, time_axis: int) -> int | None:
    """If the node only moves the axis of time, or adds, drops or moves axes of size 1."""
    before, after = node.inputs[0].dims, node.output.dims
    if node.op == "tf.Transpose" and node.inputs[1].constant is not None:
        order = [axis % len(before) for axis in node.inputs[1].ints()]
        others = [axis for axis in order if axis != time_axis and before[axis] != 1]
        return order.index(time_axis) if others == sorted(others) else None
    old, new = _long_axes(before), _long_axes(after)
    if node.op in RESHAPES and time_axis in old and [before[axis] for axis in old] == [after[axis] for axis in new]:
        return new[old.index(time_axis)]
    return None


def _long_axes(shape: Shape) -> list[int]:
    return [axis for axis, size in enumerate(shape) if size != 1]
