"""Files from TensorFlow's converter, and edits of them through LiteRT's bindings, which share no code with ours."""

import zipfile
from functools import cache

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from support import TESTDATA

_ARCHIVE = TESTDATA / "tflite_models.zip"
with zipfile.ZipFile(_ARCHIVE) as _archive:
    NAMES = [name.removesuffix(".tflite") for name in _archive.namelist()]


@cache
def theirs(name):
    with zipfile.ZipFile(_ARCHIVE) as archive:
        return archive.read(f"{name}.tflite")


def unpacked(data):
    return schema.ModelT.InitFromPackedBuf(bytearray(data))


def packed(model):
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def table(name, /, **fields):
    made = getattr(schema, f"{name}T")()
    assert fields.keys() <= vars(made).keys()
    vars(made).update(fields)
    return made


def one_operator(name, inputs, output_shape, options=None, version=1):
    """An input is a shape, an array, or the fields of a tensor with its bytes as `data`. The first is the model's."""
    tensors, buffers = [], [table("Buffer")]
    for number, given in enumerate((*inputs, output_shape)):
        fields = dict(given) if isinstance(given, dict) else {"shape": list(given)}
        if isinstance(given, np.ndarray):
            fields = {"shape": list(given.shape), "type": getattr(schema.TensorType, given.dtype.name.upper())}
            fields["data"] = given.tobytes()
        if "data" in fields:
            buffers.append(table("Buffer", data=np.frombuffer(fields.pop("data"), np.uint8)))
            fields["buffer"] = len(buffers) - 1
        tensors.append(table("Tensor", name=f"t{number}", **fields))
    operator = table("Operator", inputs=list(range(len(inputs))), outputs=[len(inputs)], builtinOptions=options)
    operator.builtinOptionsType = getattr(schema.BuiltinOptions, type(options).__name__[:-1]) if options else 0
    code = getattr(schema.BuiltinOperator, name)
    codes = [table("OperatorCode", builtinCode=code, deprecatedBuiltinCode=min(code, 127), version=version)]
    graph = table("SubGraph", tensors=tensors, inputs=[0], outputs=[len(inputs)], operators=[operator])
    return table("Model", version=3, operatorCodes=codes, subgraphs=[graph], buffers=buffers)


def _plain(item):
    if isinstance(item, np.ndarray | list):
        return [_plain(element) for element in item]
    return {name: _plain(field) for name, field in vars(item).items()} if hasattr(item, "__dict__") else item


def program(data):
    """All that the file's signatures compute, without the order of its tensors, buffers and subgraphs."""
    model = unpacked(data)

    def tensor(graph, index):
        found = graph.tensors[index]
        buffer, scales = model.buffers[found.buffer], found.quantization
        content = data[buffer.offset :][: buffer.size] if buffer.data is None else bytes(buffer.data)
        scales = _plain([scales.scale, scales.zeroPoint]) if scales and scales.scale is not None else None
        shapes = _plain(found.shape) or [], _plain(found.shapeSignature) or _plain(found.shape) or []
        return content or found.name, found.type, shapes, scales, found.isVariable, _plain(found.sparsity)

    def operator(graph, found):
        code, options = model.operatorCodes[found.opcodeIndex], _plain(found.builtinOptions) or {}
        called = {name: subgraph(number) for name, number in options.items() if name.endswith("SubgraphIndex")}
        ends = [[index >= 0 and tensor(graph, index) for index in part] for part in (found.inputs, found.outputs)]
        inner = [tensor(graph, index)[1:4] for index in _plain(found.intermediates) or ()]
        return (
            code.builtinCode,
            code.customCode,
            code.version,
            options | called,
            _plain(found.customOptions),
            ends,
            inner,
        )

    def subgraph(number):
        graph = model.subgraphs[number]
        ends = [[tensor(graph, index) for index in part] for part in (graph.inputs, graph.outputs)]
        return ends, [operator(graph, found) for found in graph.operators]

    def names(entry):
        graph = model.subgraphs[entry.subgraphIndex]
        return [{end.name: tensor(graph, end.tensorIndex) for end in part} for part in (entry.inputs, entry.outputs)]

    return subgraph(0), {x.signatureKey: (names(x), subgraph(x.subgraphIndex)) for x in model.signatureDefs or ()}


def inner_tensor(data, name, *inputs):
    plain = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    interpreter = Interpreter(
        model_content=data, experimental_op_resolver_type=plain, experimental_preserve_all_tensors=True
    )
    interpreter.allocate_tensors()
    for detail, array in zip(interpreter.get_input_details(), inputs, strict=True):
        interpreter.set_tensor(detail["index"], array)
    interpreter.invoke()
    return interpreter.get_tensor(next(x["index"] for x in interpreter.get_tensor_details() if x["name"] == name))
