"""Builds graphs of TensorFlow operators. Inference, folding and decomposition happen as each node is built."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from tflite_exporter.operators.core import registry
from tflite_exporter.operators.core.inference import infer, refine
from tflite_exporter.operators.core.runtime_sizes import RuntimeSizes, flatten
from tflite_exporter.schema.errors import ConverterError, Unsupported, at_node
from tflite_exporter.schema.ir import dtypes
from tflite_exporter.schema.ir.constant import Constant
from tflite_exporter.schema.ir.dims import Dim, Shape, fresh_shape, is_static, known_sizes
from tflite_exporter.schema.ir.dtypes import DType
from tflite_exporter.schema.ir.graph import Graph, Node, TensorType, Value, as_values
from tflite_exporter.schema.keywords import check_names
from tflite_exporter.schema.limits import MAX_NESTING, MAX_NODES
from tflite_exporter.schema.tensorflow.signatures import OpSignature

_Self = TypeVar("_Self", bound="Builder")
_MAX_SHARED_ELEMENTS = 64
# Nodes that differ only in attributes are compared one by one, so only this many are remembered.
_MAX_VARIANTS = 8


class _Dialect:
    """`b.tf.Mul(x, 2.0)` builds an operator and returns its first output."""

    def __init__(self, builder: Builder, prefix: str) -> None:
        self._builder, self._prefix = builder, prefix

    def __getattr__(self, name: str) -> Callable[..., Value]:
        return lambda *inputs, **attrs: self._builder.op(self._prefix + name, *inputs, **attrs)[0]


class Builder:
    """Adds nodes to a graph.

    Inputs are given flat, as in a NodeDef. Besides values they may be numbers, arrays, `Dim`s, or lists of numbers,
    `Dim`s and scalar values; these take the type that the operator's other inputs imply.
    """

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.tf, self.composite = _Dialect(self, ""), _Dialect(self, "composite.")
        # The name of the source node being built, which new nodes take.
        self.scope = ""
        # Whether the sizes in an inlined graph were inferred, and are not mere hints.
        self.trusts_sizes = False
        self.sizes = RuntimeSizes(self)
        self.sizes.note(graph.inputs)
        self._anchor = graph.end
        self._depth = 0
        self._visited = [0]
        self._constants: dict[object, Value] = {}
        self._folds: dict[tuple[object, ...], list[tuple[dict[str, Any], list[Value]]]] = {}
        self._subexpressions: dict[tuple[object, ...], list[Node]] = {}

    def move_before(self, node: Node) -> None:
        """Build before `node` from now on, and under its name. Nodes that were built elsewhere are forgotten."""
        self._anchor = node
        self.scope = node.name
        self._subexpressions.clear()
        self.sizes.restart(self.graph.inputs, node.inputs)

    def constant(self, data: Any, dtype: DType | None = None) -> Value:
        """Without a type, Python's numbers become float32 or int32."""
        if not isinstance(data, Constant):
            data = Constant.of(data, dtype or _natural_type(data))
        key: object = data
        if data.size <= _MAX_SHARED_ELEMENTS and not data.dtype.numpy.hasobject:
            key = (data.dtype, data.shape, data.array.tobytes())
        return self._constants.get(key) or self._constants.setdefault(key, Value.of(data))

    def value(self, data: Any, dtype: DType | None = None) -> Value:
        """Anything that an operator accepts as an input, as a value. `dtype` is for what is not a value yet."""
        if isinstance(data, Value):
            return data
        leaves, shape = flatten(data)
        given = [leaf for leaf in leaves if isinstance(leaf, Value)]
        if given:
            result = self.tf.Pack(*(self.value(leaf, given[0].dtype) for leaf in leaves))
        elif any(isinstance(leaf, Dim) for leaf in leaves):
            sizes = [leaf if isinstance(leaf, Dim) else int(leaf) for leaf in leaves]  # type: ignore[call-overload]
            result = self.sizes.vector(sizes) if shape else self.sizes.scalar(data)
        else:
            return self.constant(data, dtype)
        result = self.tf.Reshape(result, shape) if len(shape) > 1 else result
        return self.cast(result, dtype or result.dtype)

    def cast(self, value: Value, dtype: DType) -> Value:
        return value if value.dtype is dtype else self.tf.Cast(value, DstT=dtype)

    def op(self, name: str, /, *inputs: Any, **attrs: Any) -> list[Value]:
        """Build an operator, and return all of its outputs."""
        operator = registry.find(registry.full_name(name))
        if operator is None or operator.signature is None:
            registry.check_operators([registry.full_name(name)])
            raise Unsupported(f"it needs {name}, which no builtin does")
        if attrs:
            # TensorFlow's own nodes may have hints, which start with an underscore, and its functions take a name.
            given = (key for key in attrs if key != "name" and not key.startswith("_"))
            check_names(given, operator.signature.attributes, f"an attribute of {name}")
        values, attrs = self._bind(operator.signature, inputs, attrs)
        return self._build(operator, values, attrs, operator.signature.output_types(attrs))

    def finish(
        self, name: str, inputs: Sequence[Value], outputs: Sequence[Value], attrs: dict[str, Any]
    ) -> list[Value]:
        """Add an operator whose new output values are made already, without inference or decomposition."""
        op = registry.full_name(name)
        return self.emit(op, inputs, outputs, attrs, pure=registry.is_pure(op))

    def emit(
        self, op: str, inputs: Sequence[Value], outputs: Sequence[Value], attrs: dict[str, Any], *, pure: bool
    ) -> list[Value]:
        """Add one node as it is. A pure one that is a common subexpression is built only once."""
        variants = self._subexpressions.setdefault((op, *inputs), []) if pure else []
        for earlier in variants:
            if earlier.attrs == attrs and not earlier.incidental and _same_types(earlier.outputs, outputs):
                return earlier.outputs
        node = self._insert(op, inputs, outputs, attrs)
        if len(variants) < _MAX_VARIANTS:
            variants.append(node)
        return node.outputs

    def _insert(self, op: str, inputs: Sequence[Value], outputs: Sequence[Value], attrs: dict[str, Any]) -> Node:
        node = Node(op, inputs, outputs, attrs, self.scope)
        node.insert_before(self._anchor)
        self.sizes.note(outputs)
        return node

    def inline(self, graph: Graph, inputs: Sequence[Value]) -> list[Value]:
        """Build the nodes of another graph here, on these inputs, and return its outputs."""
        if len(inputs) != len(graph.inputs):
            raise ConverterError(
                f"function {graph.name!r} takes {len(graph.inputs)} inputs, but is given {len(inputs)}"
            )
        if self._depth > MAX_NESTING:
            raise ConverterError(f"function {graph.name!r} is nested more than {MAX_NESTING} levels deep")
        built = dict(zip(graph.inputs, inputs, strict=True))
        outer_scope = self.scope
        self._depth += 1
        try:
            for node in graph:
                self.scope = node.name
                results = self._rebuild(node, [built.get(value) or self._copy(value) for value in node.inputs])
                for old, new in zip(node.outputs, results, strict=True):
                    built[old] = new
                    new.name = new.name or old.name
                    if self.trusts_sizes and new.producer is not None and new.shape != old.shape:
                        new.shape = _with_sizes_of(new.shape, old.shape)
        finally:
            self._depth -= 1
            self.scope = outer_scope
        return [built.get(value) or self._copy(value) for value in graph.outputs]

    def child(self: _Self, name: str, types: Iterable[TensorType]) -> _Self:
        """A builder of the same kind for a new subgraph with inputs of these types."""
        builder = type(self)(Graph(name, [tensor_type.new() for tensor_type in types]))
        builder.scope, builder._depth, builder._visited = self.scope, self._depth, self._visited
        builder.trusts_sizes = self.trusts_sizes
        return builder

    def prepare_inputs(self, node: Node, inputs: list[Value]) -> list[Value]:
        """A subclass may exchange the inputs of a node that is being inlined for equal ones."""
        return inputs

    def _copy(self, value: Value) -> Value:
        if value.constant is None:
            raise ConverterError(f"tensor {value.name!r} is read before it is computed")
        copy = self.constant(value.constant)
        copy.name = copy.name or value.name
        return copy

    def _rebuild(self, node: Node, inputs: list[Value]) -> list[Value]:
        self._visited[0] += 1
        if self._visited[0] > MAX_NODES:
            raise ConverterError(
                f"{node}: with its functions inlined, the graph is past the limit of {MAX_NODES} nodes"
            )
        operator = registry.find(node.op)
        try:
            try:
                if operator is None:
                    raise Unsupported("no builtin does this")
                inputs = self.prepare_inputs(node, inputs)
                return self._build(operator, inputs, node.attrs, [value.dtype for value in node.outputs])
            except Unsupported as reason:
                outputs = [Value(value.dtype, _hinted(value.shape)) for value in node.outputs]
                self._insert(node.op, inputs, outputs, dict(node.attrs)).unsupported = node.unsupported or str(reason)
                return outputs
        except Exception as error:
            raise at_node(node, error) from error

    def _bind(
        self, signature: OpSignature, inputs: Sequence[Any], attrs: dict[str, Any]
    ) -> tuple[list[Value], dict[str, Any]]:
        """Make values of the inputs, and complete the attributes."""
        values = list(inputs)
        if not all(type(item) is Value for item in inputs):
            arguments = signature.spread(len(inputs), attrs)
            known: dict[Any, Any] = dict(attrs)
            for argument, item in zip(arguments, inputs, strict=True):
                if type(item) is Value:
                    known[argument.dtype] = item.dtype
                    self.sizes.note([item])
            for index, argument in enumerate(arguments):
                dtype = argument.dtype if isinstance(argument.dtype, DType) else known.get(argument.dtype)
                if dtype is None and isinstance(inputs[index], np.ndarray) and inputs[index].dtype.kind == "i":
                    # NumPy's integers are 64 bits wide unless told otherwise, but kernels want int32 indices.
                    dtype = dtypes.INT32 if argument.dtype != "T" else None
                values[index] = self.value(inputs[index], dtype if argument.length != "" else None)
                known.setdefault(argument.dtype, values[index].dtype)
        attrs = {name: tuple(attr) if type(attr) is list else attr for name, attr in attrs.items()}
        return values, signature.bind([value.dtype for value in values], attrs)

    def _build(
        self, operator: registry.Operator, inputs: list[Value], attrs: dict[str, Any], types: Sequence[DType]
    ) -> list[Value]:
        if operator.shape_rule is None and operator.decomposition:
            return self._decompose(operator, operator.decomposition, inputs, attrs, types)
        # A weight that many nodes transpose or cast stays one constant.
        given = [value.constant for value in inputs]
        folds = self._folds.setdefault((operator.op, *given), []) if given and None not in given else []
        for earlier_attrs, constants in folds:
            if earlier_attrs == attrs:
                return list(constants)
        inferred = infer(operator, inputs, attrs, types, self.scope)
        if inferred and inferred[0].constant and all(value.constant for value in inferred):
            constants = [self.constant(value.constant) for value in inferred]
            if len(folds) < _MAX_VARIANTS:
                folds.append((attrs, constants))
            return list(constants)
        if inferred and 0 in (inferred[0].shape or ()) and all(map(_is_empty, inferred)) and not operator.effect:
            return [self.constant(np.zeros(tuple(map(int, x.dims)), x.dtype.numpy), x.dtype) for x in inferred]
        results = operator.decomposition(attrs, self, *inputs) if operator.decomposition else None
        if results is None:
            # Where only some outputs are known, the node still makes all of them.
            outputs = [value.type.new() if value.constant is not None else value for value in inferred]
            results = self.finish(operator.op, inputs, outputs, attrs)
        results = as_values(results)
        for index, (result, known) in enumerate(zip(results, inferred, strict=True)):
            if known.constant is not None:
                results[index] = self.constant(known.constant)
            elif result is not known and known.dtype not in dtypes.HANDLE_TYPES:
                refine(result, known)
                # Refining may have given it sizes that no other tensor has.
                self.sizes.note([result])
        return results

    def _decompose(
        self,
        operator: registry.Operator,
        decomposition: registry.Part,
        inputs: list[Value],
        attrs: dict[str, Any],
        types: Sequence[DType],
    ) -> list[Value]:
        """For an operator without a shape rule, of which inference and folding would learn nothing."""
        results = decomposition(attrs, self, *inputs)
        if results is None:
            results = self.finish(operator.op, inputs, [Value(dtype, None) for dtype in types], attrs)
        values = as_values(results)
        for value, dtype in zip(values, types, strict=True):
            if value.dtype is not dtype and dtype not in dtypes.HANDLE_TYPES:
                raise TypeError(f"{value} stands for a result of {dtype}")
        self.sizes.note(values)
        return values


