"""The recorded ONNX cases, and small models made of our own messages."""

import io
import zipfile

import numpy as np

from support import TESTDATA
from tflite_exporter.schema.ir import dtypes
from tflite_exporter.schema.onnx.protos.model_pb2 import AttributeProto, ModelProto, NodeProto, TensorProto
from tflite_exporter.schema.onnx.tensors import TYPE_NUMBERS

_CASES = zipfile.Path(TESTDATA / "onnx/cases.zip")
CASE_NAMES = sorted(member.name.removesuffix(".onnx") for member in _CASES.iterdir() if member.name.endswith(".onnx"))


def recorded_model(name):
    return (_CASES / f"{name}.onnx").read_bytes()


def recorded_runs(name):
    """For each run, the inputs and onnxruntime's outputs, by name."""
    runs = {}
    for key, array in np.load(io.BytesIO((_CASES / f"{name}.npz").read_bytes())).items():
        run, _, tensor = key.partition("/")
        runs.setdefault(run, {})[tensor] = array
    return list(runs.values())


def weight(name, array):
    number = TYPE_NUMBERS[dtypes.from_numpy(array.dtype)]
    return TensorProto(name=name, dims=array.shape, data_type=number, raw_data=array.tobytes())


def node(op, inputs, outputs, name="", domain="", **attrs):
    """Names are separated by spaces, and attributes are integers or floats."""
    attributes = [
        AttributeProto(name=key, type=2, i=attr) if isinstance(attr, int) else AttributeProto(name=key, type=1, f=attr)
        for key, attr in attrs.items()
    ]
    return NodeProto(
        op_type=op, input=inputs.split(), output=outputs.split(), name=name, domain=domain, attribute=attributes
    )


def declare(infos, name, shape, dtype=dtypes.FLOAT32):
    tensor = infos.add(name=name).type.tensor_type
    tensor.elem_type = TYPE_NUMBERS[dtype]
    tensor.shape.SetInParent()
    for size in shape:
        tensor.shape.dim.add(**{"dim_param" if isinstance(size, str) else "dim_value": size})


def model(nodes, inputs, outputs="y", weights=()):
    """`inputs` has the shape of each, by name."""
    proto = ModelProto(
        ir_version=8, opset_import=[{"version": 17}], graph={"name": "test", "node": nodes, "initializer": weights}
    )
    for name, shape in inputs.items():
        declare(proto.graph.input, name, shape)
    for name in outputs.split():
        proto.graph.output.add(name=name).type.tensor_type.elem_type = TYPE_NUMBERS[dtypes.FLOAT32]
    return proto
