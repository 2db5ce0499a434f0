import numpy as np
from flatbuffers import flexbuffers

from support import Net, noise
from tflite_exporter import OperatorKey
from tflite_exporter.schema.ir import dtypes
from tflite_exporter.schema.ir.constant import Constant
from tflite_exporter.schema.tensorflow.protos.graph_pb2 import NodeDef
from tflite_exporter.schema.tensorflow.tensors import ShapeAttr
from tflite_exporter.schema.tflite import bindings
from tflite_exporter.writer.payloads import custom_payload

CUSTOM = OperatorKey.for_tensorflow_op("Mine")


def test_scalars_and_lists():
    kept = {"text": "é", "count": -3, "rate": 0.25, "on": True, "sizes": (1, 300), "rates": (0.5,), "names": ("a", "b")}
    left_out = {"empty": (), "flags": (True,), "types": (dtypes.INT32,), "function": None}
    payload = custom_payload(CUSTOM, {**kept, **left_out}, 1)
    assert flexbuffers.Loads(payload) == {name: list(v) if isinstance(v, tuple) else v for name, v in kept.items()}
    options = flexbuffers.GetRoot(payload).AsMap
    assert options["on"].IsBool
    assert all(options[name].IsTypedVector for name in ("sizes", "rates", "names"))


def test_a_type_is_tflites_number():
    assert custom_payload(CUSTOM, {"T": dtypes.FLOAT32}, 1).hex() == "540001030101010004022401"
    assert flexbuffers.Loads(custom_payload(CUSTOM, {"T": dtypes.INT32}, 1)) == {"T": 2}
    assert flexbuffers.Loads(custom_payload(CUSTOM, {}, 1)) == {}


def test_shapes_and_tensors_reach_the_file_mangled():
    net = Net()
    attrs = {
        "size": ShapeAttr((2, -1)),
        "sizes": (ShapeAttr(()), ShapeAttr(None)),
        "table": Constant.of(np.uint8([65])),
    }
    data = net.convert(net.op("Mine", net.input(noise(2)), **attrs), allow_custom_ops=True).data
    (operator,) = bindings.generated().ModelT.InitFromPackedBuf(data).subgraphs[0].operators
    assert flexbuffers.Loads(bytes(operator.customOptions)) == {
        "size": "tfshape$dim { size: 2 } dim { size: -1 }",
        "sizes": ["tfshape$", "tfshape$unknown_rank: true"],
        "table": 'tftensor$dtype: DT_UINT8 tensor_shape { dim { size: 1 } } tensor_content: "A"',
    }


def test_a_flex_payload_is_two_strings():
    key = OperatorKey.for_tensorflow_op("Erf", allow_flex_ops=True)
    root = flexbuffers.GetRoot(custom_payload(key, {"T": dtypes.FLOAT32, "limit": -1.0}, 2))
    assert not root.IsTypedVector
    name, serialized = root.AsVector
    assert (name.AsString, serialized.IsString) == ("Erf", True)
    node = NodeDef.FromString(serialized.AsStringBytes)
    assert (node.name, node.op, list(node.input)) == ("", "Erf", ["", ""])
    assert (node.attr["T"].type, node.attr["limit"].f) == (1, -1.0)
