"""The FlexBuffer options of custom and Flex operators."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from flatbuffers import flexbuffers

from tflite_exporter.operators.core.key import OperatorKey
from tflite_exporter.schema.ir.constant import Constant
from tflite_exporter.schema.ir.dtypes import DType
from tflite_exporter.schema.tensorflow.attributes import encode_attrs
from tflite_exporter.schema.tensorflow.mangling import mangle_shape, mangle_tensor
from tflite_exporter.schema.tensorflow.protos.graph_pb2 import NodeDef
from tflite_exporter.schema.tensorflow.tensors import ShapeAttr, encode_shape, encode_tensor


def custom_payload(key: OperatorKey, options: Mapping[str, Any], input_count: int) -> bytes:
    builder = flexbuffers.Builder()
    if key.is_flex_op:
        node = NodeDef(op=key.flex_tensorflow_op, input=[""] * input_count, attr=encode_attrs(options))
        with builder.Vector():
            _add(builder, key.flex_tensorflow_op)
            _add_string(builder, node.SerializeToString(deterministic=True))
    else:
        with builder.Map():
            for name, option in sorted(options.items()):
                if _is_expressible(option):
                    builder.Key(name)
                    _add(builder, option)
    return bytes(builder.Finish())


def _is_expressible(option: Any) -> bool:
    if type(option) in (tuple, list):
        return bool(option) and type(option[0]) in (str, bytes, int, float, ShapeAttr, Constant)
    return isinstance(option, str | bytes | int | float | DType | ShapeAttr | Constant)


def _add(builder: Any, option: Any) -> None:
    # FlexBuffers have no shapes or tensors, so these travel as mangled strings.
    if isinstance(option, ShapeAttr):
        builder.String(mangle_shape(encode_shape(option.sizes)))
    elif isinstance(option, Constant):
        builder.String(mangle_tensor(encode_tensor(option)))
    elif isinstance(option, bytes):
        _add_string(builder, option)
    elif isinstance(option, tuple | list):
        with builder.TypedVector():
            for item in option:
                _add(builder, item)
    elif isinstance(option, str):
        _add_string(builder, option.encode(errors="surrogateescape"))
    elif isinstance(option, DType):
        builder.Int(option.tflite)
    elif isinstance(option, float):
        builder.Float(option, 4)
    else:
        builder.Add(option)


def _add_string(builder: Any, data: bytes) -> None:
    # The runtime reads strings that are not UTF-8, which the builder's public method refuses.
    builder._WriteBlob(data, append_zero=True, type_=flexbuffers.Type.STRING)
