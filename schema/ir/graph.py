"""The in-memory graph. It carries the operators of every dialect through every stage."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from tflite_exporter.schema.errors import UnknownRank, Unsupported
from tflite_exporter.schema.ir.constant import Constant
from tflite_exporter.schema.ir.dims import Shape, Size, shape_text
from tflite_exporter.schema.ir.dtypes import Array, DType
from tflite_exporter.schema.ir.pieces import map_pieces


class Quantization(NamedTuple):
    """real = scale * (stored - zero point), with one scale for the tensor or one for each index of `axis`."""

    scales: tuple[float, ...]
    zero_points: tuple[int, ...]
    axis: int = 0

    def dequantize(self, stored: Array) -> Array:
        shape = [-1 if axis == self.axis else 1 for axis in range(stored.ndim)] if len(self.scales) > 1 else []
        scales, zero_points = (np.array(part, np.float32).reshape(shape) for part in (self.scales, self.zero_points))
        real = np.array(stored, np.float32)
        real -= zero_points
        real *= scales
        return real

    def quantize(self, real: Array, dtype: DType) -> Array:
        """For a tensor with one scale."""
        limits = np.iinfo(dtype.numpy)

        def stored(piece: Array) -> Array:
            steps: Array = np.rint(piece.astype(np.float64) / self.scales[0]) + self.zero_points[0]
            steps[np.isnan(steps)] = 0
            return steps.clip(limits.min, limits.max, out=steps)

        return map_pieces(stored, dtype, real.reshape(-1)).reshape(real.shape)


class TensorType(NamedTuple):
    dtype: DType
    shape: Shape | None
    quantization: Quantization | None = None

    def new(self, name: str = "") -> Value:
        return Value(self.dtype, self.shape, name, self.quantization)


class Value:
    """A tensor: a graph input, a constant or a node's output.

    `name` is that of the source tensor with the same content, or empty. `partial` is the content of a small integer
    tensor as an object array of integers and `Dim`s, when some of it is known. Roles mark inputs of builtins that
    nothing computes: an optional one that is "absent", a "variable" in which the builtin keeps its state, and the
    "scratch" memory of a custom operator.
    """

    __slots__ = ("constant", "dtype", "name", "partial", "producer", "quantization", "role", "shape", "uses")

    def __init__(self, dtype: DType, shape: Shape | None, name: str = "", quantization: Quantization | None = None):
        self.dtype = dtype
        self.shape = shape
        self.name = name
        self.quantization = quantization
        self.producer: Node | None = None
        self.uses: dict[tuple[Node, int], None] = {}
        self.constant: Constant | None = None
        self.partial: Array | None = None
        self.role: Literal["absent", "variable", "scratch"] | None = None

    @staticmethod
    def of(constant: Constant, name: str = "", quantization: Quantization | None = None) -> Value:
        value = Value(constant.dtype, constant.shape, name, quantization)
        value.constant = constant
        return value

    @property
    def type(self) -> TensorType:
        return TensorType(self.dtype, self.shape, self.quantization)

    @property
    def source_name(self) -> str:
        """For weights, what the source calls those that they were made from."""
        return (self.constant and self.constant.name) or self.name

    @property
    def dims(self) -> Shape:
        """The shape, for code that needs the rank."""
        if self.shape is None:
            raise UnknownRank
        return self.shape

    @property
    def rank(self) -> int:
        return len(self.dims)

    @property
    def array(self) -> Array:
        """The content, for code that needs a constant."""
        if self.constant is None:
            raise Unsupported(f"{repr(self.name) if self.name else 'an input'} must be a constant")
        return self.constant.array

    def ints(self) -> list[int]:
        """The elements of a constant, flattened."""
        return [int(item) for item in self.array.flat]

    def item(self) -> Any:
        """The one element of a constant."""
        return self.array.item()

    def known_elements(self) -> list[Size] | None:
        """The flattened elements as integers and `Dim`s, if anything is known of them."""
        if self.constant is not None:
            return list(self.ints())
        return None if self.partial is None else list(self.partial.flat)

    def is_all(self, number: float) -> bool:
        """Whether this is a constant, not empty, with `number` in every element."""
        if self.constant is None or not self.constant.size:
            return False
        array = self.constant.array
        return bool(array.flat[0] == number and np.all(array == number))

    def made_by(self, *ops: str) -> Node | None:
        """The producer, if it is one of these operators."""
        return self.producer if self.producer is not None and self.producer.op in ops else None

    def only_from(self, *ops: str) -> Node | None:
        """The same, if this value also has no other use, so that a rewrite may absorb the producer."""
        return self.made_by(*ops) if len(self.uses) == 1 else None

    def replace_uses(self, other: Value) -> None:
        for node, index in list(self.uses):
            node.set_input(index, other)

    def replace_with(self, other: Value) -> None:
        """`other` has the same content. It takes over the uses, and the name too if it has none."""
        other.name = other.name or self.name
        self.replace_uses(other)

    def __repr__(self) -> str:
        return f"{self.name or '_'}: {self.dtype}{shape_text(self.shape)}"


class Node:
    """One operator. `op` is a dialect and a name, as in `tf.Add` or `tfl.ADD`. A subgraph is an attribute."""

    # Why no builtin does it. It then becomes a Flex or custom operator, or an error.
    unsupported = ""
    # It must run although nothing reads its outputs, whatever its operator usually does.
    effect = False
    # A cast that only serves a builtin's types. The source does not ask for its rounding.
    incidental = False
    # The version that a .tflite source gives this builtin, or under which an older runtime knows it.
    version = 0
    # The types of the tensors inside a quantized recurrent builtin.
    intermediates: Sequence[TensorType] = ()

    def __init__(
        self, op: str, inputs: Iterable[Value], outputs: Iterable[Value], attrs: dict[str, Any], name: str = ""
    ) -> None:
        self.op = op
        self.name = name
        self.attrs = attrs
        self.inputs = list(inputs)
        self.outputs = list(outputs)
        self.next = self.previous = self
        for index, value in enumerate(self.inputs):
            value.uses[self, index] = None
        for value in self.outputs:
            value.producer = self

    @property
    def dialect(self) -> str:
        return self.op.partition(".")[0]

    @property
    def kind(self) -> str:
        """The operator without its dialect. Only messages, and code that knows the dialect, go by it."""
        return self.op.partition(".")[2]

    @property
    def output(self) -> Value:
        return self.outputs[0]

    @property
    def in_graph(self) -> bool:
        return self.next is not self

    def set_input(self, index: int, value: Value) -> None:
        del self.inputs[index].uses[self, index]
        self.inputs[index] = value
        value.uses[self, index] = None

    def set_inputs(self, values: Iterable[Value]) -> None:
        inputs = list(values)
        for index, value in enumerate(self.inputs):
            del value.uses[self, index]
        self.inputs = inputs
        for index, value in enumerate(inputs):
            value.uses[self, index] = None

    def subgraphs(self) -> list[Graph]:
        return _graphs_among(self.attrs.values())

    def with_nested(self) -> list[Node]:
        """This node, and then those of its subgraphs at any depth."""
        return [self, *(node for graph in all_graphs(self.subgraphs()) for node in graph)]

    def insert_before(self, anchor: Node) -> None:
        self.previous, self.next = anchor.previous, anchor
        self.previous.next = anchor.previous = self

    def unlink(self) -> None:
        """Take it out of the order of nodes, to be inserted elsewhere."""
        self.previous.next, self.next.previous = self.next, self.previous
        self.next = self.previous = self

    def remove(self) -> None:
        self.set_inputs(())
        self.unlink()

    def __repr__(self) -> str:
        return f"node {self.name!r} ({self.kind})"


class Graph:
    """Nodes in execution order. A graph captures nothing: it reads only its inputs and its own constants."""

    def __init__(self, name: str = "", inputs: Iterable[Value] = ()) -> None:
        self.name = name
        self.inputs = list(inputs)
        # It closes the ring of nodes, and its inputs are the graph's outputs, which therefore count as uses.
        self.end = Node("return", (), (), {})

    @property
    def outputs(self) -> Sequence[Value]:
        return self.end.inputs

    @outputs.setter
    def outputs(self, values: Sequence[Value]) -> None:
        self.end.set_inputs(values)

    def append(self, node: Node) -> Node:
        node.insert_before(self.end)
        return node

    def __iter__(self) -> Iterator[Node]:
        """The nodes as they are now, so that the loop may change the graph."""
        nodes = []
        node = self.end.next
        while node is not self.end:
            nodes.append(node)
            node = node.next
        return iter(nodes)

    def values(self) -> list[Value]:
        """Each tensor once, in the order of first appearance."""
        inner = (value for node in (*self, self.end) for value in (*node.inputs, *node.outputs))
        return list(dict.fromkeys((*self.inputs, *inner)))

    def __repr__(self) -> str:
        return f"Graph({self.name!r})"


def as_values(results: Value | Iterable[Value]) -> list[Value]:
    return [results] if isinstance(results, Value) else list(results)


def _graphs_among(attrs: Iterable[Any]) -> list[Graph]:
    found = []
    for attr in attrs:
        if type(attr) is Graph:
            found.append(attr)
        elif type(attr) is tuple and attr and type(attr[0]) is Graph:
            found.extend(attr)
    return found


def all_graphs(roots: Iterable[Graph]) -> list[Graph]:
    """The roots and then every graph nested in them, each once."""
    graphs = list(dict.fromkeys(roots))
    seen = set(graphs)
    for graph in graphs:
        for subgraph in _graphs_among([attr for node in graph for attr in node.attrs.values()]):
            if subgraph not in seen:
                seen.add(subgraph)
                graphs.append(subgraph)
    return graphs
