"""Reads the objects of a running TensorFlow or Keras. It only calls their methods, and imports neither."""

from __future__ import annotations

import os
import tempfile
import weakref
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from tflite_exporter.base.selection import Selection, plain_name
from tflite_exporter.readers.formats import open_source, read_model
from tflite_exporter.readers.tensorflow.frozen import FrozenGraph
from tflite_exporter.readers.tensorflow.node_index import parse_endpoint
from tflite_exporter.readers.tensorflow.resources import ResourceImporter, handles_in, set_start_values
from tflite_exporter.schema.errors import ConverterError
from tflite_exporter.schema.ir import dtypes
from tflite_exporter.schema.ir.constant import Constant
from tflite_exporter.schema.ir.model import DEFAULT_SIGNATURE, Model, Signature
from tflite_exporter.schema.tensorflow.attributes import encode_attrs
from tflite_exporter.schema.tensorflow.protos.graph_pb2 import GraphDef, NodeDef
from tflite_exporter.schema.tensorflow.tensors import ShapeAttr


def read_concrete_functions(functions: Sequence[Any], owner: Any = None) -> Model:
    """One function is `serving_default`; several keep their names. Lookup tables are looked for in `owner`."""
    if (
        not isinstance(functions, Sequence)
        or not functions
        or not all(hasattr(f, "captured_inputs") for f in functions)
    ):
        raise ConverterError("a list of concrete functions is needed; make each with `get_concrete_function(...)`")
    keys = [DEFAULT_SIGNATURE] if len(functions) == 1 else [function.graph.name for function in functions]
    if len(set(keys)) != len(keys):
        raise ConverterError(f"the functions are named {', '.join(keys)}; give each a name of its own")
    captures = _Captures([variable for function in functions for variable in function.variables], owner)
    model = Model([_read_function(key, f, captures) for key, f in zip(keys, functions, strict=True)])
    set_start_values(model, captures.contents)
    return model


def read_session(session: Any, inputs: Sequence[Any], outputs: Sequence[Any]) -> Model:
    """The variables start with the values that they have in the session now."""
    if not hasattr(session, "run") or not all(hasattr(tensor, "op") for tensor in (*inputs, *outputs)):
        raise ConverterError("a session and two lists of its tensors are needed")
    graph = _graph_of(session.graph)
    importer = ResourceImporter(graph.index, graph.library)
    model = Model([_signature(DEFAULT_SIGNATURE, graph, importer, inputs, outputs)])
    model.initializer = importer.table_initializer(model)
    nodes = graph.index.nodes
    reads = {
        node.input[0]: name for name, node in nodes.items() if node.op == "ReadVariableOp" and len(node.input) == 1
    }
    variables = {name: node for name, node in handles_in(model).items() if node.kind == "VarHandleOp"}
    try:
        arrays = session.run({name: f"{reads.get(node.name, node.name)}:0" for name, node in variables.items()})
    except Exception as error:
        raise ConverterError(f"the session cannot give its variables; initialise or restore them: {error}") from error
    set_start_values(model, {name: [_constant(array)] for name, array in arrays.items()})
    return model


def read_keras_model(keras_model: Any) -> Model:
    """Its own file is quick to write and read. A model with Python code in it is traced by `export` instead."""
    if not hasattr(keras_model, "save") or not hasattr(keras_model, "layers"):
        raise ConverterError(f"a Keras model is needed, not a {type(keras_model).__name__}")
    folder = tempfile.TemporaryDirectory()
    problems = []
    for write, name in (("save", "model.keras"), ("export", "saved_model")):
        path = os.path.join(folder.name, name)
        try:
            getattr(keras_model, write)(path)
            model = read_model(open_source(path), Selection(signatures=[DEFAULT_SIGNATURE] * (write == "export")))
        except Exception as error:
            problems.append(f"through `{write}`: {str(error).removeprefix(f'{path}: ')}")
        else:
            # Weights are read late, so the files must last as long as the model.
            weakref.finalize(model, folder.cleanup)
            _order_inputs(model.signatures[0], [tensor.name for tensor in getattr(keras_model, "inputs", None) or ()])
            return model
    folder.cleanup()
    raise ConverterError("it cannot be read " + "; nor ".join(problems))


def _order_inputs(signature: Signature, names: list[str]) -> None:
    """An export forgets the order of a model's inputs."""
    by_name = dict(zip(signature.input_names, signature.graph.inputs, strict=True))
    if sorted(names) == sorted(by_name):
        signature.input_names[:], signature.graph.inputs = names, [by_name[name] for name in names]


