"""Rewrites int8 products as uint8 ones for onnxruntime, whose int8 kernels saturate on x86 without VNNI."""

from __future__ import annotations

from tflite_exporter.schema.ir.dtypes import INT8, INT32, UINT8, DType
from tflite_exporter.schema.onnx.protos.model_pb2 import AttributeProto, GraphProto, NodeProto
from tflite_exporter.schema.onnx.tensors import TYPE_NUMBERS

# The positions of each quantized operand and of its zero point. None stands for the output.
INTEGER_PRODUCTS: dict[str, list[tuple[int | None, int]]] = {
    "ConvInteger": [(0, 2), (1, 3)],
    "DynamicQuantizeLSTM": [(1, 9), (2, 11)],
    "DynamicQuantizeMatMul": [(1, 3)],
    "MatMulInteger": [(0, 2), (1, 3)],
    "MatMulIntegerToFloat": [(0, 4), (1, 5)],
    "MatMulNBits": [],
    "QAttention": [(0, 6), (1, 7)],
    "QGemm": [(0, 2), (3, 5), (None, 8)],
    "QLinearConv": [(0, 2), (3, 5), (None, 7)],
    "QLinearMatMul": [(0, 2), (3, 5), (None, 7)],
}
_SHIFT, _MIDDLE = "unsigned/shift", "unsigned/middle"
_INT_ATTRIBUTE = 2


def make_exact(graph: GraphProto) -> None:
    """Add 128 to the int8 operands of products and to their zero points, which leaves the real numbers as they are."""
    signed = {weight.name for weight in graph.initializer if weight.data_type == TYPE_NUMBERS[INT8]}
    for name, dtype in ((_SHIFT, INT32), (_MIDDLE, UINT8)):
        graph.initializer.add(name=name, data_type=TYPE_NUMBERS[dtype], int32_data=[128])
    for number, node in enumerate(list(graph.node)):
        for attribute in node.attribute:
            # At other levels, MatMulNBits may round its float input to a coarser type.
            if attribute.name == "accuracy_level":
                attribute.i = 0
        for data, zero_point in INTEGER_PRODUCTS.get(node.op_type, ()):
            names = [*node.input, *[""] * (zero_point + 1 - len(node.input))]
            if names[zero_point] not in signed and (data is None or names[data] not in signed):
                continue
            for position in (data, zero_point):
                unsigned = f"unsigned/{number}/{position}"
                if position is None:
                    graph.node.extend(_shifted(unsigned, "Sub", INT8, node.output[0]))
                    node.output[0] = unsigned
                elif names[position]:
                    graph.node.extend(_shifted(names[position], "Add", UINT8, unsigned))
                    names[position] = unsigned
                else:
                    names[position] = _MIDDLE
            node.input[:] = names


def _shifted(source: str, op: str, dtype: DType, result: str) -> list[NodeProto]:
    def cast(name: str, to: DType, output: str) -> NodeProto:
        attribute = AttributeProto(name="to", type=_INT_ATTRIBUTE, i=TYPE_NUMBERS[to])
        return NodeProto(op_type="Cast", input=[name], output=[output], attribute=[attribute])

    wide, moved = f"{result}/wide", f"{result}/moved"
    return [
        cast(source, INT32, wide),
        NodeProto(op_type=op, input=[wide, _SHIFT], output=[moved]),
        cast(moved, dtype, result),
    ]
