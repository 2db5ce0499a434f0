"""Cuts a graph as read at tensors inside the functions that it calls."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from tflite_exporter.base.selection import Selection, plain_name
from tflite_exporter.graph.prune import remove_unused
from tflite_exporter.graph.specialise import rebuild
from tflite_exporter.operators.core.builder import Builder
from tflite_exporter.operators.tf.control.calls import CALLS
from tflite_exporter.schema.errors import ConverterError, suggestion
from tflite_exporter.schema.ir import dtypes
from tflite_exporter.schema.ir.clone import Cloner, clone_value
from tflite_exporter.schema.ir.dims import Shape, fresh_shape, known_sizes
from tflite_exporter.schema.ir.graph import Graph, Node, Value
from tflite_exporter.schema.ir.model import Signature
from tflite_exporter.schema.limits import MAX_NODES
from tflite_exporter.schema.tflite.stored import OPAQUE


class Flat(NamedTuple):
    """A copy of a signature with its calls inlined, and its tensors by their names. Nothing is folded."""

    signature: Signature
    tensors: dict[str, Value]


class _Frame(NamedTuple):
    """A function that is being inlined. `path` has the names of the calls that lead to it."""

    graph: Graph
    nodes: Iterator[Node]
    copies: dict[Value, Value]
    path: tuple[str, ...]
    call: Node | None


def flatten(signature: Signature) -> Flat:
    """Inline the calls. Where tensors share a name, each is prefixed with enough of its call path to be unique."""
    source = signature.graph
    graph = Graph(source.name, map(clone_value, source.inputs))
    found: list[tuple[tuple[str, ...], Value]] = [((value.name,), value) for value in graph.inputs]
    results_of_calls = []
    stack = [_Frame(source, iter(source), dict(zip(source.inputs, graph.inputs, strict=True)), (), None)]

    def copy_of(value: Value, frame: _Frame) -> Value:
        return frame.copies.get(value) or frame.copies.setdefault(value, clone_value(value))

    for _ in range(MAX_NODES):
        frame = stack[-1]
        node = next(frame.nodes, None)
        if node is None:
            results = [copy_of(value, frame) for value in stack.pop().graph.outputs]
            if frame.call is None:
                graph.outputs = results
                break
            stack[-1].copies.update(zip(frame.call.outputs, results, strict=True))
            if len(stack) == 1:
                results_of_calls += [(old.name, new) for old, new in zip(frame.call.outputs, results, strict=True)]
            continue
        inputs = [copy_of(value, frame) for value in node.inputs]
        function = node.attrs["f"] if node.op in CALLS else None
        if function and (len(function.inputs), len(function.outputs)) == (len(inputs), len(node.outputs)):
            arguments = dict(zip(function.inputs, inputs, strict=True))
            stack.append(_Frame(function, iter(function), arguments, (*frame.path, node.name), node))
        else:
            copy = graph.append(Node(node.op, inputs, map(clone_value, node.outputs), dict(node.attrs), node.name))
            copy.unsupported, copy.effect = node.unsupported, node.effect
            frame.copies.update(zip(node.outputs, copy.outputs, strict=True))
            found += [((*frame.path, value.name), value) for value in copy.outputs if value.name]
    else:
        raise ConverterError(f"with its functions inlined, the graph is past the limit of {MAX_NODES} nodes")
    endings = Counter(path[start:] for path, _ in found for start in range(len(path)))
    for path, value in found:
        start = next((at for at in reversed(range(len(path))) if endings[path[at:]] == 1), 0)
        value.name = "/".join(path[start:])
    return Flat(signature._replace(graph=graph), dict(results_of_calls) | {value.name: value for _, value in found})


def cut(flat: Flat, selection: Selection) -> Signature:
    """The part between the selected inputs and outputs. `flat` is changed in place and cannot be used again."""
    (key, graph, input_names, output_names), tensors = flat
    given = dict(zip(input_names, graph.inputs, strict=True))

    def find(name: str, ends: Mapping[str, Value], role: str) -> Value:
        value = ends.get(name) or tensors.get(plain_name(name))
        if value is None:
            raise ConverterError(
                f"{role} {name!r} is not the name of one tensor of signature {key!r} outside its loops and "
                f"conditionals.{suggestion(plain_name(name), [*ends, *tensors])}"
            )
        if value.dtype in dtypes.HANDLE_TYPES:
            raise ConverterError(
                f"{role} {name!r} is a variable, a table or a list; name a tensor that is read from it"
            )
        return value

    results = dict(zip(output_names, graph.outputs, strict=True))
    output_names = list(selection.outputs or output_names)
    graph.outputs = [find(name, results, "output") for name in output_names]
    settable = [name for name in selection.values if name in given or plain_name(name) in tensors]
    names = dict.fromkeys([*(given if selection.inputs is None else selection.inputs), *settable])
    inputs = {name: find(name, given, "input") for name in names}
    if len(set(inputs.values())) < len(inputs):
        raise ConverterError(f"a tensor is named twice in {', '.join(inputs)}; name each input once")
    inner = {name: value for name, value in inputs.items() if value not in graph.inputs}
    for (name, value), shape in zip(inner.items(), _inferred_shapes(graph, list(inner.values())), strict=True):
        inputs[name] = Value(value.dtype, shape, value.name, value.quantization)
        value.replace_uses(inputs[name])
    _drop_readers(graph, {name: value for name, value in given.items() if value not in inputs.values()})
    if selection.inputs is None:
        inputs = {name: value for name, value in inputs.items() if value.uses or name in settable}
    graph.inputs = list(inputs.values())
    return Signature(key, graph, list(inputs), output_names)


def _inferred_shapes(graph: Graph, values: Sequence[Value]) -> list[Shape | None]:
    """The shapes of `values` by shape inference, with TensorFlow's hints for the sizes that it leaves unknown."""
    hints = [known_sizes(value.shape) for value in values]
    if not values or any(node.dialect in ("tfl", OPAQUE) for node in graph):
        return [value.shape for value in values]
    cloner = Cloner()
    front = cloner.clone_graph(graph)
    front.outputs = [cloner.operand(value) for value in values]
    remove_unused(front)
    try:
        inferred = [known_sizes(value.shape) for value in rebuild(front, Builder).outputs]
    except ConverterError:
        # The part before the cut is dropped, often because it is unsupported, so its errors are not reported.
        inferred = hints
    return [
        fresh_shape(hint if sizes is None else sizes if hint is None else map(_size_or_hint, sizes, hint))
        for sizes, hint in zip(inferred, hints, strict=True)
    ]


def _size_or_hint(size: int | None, hint: int | None) -> int | None:
    return hint if size is None else size


def _drop_readers(graph: Graph, missing: Mapping[str, Value]) -> None:
    """Remove what depends on the missing inputs, such as the update of a counter, and what nothing needs."""
    causes = {value: name for name, value in missing.items()}
    dropped = []
    for node in graph:
        if cause := _first_cause(node.inputs, causes):
            causes.update(dict.fromkeys(node.outputs, cause))
            dropped.append(node)
    if cause := _first_cause(graph.outputs, causes):
        raise ConverterError(f"the outputs also need the input {cause!r}; add it to --inputs")
    for node in dropped:
        node.remove()
    remove_unused(graph)


def _first_cause(values: Collection[Value], causes: Mapping[Value, str]) -> str:
    return next((causes[value] for value in values if value in causes), "")
