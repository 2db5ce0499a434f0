"""Finds the variables of a stateful LSTM that the fused kernel's own state can replace."""

from __future__ import annotations

from tflite_exporter.passes.control_flow.unobserved_variables import accesses_by_resource
from tflite_exporter.passes.recurrent.lstm_cells import Cell
from tflite_exporter.passes.recurrent.scan import Scan
from tflite_exporter.schema.ir.dims import is_static
from tflite_exporter.schema.ir.dtypes import STRING
from tflite_exporter.schema.ir.graph import Node
from tflite_exporter.schema.ir.model import Model


def kept_state(model: Model, scan: Scan, cell: Cell) -> list[Node]:
    """The nodes that start, read and write the cell's two variables, or none if the variables must stay."""
    # The interpreter clears the kernel's state whenever it plans its memory again, as it does for another input size.
    is_fixed = all(is_static(value.shape) and value.dtype is not STRING for value in scan.graph.inputs)
    if not is_fixed or all(signature.graph is not scan.graph for signature in model.signatures):
        return []
    hidden, cell_state = (_accesses(model, scan.loop, position) for position in (cell.output, cell.cell_state))
    return hidden + cell_state if hidden and cell_state else []


def _accesses(model: Model, loop: Node, position: int) -> list[Node]:
    """The accesses of a variable that starts as zeros, and only carries this loop state from call to call."""
    read = loop.inputs[position].only_from("tf.ReadVariableOp")
    if read is None or model.initializer is None:
        return []
    users = next((nodes for nodes in accesses_by_resource(model).values() if read in nodes), [])
    writes = [node for node in users if node.op == "tf.AssignVariableOp"]
    stores = [node for node in writes if node.inputs[1] is loop.outputs[position]]
    starts = [node for node in model.initializer if node in writes and node.inputs[1].is_all(0)]
    return users if (len(users), len(stores), len(starts)) == (3, 1, 1) else []
