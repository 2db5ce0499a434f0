"""The nodes that early TensorFlow 2 models store as layers."""

from __future__ import annotations

from typing import Any

from tflite_exporter.operators.core import registry
from tflite_exporter.readers.keras.call import LayerCall
from tflite_exporter.readers.keras.kinds import layer
from tflite_exporter.readers.keras.signatures import not_understood
from tflite_exporter.readers.keras.values import leaves
from tflite_exporter.schema.errors import InvalidNode
from tflite_exporter.schema.ir.graph import Value


@layer("TensorFlowOpLayer", casts="none")
def _raw_node(
    call: LayerCall, inputs: Any, *, node_def: dict[str, Any], constants: dict[str, Any] | None = None
) -> list[Value]:
    from google.protobuf import json_format

    from tflite_exporter.schema.tensorflow.attributes import FunctionRef, decode_attrs
    from tflite_exporter.schema.tensorflow.protos.graph_pb2 import NodeDef

    try:
        node = json_format.ParseDict(node_def, NodeDef(), ignore_unknown_fields=True)
    except json_format.Error as error:
        raise InvalidNode(f"its node_def is not a NodeDef: {error}") from error
    attrs = decode_attrs(node.attr)
    if registry.find(f"tf.{node.op}") is None or any(isinstance(attr, FunctionRef) for attr in attrs.values()):
        raise not_understood(f"the operator {node.op}")
    operands = leaves(inputs)
    for position, constant in sorted((constants or {}).items(), key=lambda entry: int(entry[0])):
        operands.insert(int(position), constant)
    if signature := registry.signature_of(node.op):
        signature.check_kinds(attrs)
    return call.b.op(node.op, *operands, **attrs)
