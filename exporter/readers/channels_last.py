"""Makes inputs and outputs channels-last, by a transpose at each, which the layout pass then cancels."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial

import numpy as np

from tflite_exporter.base.selection import plain_name
from tflite_exporter.graph.specialise import rebuild
from tflite_exporter.graph.transposes import compose, permutation_of
from tflite_exporter.operators.core.builder import Builder
from tflite_exporter.operators.core.registry import Order, find
from tflite_exporter.operators.support.permuting import inverse, permuted
from tflite_exporter.operators.support.windows import DataFormat
from tflite_exporter.readers.oracle import Oracle, Session
from tflite_exporter.schema.errors import ConverterError, suggestion
from tflite_exporter.schema.ir.constant import Constant
from tflite_exporter.schema.ir.dims import shape_text
from tflite_exporter.schema.ir.dtypes import INT32, Array
from tflite_exporter.schema.ir.graph import Graph, Node, Value
from tflite_exporter.schema.ir.model import Model

_IMAGE = DataFormat(4, channels_first=True)
_COLOURS = 3


def move_channels_last(model: Model, chosen: bool | Sequence[str]) -> None:
    """`chosen` names inputs and outputs, or is True for all that are images."""
    if not isinstance(chosen, bool):
        _check_names(model, chosen)
    dialect = "tfl" if model.stored else "tf"
    for signature in model.signatures:
        graph = signature.graph
        # Only with shapes inferred and operators decomposed does a graph show where its channels are.
        inferred = graph if model.stored else rebuild(graph, Builder)
        ends = [*inferred.inputs, *inferred.outputs]
        images = _images_of_builtins(graph) if model.stored else _images(inferred)
        for position, name in enumerate((*signature.input_names, *signature.output_names)):
            value = ends[position]
            if not (value in images if isinstance(chosen, bool) else plain_name(name) in map(plain_name, chosen)):
                continue
            if len(value.shape or ()) < 3:
                raise ConverterError(
                    f"{name!r} has the shape {shape_text(value.shape)}, but needs a batch, channels and a further axis "
                    "to become channels-last; leave it out of --channels-last"
                )
            layout = DataFormat(value.rank, channels_first=True)
            role = "input" if position < len(graph.inputs) else "output"
            if role == "input":
                _move_input(graph, position, layout, dialect)
            else:
                _move_output(graph, position - len(graph.inputs), layout, dialect)
            model.channels_last.add((signature.key, role, name))
    if not model.channels_last:
        model.warnings.append("no input or output looks like a channels-first image; name them in --channels-last=A,B")


def _check_names(model: Model, chosen: Sequence[str]) -> None:
    names = [name for signature in model.signatures for name in (*signature.input_names, *signature.output_names)]
    for name in chosen:
        if plain_name(name) not in map(plain_name, names):
            raise ConverterError(
                f"--channels-last: {name!r} is none of the inputs and outputs, which are: "
                f"{', '.join(dict.fromkeys(names))}.{suggestion(name, names)}"
            )


def _images(graph: Graph) -> set[Value]:
    """The 4D inputs and outputs whose second axis is the channels of a convolution or a pool, or else has size 3."""
    windows = [node for node in graph if _has_channels(node)]
    made = _follow(graph, {node.output: tuple(range(node.output.rank)) for node in windows})
    ends = {value for value in (*graph.inputs, *graph.outputs) if len(value.shape or ()) == _IMAGE.rank}
    images = set()
    for value in ends:
        is_first, is_last = (
            _stored_alike(value, made.get(value), order) or _reaches(windows, _follow(graph, {value: order}))
            for order in (_IMAGE.inward, tuple(range(_IMAGE.rank)))
        )
        if is_first or (value.dims[1] == _COLOURS != value.dims[-1] and not is_last):
            images.add(value)
    return images


def _images_of_builtins(graph: Graph) -> set[Value]:
    """As `_images` for a .tflite source, where a TRANSPOSE stands between such a tensor and its convolution."""

    def transposes(node: Node | None, order: Order) -> bool:
        permutation = node.inputs[1] if node and node.op == "tfl.TRANSPOSE" else None
        return permutation is not None and permutation.known_elements() == list(order)

    images = {value for value in graph.inputs if any(transposes(user, _IMAGE.inward) for user, _ in value.uses)}
    images |= {value for value in graph.outputs if transposes(value.producer, _IMAGE.outward)}
    ends = (value for value in (*graph.inputs, *graph.outputs) if len(value.shape or ()) == _IMAGE.rank)
    return {value for value in ends if value in images or value.dims[1] == _COLOURS != value.dims[-1]}


def _has_channels(node: Node) -> bool:
    operator = None if node.unsupported else find(node.op)
    has_format = operator and operator.signature and "data_format" in operator.signature.attributes
    return bool(has_format) and node.output.shape is not None


def _reaches(windows: Iterable[Node], orders: Mapping[Value, Order]) -> bool:
    """Whether some convolution or pool in `windows` gets an input in the axis order that it needs."""
    return any(x in orders and _stored_alike(x, orders[x], range(x.rank)) for node in windows for x in node.inputs)


def _stored_alike(value: Value, order: Order | None, other: Iterable[int]) -> bool:
    """Whether two orders of the axes give the same layout in memory. Axes of size 1 do not matter."""
    return order is not None and [a for a in order if value.dims[a] != 1] == [a for a in other if value.dims[a] != 1]


def _follow(graph: Graph, orders: dict[Value, Order]) -> dict[Value, Order]:
    """Propagate axis orders forward from the values in `orders`, as far as no new transpose is needed."""
    for node in graph:
        source = next((value for value in node.inputs if value in orders), None)
        if source is None:
            continue
        if permutation := permutation_of(node):
            orders[node.output] = compose(inverse(permutation), orders[source])
        elif (change := permuted(node, orders[source])) and change.operands in (None, orders[source]):
            orders.update((value, change.result) for value in node.outputs if value not in orders)
    return orders


def _move_input(graph: Graph, position: int, layout: DataFormat, dialect: str) -> None:
    old = graph.inputs[position]
    graph.inputs[position] = new = Value(old.dtype, layout.to_last(old.dims, "input"), old.name, old.quantization)
    old.name = ""
    _transpose(new, old, layout.outward, dialect).insert_before(graph.end.next)


def _move_output(graph: Graph, position: int, layout: DataFormat, dialect: str) -> None:
    old = graph.outputs[position]
    new = Value(old.dtype, old.shape and layout.to_last(old.shape, "output"), old.name, old.quantization)
    old.name = ""
    graph.append(_transpose(old, new, layout.inward, dialect))
    graph.end.set_input(position, new)


def _transpose(source: Value, result: Value, order: Order, dialect: str) -> Node:
    permutation = Value.of(Constant.of(order, INT32))
    if dialect == "tfl":
        return Node("tfl.TRANSPOSE", [source, permutation], [result], {})
    return Node("tf.Transpose", [source, permutation], [result], {"T": source.dtype, "Tperm": INT32})


def with_moved_channels(oracle: Oracle, model: Model) -> Oracle:
    """The framework runs the source as it is, so NumPy moves the channels around each call."""
    return oracle._replace(start=partial(_Session, oracle.start, model.channels_last))


class _Session:
    def __init__(self, start: Callable[[], Session], moved: set[tuple[str, str, str]]) -> None:
        self._session, self._moved = start(), moved

    def run(self, signature: str, inputs: Mapping[str, Array], outputs: Sequence[str]) -> Sequence[Array]:
        given = {
            name: np.ascontiguousarray(np.moveaxis(x, -1, 1)) if (signature, "input", name) in self._moved else x
            for name, x in inputs.items()
        }
        results = zip(outputs, self._session.run(signature, given, outputs), strict=True)
        return [np.moveaxis(y, 1, -1) if (signature, "output", name) in self._moved else y for name, y in results]
