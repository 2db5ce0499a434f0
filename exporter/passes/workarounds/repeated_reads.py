"""XNNPACK crashes on an operator that takes one read of a variable twice, so each operand gets its own."""

from tflite_exporter.schema.ir.graph import Node
from tflite_exporter.schema.ir.model import Model


def separate_reads(model: Model) -> None:
    for read in (node for node in model.nodes() if node.op == "tfl.READ_VARIABLE"):
        for user, index in list(read.output.uses):
            if user.op != "return" and user.inputs.index(read.output) < index:
                again = Node(read.op, read.inputs, [read.output.type.new()], {}, read.name)
                again.insert_before(read)
                user.set_input(index, again.output)
