"""Replaces a loop of LSTM cells with one fused operator for each cell."""

from __future__ import annotations

from collections.abc import Sequence

from tflite_exporter.graph.prune import prune
from tflite_exporter.operators.core.builder import Builder
from tflite_exporter.operators.core.registry import has_effect
from tflite_exporter.operators.tf.array.reshaping import RESHAPES
from tflite_exporter.passes.control_flow.unobserved_variables import remove_variable
from tflite_exporter.passes.recurrent.kept_state import kept_state
from tflite_exporter.passes.recurrent.lstm_cells import Cell, find_cells
from tflite_exporter.passes.recurrent.scan import Scan, scans
from tflite_exporter.passes.recurrent.worth import is_worth_fusing
from tflite_exporter.schema.ir.dims import is_static
from tflite_exporter.schema.ir.graph import Value
from tflite_exporter.schema.ir.model import Model
from tflite_exporter.schema.tflite.state import STATEFUL_ENTRY

_SWAP_TIME_AND_BATCH = [1, 0, 2]


def fuse_lstms(model: Model) -> None:
    for scan in scans(model):
        if scan.steps != 0 and not has_effect(scan.loop):
            cells = find_cells(scan)
            if cells and is_worth_fusing(cells, model.goal):
                _fuse(model, scan, cells)


def _fuse(model: Model, scan: Scan, cells: Sequence[Cell]) -> None:
    """Nothing changes if the model reads a result that the kernel does not give, such as the last cell state."""
    loop, body = scan.loop, scan.body
    kept = {cell.output: kept_state(model, scan, cell) for cell in cells}
    accesses = [node for nodes in kept.values() for node in nodes]
    outputs = [body.outputs[cell.output] for cell in cells]
    read = [at for at, result in enumerate(loop.outputs) if any(user not in accesses for user, _ in result.uses)]
    if any(at not in kept and scan.collected(at) not in outputs for at in read):
        return
    # One stateless step is better inlined, where an initial state of zeros folds the recurrent weights away.
    if scan.steps == 1 and not accesses:
        return
    b = scan.before()
    # For each cell's output in the body: the fused operator's output for all steps, and its time axis.
    fused: dict[Value, tuple[Value, int]] = {}
    for cell, output in zip(cells, outputs, strict=True):
        x, time_axis = fused.get(cell.x) or _in_best_layout(b, cell.x)
        weights = map(b.constant, cell.weights)
        if kept[cell.output]:
            y = b.composite.StatefulLstm(x, *weights, time_major=time_axis == 0)
        else:
            starts = loop.inputs[cell.output], loop.inputs[cell.cell_state]
            y = b.composite.Lstm(x, *starts, *weights, time_major=time_axis == 0)
        fused[output] = y, time_axis
    for at in read:
        y, time_axis = fused[scan.collected(at) or body.outputs[at]]
        if at in kept:
            result = _last_step(b, y, time_axis)
        else:
            result = b.tf.Transpose(y, _SWAP_TIME_AND_BATCH) if time_axis else y
        loop.outputs[at].replace_with(result)
    if accesses:
        remove_variable(model, accesses)
        model.metadata[STATEFUL_ENTRY] = b"1"
    prune(scan.graph)


def _in_best_layout(b: Builder, x: Value) -> tuple[Value, int]:
    """The time-major sequence `x` in the layout that suits the kernel best, and its time axis then.

    The kernel runs a whole batch at once only if time comes first. A batch of one stays as the model has it.
    """
    reversal = x.made_by("tf.ReverseV2")
    backward = reversal is not None and reversal.inputs[1].is_all(0)
    forward = reversal.inputs[0] if reversal and backward else x
    if x.dims[1] != 1 or not forward.made_by("tf.Transpose", *RESHAPES):
        return x, 0
    batch_first = b.tf.Transpose(forward, _SWAP_TIME_AND_BATCH)
    return b.tf.ReverseV2(batch_first, [1]) if backward else batch_first, 1


def _last_step(b: Builder, y: Value, time_axis: int) -> Value:
    if is_static(y.shape):
        # In TFLite Micro this takes less arena than a strided slice, and a dense layer absorbs the reshape.
        begin = [y.dims[axis] - 1 if axis == time_axis else 0 for axis in range(3)]
        sizes = [1 if axis == time_axis else size for axis, size in enumerate(y.dims)]
        return b.tf.Reshape(b.tf.Slice(y, begin, sizes), [y.dims[1 - time_axis], y.dims[2]])
    others = 0b111 ^ 1 << time_axis
    begin = [-1 if axis == time_axis else 0 for axis in range(3)]
    masks = {"begin_mask": others, "end_mask": others, "shrink_axis_mask": 1 << time_axis}
    return b.tf.StridedSlice(y, begin, [0, 0, 0], [1, 1, 1], **masks)
