"""Reads the objects of a running TensorFlow or Keras. Neither is imported unless the caller has such an object."""

from __future__ import annotations

import contextlib
import importlib
import os
import weakref
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from tflite_exporter.base.scratch import scratch_folder
from tflite_exporter.base.selection import Selection, plain_name
from tflite_exporter.readers.formats import open_source, read_model
from tflite_exporter.readers.keras_calls import call_model, input_specs
from tflite_exporter.readers.live_oracles import function_keys, functions_oracle, keras_model_oracle, starting_state
from tflite_exporter.readers.oracle import LiveReader
from tflite_exporter.readers.source import GRAPH_DEF, KERAS, Source, errors_in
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


def live_source(candidate: Any) -> Source | None:
    """For a Keras model, a `tf.function` with an input signature, a concrete function, or a list of those."""
    if _is_keras_model(candidate):
        return keras_source(candidate)
    functions = list(candidate) if isinstance(candidate, list | tuple) else [candidate]
    if not any(hasattr(f, "captured_inputs") or hasattr(f, "get_concrete_function") for f in functions):
        return None
    return functions_source([_traced(f) if getattr(f, "input_signature", None) is not None else f for f in functions])


def keras_source(keras_model: Any) -> Source:
    reader = LiveReader(partial(_read_keras_model, keras_model), partial(keras_model_oracle, keras_model))
    return Source(KERAS, "the Keras model", read=reader)


def custom_code_source(source: Source, path: str, selection: Selection) -> Source:
    """A Keras file whose classes the user's module defines. Keras loads it, and it is traced."""
    from tflite_exporter.readers.keras.custom_code import load_with_code

    keras_model = load_with_code(source, path, selection)

    def read() -> Model:
        try:
            model = _read_traced(keras_model)
        except ConverterError:
            raise
        except Exception as error:
            raise ConverterError(f"TensorFlow cannot trace it with the classes of {path}: {error}") from error
        model.files = [*filter(None, [source.path]), path]
        return model

    return Source(KERAS, source.label, read=LiveReader(read, partial(keras_model_oracle, keras_model)))


def functions_source(functions: Sequence[Any], owner: Any = None) -> Source:
    """Lookup tables are looked for in `owner`."""
    reader = LiveReader(partial(_read_functions, functions, owner), partial(functions_oracle, functions))
    return Source(GRAPH_DEF, "the functions", read=reader)


def session_source(session: Any, inputs: Sequence[Any], outputs: Sequence[Any]) -> Source:
    """It is read at once, because the session may be closed by the time of the conversion."""
    with errors_in("the session"):
        model = _read_session(session, inputs, outputs)
    return Source(GRAPH_DEF, "the session", read=lambda: model)


def _traced(function: Any) -> Any:
    try:
        return function.get_concrete_function()
    except Exception as error:
        raise ConverterError(f"TensorFlow cannot trace the function: {error}") from error


def _read_functions(functions: Sequence[Any], owner: Any) -> Model:
    if (
        not isinstance(functions, Sequence)
        or not functions
        or not all(hasattr(f, "captured_inputs") for f in functions)
    ):
        raise ConverterError("a list of concrete functions is needed; make each with `get_concrete_function(...)`")
    keys = function_keys(functions)
    if len(set(keys)) != len(keys):
        raise ConverterError(f"the functions are named {', '.join(keys)}; give each a name of its own")
    captures = _Captures([variable for function in functions for variable in function.variables], owner)
    model = Model([_read_function(key, f, captures) for key, f in zip(keys, functions, strict=True)])
    set_start_values(model, captures.contents)
    return model


def _read_session(session: Any, inputs: Sequence[Any], outputs: Sequence[Any]) -> Model:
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


def _read_keras_model(keras_model: Any) -> Model:
    """Save the model and read that file, which is fast. A model with Python code in it is traced instead."""
    if not _is_keras_model(keras_model):
        raise ConverterError(f"a Keras model is needed, not a {type(keras_model).__name__}")
    problems = []
    for way, read in (("`save`", _read_saved), ("tracing", _read_traced)):
        # Both run the user's code, which may raise anything.
        try:
            return read(keras_model)
        except Exception as error:
            problems.append(f"through {way}: {error}")
    raise ConverterError("it cannot be read " + "; nor ".join(problems))


def _read_saved(keras_model: Any) -> Model:
    from tflite_exporter.readers.keras.oracle import has_bytecode
    from tflite_exporter.readers.keras.storage import open_file

    with contextlib.ExitStack() as cleanup:
        path = os.path.join(cleanup.enter_context(scratch_folder()), "model.keras")
        keras_model.save(path)
        # Bytecode has only the names of its globals, and tracing sees what they are.
        if has_bytecode(open_file(open_source(path)).config):
            raise ConverterError("it has a function in bytecode")
        model = read_model(open_source(path)._replace(label="its file"), Selection())
        # Weights are read late, so the file must last as long as the model.
        weakref.finalize(model, cleanup.pop_all().close)
    return model


def _read_traced(keras_model: Any) -> Model:
    tf, specs = importlib.import_module("tensorflow"), input_specs(keras_model)
    names = [spec.name or f"args_{position}" for position, spec in enumerate(specs)]
    signature = [tf.TensorSpec(spec.shape, spec.dtype, name) for spec, name in zip(specs, names, strict=True)]
    function = tf.function(lambda *inputs: call_model(keras_model, inputs), input_signature=signature)
    with starting_state(keras_model):
        model = _read_functions([function.get_concrete_function()], keras_model)
    model.signatures[0].input_names[:] = names
    return model


def _is_keras_model(candidate: Any) -> bool:
    return hasattr(candidate, "save") and hasattr(candidate, "layers")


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
                f"the function captures the resource {name!r}, which is not a variable. If it is a lookup table, "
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
