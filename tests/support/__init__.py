"""Builds small GraphDefs, converts them and runs the results."""

import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType

import tflite_exporter
from tflite_exporter.operators.core.registry import signature_of
from tflite_exporter.schema.ir import dtypes
from tflite_exporter.schema.ir.constant import Constant
from tflite_exporter.schema.tensorflow.attributes import encode_attrs
from tflite_exporter.schema.tensorflow.protos.graph_pb2 import GraphDef
from tflite_exporter.schema.tensorflow.tensors import ShapeAttr
from tflite_exporter.writer.flatbuffer import write_model

ROOT = Path(__file__).parents[2]
TESTDATA = ROOT / "testdata"


def noise(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).normal(size=shape).astype(np.float32)


def as_array(data):
    """Python's numbers become float32 or int32."""
    if isinstance(data, np.ndarray | np.generic):
        return np.asarray(data)
    array = np.asarray(data)
    return array.astype({"f": np.float32, "i": np.int32}.get(array.dtype.kind, array.dtype))


class Net:
    """A GraphDef under construction. Tensors are names; any other input of `op` becomes a constant."""

    def __init__(self):
        self.graph_def = GraphDef()
        self.graph_def.versions.producer = 1000
        self.types = {}
        self.feeds = {}

    def input(self, example, shape=..., name=None):
        """A placeholder that `run` feeds with `example`. In `shape`, None is an unknown dimension."""
        example = as_array(example)
        sizes = example.shape if shape is ... else shape and tuple(-1 if size is None else size for size in shape)
        dtype = dtypes.from_numpy(example.dtype)
        name = self.op("Placeholder", name=name or f"x{len(self.feeds)}", dtype=dtype, shape=ShapeAttr(sizes))
        self.feeds[name] = example
        return name

    def const(self, data, name=None):
        constant = Constant.of(as_array(data))
        return self.op("Const", name=name, dtype=constant.dtype, value=constant)

    def op(self, op, *inputs, name=None, **attrs):
        """Returns the node's name, which is also its first output."""
        inputs = [item if isinstance(item, str) else self.const(item) for item in inputs]
        name = name or f"{op}_{len(self.graph_def.node)}"
        data_types = [self.types[item] for item in inputs if not item.startswith("^")]
        signature = signature_of(op)
        attrs = signature.bind(data_types, attrs) if signature else attrs
        for port, dtype in enumerate(signature.output_types(attrs) if signature else data_types[:1]):
            self.types[f"{name}:{port}"] = dtype
            self.types.setdefault(name, dtype)
        self.graph_def.node.add(name=name, op=op, input=inputs, attr=encode_attrs(attrs))
        return name

    def convert(self, *outputs, **options):
        return tflite_exporter.convert(self.graph_def, inputs=list(self.feeds), outputs=outputs, **options)

    def check(self, *outputs, expected=None, **options):
        """Convert, verify on the examples, and compare with `expected` if given. Returns the operator counts."""
        result = self.convert(*outputs, sample=self.feeds, **options)
        assert result.report.verification.status == "passed", result.report.verification
        results = run(result.data, *self.feeds.values())
        for got, other in zip(results, run(result.data, *self.feeds.values(), xnnpack=False), strict=True):
            assert_same(other, got)
        if expected is not None:
            for got, wanted in zip(results, expected if len(outputs) > 1 else [expected], strict=True):
                assert_same(got, wanted)
        return operator_counts(result)


def written(model):
    """The bytes of a model of builtins."""
    with tempfile.TemporaryDirectory() as folder:
        write_model(model, f"{folder}/model.tflite")
        return Path(folder, "model.tflite").read_bytes()


def operator_counts(result):
    counts = Counter()
    for key, count in result.report.operators.items():
        counts[key.name] += count
    return dict(counts)


def run(data, *inputs, xnnpack=True, reference=False):
    """The outputs of a .tflite model's first subgraph."""
    resolver = OpResolverType.AUTO if xnnpack else OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    resolver = OpResolverType.BUILTIN_REF if reference else resolver
    interpreter = Interpreter(model_content=data, experimental_op_resolver_type=resolver)
    feeds = list(zip(interpreter.get_input_details(), map(as_array, inputs), strict=True))
    for detail, array in feeds:
        if tuple(detail["shape"]) != array.shape:
            interpreter.resize_tensor_input(detail["index"], array.shape)
    interpreter.allocate_tensors()
    for detail, array in feeds:
        if array.size:
            interpreter.set_tensor(detail["index"], array)
    interpreter.invoke()
    return [interpreter.get_tensor(detail["index"]) for detail in interpreter.get_output_details()]


def assert_same(got, expected, tolerance=1e-3):
    got, expected = np.asarray(got), np.asarray(expected)
    assert got.shape == expected.shape
    if got.dtype.kind in "fc":
        sizes = np.abs(expected[np.isfinite(expected) & (expected != 0)]).astype(np.float64)
        typical = max(np.median(sizes) if sizes.size else 0, 0.01)
        np.testing.assert_allclose(got, expected, rtol=tolerance, atol=tolerance * typical)
    elif got.dtype.kind in "OS":
        assert got.astype("S").tolist() == expected.astype("S").tolist()
    else:
        np.testing.assert_array_equal(got, expected)