def _is_empty(value: Value) -> bool:
    return value.shape is not None and 0 in value.shape and is_static(value.shape) and not value.dtype.numpy.hasobject


def _hinted(shape: Shape | None) -> Shape | None:
    """TensorFlow notes 0 for some sizes that it cannot infer. Trusting that would fold away all that follows."""
    return None if shape is None else fresh_shape(size or None for size in known_sizes(shape) or ())


def _with_sizes_of(shape: Shape | None, earlier: Shape | None) -> Shape | None:
    """`shape` with what an earlier build knew from nodes that are gone, such as EnsureShape."""
    if shape is None:
        return fresh_shape(known_sizes(earlier))
    if earlier is None or len(earlier) != len(shape):
        return shape
    return tuple(old if type(new) is Dim and type(old) is int else new for new, old in zip(shape, earlier, strict=True))


def _same_types(old: Sequence[Value], new: Sequence[Value]) -> bool:
    return len(old) == len(new) and all(
        (a.dtype, a.quantization) == (b.dtype, b.quantization) for a, b in zip(old, new, strict=True)
    )


def _natural_type(data: Any) -> DType:
    if isinstance(data, np.ndarray | np.generic):
        return dtypes.from_numpy(data.dtype)
    array = np.asarray(data)
    by_kind: Mapping[str, DType] = {"f": dtypes.FLOAT32, "i": dtypes.INT32, "c": dtypes.COMPLEX64}
    return (by_kind.get(array.dtype.kind) or dtypes.from_numpy(array.dtype)) if array.size else dtypes.INT32