class _Captures:
    """The tensors that functions close over, as nodes. Functions that share a variable share its name."""

    def __init__(self, variables: Iterable[Any], owner: Any) -> None:
        self.contents: dict[str, list[Constant]] = {}
        self._variables = {id(variable.handle): variable for variable in variables}
        self._owner = owner
        self._nodes: dict[int, tuple[str, dict[str, Any]]] = {}

    def node(self, name: str, tensor: Any) -> NodeDef:
        if id(tensor) not in self._nodes:
            self._nodes[id(tensor)] = self._describe(name, tensor)
        op, attrs = self._nodes[id(tensor)]
        return NodeDef(name=name, op=op, attr=encode_attrs(attrs))

    def _describe(self, name: str, tensor: Any) -> tuple[str, dict[str, Any]]:
        if tensor.dtype.name != "resource":
            constant = _constant(tensor.numpy())
            return "Const", {"dtype": constant.dtype, "value": constant}
        variable = self._variables.get(id(tensor))
        if variable is not None:
            name = f"{plain_name(variable.name)}_{len(self.contents)}"
            self.contents[name] = [_constant(variable.numpy())]
            sizes = None if variable.shape.rank is None else tuple(-1 if n is None else n for n in variable.shape)
            return "VarHandleOp", {
                "shared_name": name,
                "dtype": self.contents[name][0].dtype,
                "shape": ShapeAttr(sizes),
            }
        table = _find_table(self._owner, tensor)
        if table is None:
            raise ConverterError(
                f"the function captures the resource {name!r}, which is no variable. If it is a lookup table, "
                "pass the object that holds it as the second argument; or else convert a SavedModel"
            )
        name = f"table_{len(self.contents)}"
        keys, values = (_constant(part.numpy()) for part in table.export())
        # The order of an export changes from run to run.
        order = np.argsort(keys.array)
        self.contents[name] = [Constant.of(part.array[order], part.dtype) for part in (keys, values)]
        return "HashTableV2", {"shared_name": name, "key_dtype": keys.dtype, "value_dtype": values.dtype}


def _find_table(owner: Any, handle: Any) -> Any:
    """Search the attributes of `owner`, and of the TensorFlow objects and containers in them."""
    pending, seen = [owner], {id(owner)}
    for item in pending:
        if hasattr(type(item), "export") and getattr(item, "resource_handle", None) is handle:
            return item
        if isinstance(item, Mapping | list | tuple):
            parts = list(item.values() if isinstance(item, Mapping) else item)
        else:
            parts = list(vars(item).values()) if hasattr(item, "_trackable_children") else []
        pending += [part for part in parts if id(part) not in seen]
        seen.update(map(id, parts))
    return None


def _read_function(key: str, function: Any, captures: _Captures) -> Signature:
    graph = _graph_of(function.graph)
    count = len(function.inputs) - len(function.captured_inputs)
    for inner, outer in zip(function.inputs[count:], function.captured_inputs, strict=True):
        graph.index.nodes[inner.op.name] = captures.node(inner.op.name, outer)
    importer = ResourceImporter(graph.index, graph.library)
    targets = [operation.name for operation in function.graph.control_outputs]
    signature = _signature(key, graph, importer, function.inputs[:count], function.outputs, targets)
    results = function.structured_outputs
    named = isinstance(results, Mapping) and all(hasattr(result, "dtype") for result in results.values())
    named = named and len(results) == len(function.outputs)
    names = list(map(str, sorted(results))) if named else [f"output_{at}" for at in range(len(function.outputs))]
    return signature._replace(output_names=names)


def _signature(
    key: str,
    graph: FrozenGraph,
    importer: ResourceImporter,
    inputs: Sequence[Any],
    outputs: Sequence[Any],
    targets: Sequence[str] = (),
) -> Signature:
    input_names, output_names = ([plain_name(tensor.name) for tensor in tensors] for tensors in (inputs, outputs))
    endpoints = [graph.index.lookup(name, "input") for name in input_names]
    feeds = {endpoint: graph.feed(endpoint, infer=False) for endpoint in endpoints}
    imported = importer.graph(key, feeds, list(map(parse_endpoint, output_names)), targets)
    return Signature(key, imported, input_names, output_names)


def _graph_of(live_graph: Any) -> FrozenGraph:
    return FrozenGraph(GraphDef.FromString(live_graph.as_graph_def(add_shapes=True).SerializeToString()))


def _constant(content: Any) -> Constant:
    return Constant.of(content, dtypes.STRING) if isinstance(content, bytes) else Constant.of(np.asarray(content))
