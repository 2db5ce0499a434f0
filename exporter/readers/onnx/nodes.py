"""Translates the nodes of ONNX graphs and functions, one at a time."""

from __future__ import annotations

import contextlib
from collections import ChainMap, Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from tflite_exporter.operators.onnx.calls import call_operator
from tflite_exporter.operators.onnx.control_flow import only_when, tensors
from tflite_exporter.operators.onnx.table import Body, Item, find_operator
from tflite_exporter.operators.onnx.tensor import Tensor, tensor
from tflite_exporter.operators.onnx.tracing import Trace, current_trace
from tflite_exporter.readers.onnx.declared import declared_type
from tflite_exporter.readers.onnx.file import OnnxFile
from tflite_exporter.readers.onnx.order import names_read, needed_nodes
from tflite_exporter.schema.errors import ConverterError, InvalidNode, Unsupported, at_node
from tflite_exporter.schema.ir.dtypes import FLOAT32
from tflite_exporter.schema.ir.graph import TensorType
from tflite_exporter.schema.limits import MAX_NESTING, MAX_NODES
from tflite_exporter.schema.onnx.protos.model_pb2 import (
    AttributeProto,
    FunctionProto,
    GraphProto,
    NodeProto,
    OperatorSetId,
    ValueInfoProto,
)

# The field that holds an attribute of each type.
_FIELDS = {1: "f", 2: "i", 3: "s", 4: "t", 5: "g", 6: "floats", 7: "ints", 8: "strings", 11: "sparse_tensor", 13: "tp"}
_STANDARD_DOMAINS = ("", "ai.onnx.ml")


class Scope(NamedTuple):
    """What the nodes of one graph or function can refer to."""

    # An initializer stays a message until a node reads it.
    items: ChainMap[str, Any]
    declared: Mapping[str, ValueInfoProto]
    opsets: Mapping[str, int]
    # In a function: the attributes of the call, and what goes before the names of its nodes.
    attributes: Mapping[str, Any] = {}
    prefix: str = ""
    depth: int = 0

    def inside(self, graph: GraphProto, given: Mapping[str, Item]) -> Scope:
        weights: dict[str, Any] = {weight.name: weight for weight in graph.initializer}
        weights.update((weight.values.name, weight) for weight in graph.sparse_initializer)
        declared = {info.name: info for info in (*graph.value_info, *graph.output)}
        return self._replace(items=self.items.new_child({**weights, **given}), declared=declared, depth=self.depth + 1)


def opsets_of(imports: Iterable[OperatorSetId]) -> dict[str, int]:
    return {_domain(entry.domain): entry.version for entry in imports}


def _domain(name: str) -> str:
    return "" if name == "ai.onnx" else name


def _function_key(node: NodeProto) -> tuple[str, str, str]:
    return _domain(node.domain), node.op_type, node.overload


def inner_nodes(nodes: Iterable[NodeProto]) -> list[NodeProto]:
    """These nodes, and those of their subgraphs."""
    found = list(nodes)
    for node in found:
        found += [inner for attribute in node.attribute if attribute.HasField("g") for inner in attribute.g.node]
    return found


def _lacks_rank(item: Item) -> bool:
    return isinstance(item, Tensor) and item.known.shape is None and not item.guessed


class _CertainFailure(Exception):
    """A node of a trial is invalid, and no condition or loop could keep it from running."""


class Translator:
    def __init__(self, file: OnnxFile) -> None:
        self._file = file
        self._functions = {(_domain(f.domain), f.name, f.overload): f for f in file.proto.functions}
        self._names: Counter[str] = Counter()
        # Whether some node was left untranslated, so that the types of later ones may be mere guesses.
        self._guessing = False
        # Set while `_only_valid_branch` translates nodes into a scratch graph, to see whether they are valid.
        self._trial: Trace | None = None
        self._check_inlined_size()

    def run(self, nodes: Sequence[NodeProto], outputs: Sequence[str], scope: Scope) -> list[Item]:
        if scope.depth > MAX_NESTING:
            raise ConverterError(f"its functions and subgraphs are nested more than {MAX_NESTING} levels deep")
        self._run_in_order(needed_nodes(nodes, outputs, scope.items.maps[0]), scope)
        return [self._item(name, scope) for name in outputs]

    def _run_in_order(self, nodes: Sequence[NodeProto], scope: Scope) -> None:
        trace = current_trace()
        outer_name = trace.builder.scope
        for index, node in enumerate(nodes):
            trace.builder.scope = name = self._unique_name(node, scope.prefix)
            try:
                results = self._translate(node, scope)
                if node.op_type == "If" and not self._trial and any(map(_lacks_rank, results)):
                    results = self._only_valid_branch(node, nodes[index + 1 :], scope) or results
            except _CertainFailure:
                raise
            except Exception as error:
                if isinstance(error, InvalidNode) and trace is self._trial:
                    raise _CertainFailure from error
                raise at_node(f"node {name!r} ({node.op_type})", error) from error
            for output, result in zip(node.output, results, strict=False):
                if output:
                    scope.items.maps[0].setdefault(output, result)
                    if isinstance(result, Tensor) and result.value.producer and result.value.producer.name == name:
                        result.value.name = scope.prefix + output
        trace.builder.scope = outer_name

    def _only_valid_branch(self, node: NodeProto, later: Sequence[NodeProto], scope: Scope) -> list[Item] | None:
        """PyTorch squeezes an axis of unknown size with an If, whose result then has no known rank.

        Where later nodes must fail after one of the branches, the source runs only on inputs that take the other.
        """
        valid = []
        names, guessing = self._names, self._guessing
        for attribute in node.attribute:
            self._names, inner = Counter(), scope._replace(items=scope.items.new_child())
            with current_trace().child("trial", []) as self._trial, contextlib.suppress(_CertainFailure):
                inner.items.update(zip(node.output, self._body(attribute.g, scope).run(), strict=False))
                with contextlib.suppress(ConverterError):
                    self._run_in_order(later, inner)
                valid.append(attribute)
        self._names, self._guessing, self._trial = names, guessing, None
        if len(valid) != 1:
            return None
        (condition,) = tensors([self._item(node.input[0], scope)])
        holds = condition if valid[0].name == "then_branch" else ~condition
        read = {name: self._item(name, scope) for name in names_read(node)}
        guarded = {name: only_when(holds, item) for name, item in read.items() if isinstance(item, Tensor)}
        return self._body(valid[0].g, scope._replace(items=scope.items.new_child(guarded))).run()

    def _unique_name(self, node: NodeProto, prefix: str) -> str:
        """Messages and --keep-float refer to nodes by name, and a file may omit or repeat names."""
        name = base = prefix + (node.name or next(filter(None, node.output)))
        while name in self._names:
            self._names[base] += 1
            name = f"{base}_{self._names[base]}"
        self._names[name] = 0
        return name

    def _item(self, name: str, scope: Scope) -> Item:
        if not name:
            return None
        if name not in scope.items:
            raise InvalidNode(f"the tensor {name!r} is not an input, and nothing computes it")
        item = scope.items[name]
        if item is None or isinstance(item, Tensor | list):
            return item
        holder = next(names for names in scope.items.maps if name in names)
        weight = holder[name] = tensor(self._file.constant(item))
        return weight

    def _translate(self, node: NodeProto, scope: Scope) -> list[Item]:
        domain = _domain(node.domain)
        operator, function = find_operator(domain, node.op_type), self._functions.get(_function_key(node))
        inputs = [self._item(name, scope) for name in node.input]
        attributes: dict[str, Any] = {}
        try:
            attributes = self._attributes(node.attribute, scope)
            if function is not None and (operator is None or domain not in _STANDARD_DOMAINS):
                return self._call(function, inputs, attributes, scope)
            if operator is None:
                hint = "" if domain in _STANDARD_DOMAINS else f", which is of the domain {domain!r}"
                return self._keep_untranslated(node, scope, attributes, f"no builtin does this{hint}")
            if domain not in scope.opsets:
                raise InvalidNode(f"the model names no opset for the domain {domain!r}; export it again")
            wanted = [bool(name) for name in node.output]
            return call_operator(operator, inputs, attributes, scope.opsets[domain], wanted)
        except (InvalidNode, Unsupported) as error:
            if self._guessing and any(value.guessed for value in self._tensors_read(node, scope)):
                return self._keep_untranslated(node, scope, {}, "")
            if isinstance(error, InvalidNode):
                raise
            return self._keep_untranslated(node, scope, attributes, str(error))

    def _tensors_read(self, node: NodeProto, scope: Scope) -> list[Tensor]:
        items = [scope.items.get(name) for name in names_read(node)]
        flat = [part for item in items for part in (item if isinstance(item, list) else [item])]
        return [part for part in flat if isinstance(part, Tensor)]

    def _keep_untranslated(
        self, node: NodeProto, scope: Scope, attributes: Mapping[str, Any], reason: str
    ) -> list[Item]:
        """Keep a node as it is, so that one error can list all unsupported nodes.

        An empty `reason` means that the node failed only because an earlier one was not translated.
        """
        self._guessing = True
        inputs = self._tensors_read(node, scope)
        declared = [declared_type(scope.declared.get(name, ValueInfoProto()), {}) for name in node.output]
        guess = TensorType(inputs[0].dtype if inputs else FLOAT32, None)
        # Only an operator of the user's own has a meaning outside ONNX, and can be a custom operator.
        options = {key: attr for key, attr in attributes.items() if isinstance(attr, int | float | str | tuple)}
        is_custom = (
            _domain(node.domain) not in _STANDARD_DOMAINS
            and find_operator(node.domain, node.op_type) is None
            and len(options) == len(attributes)
            and all(declared)
        )
        dialect = "unread" if not reason else "custom" if is_custom else "onnx"
        reason = reason or "the type or shape of its input is unknown; declare them in the file's value_info"
        types = [known or guess for known in declared]
        results = current_trace().untranslated(f"{dialect}.{node.op_type}", inputs, types, options, reason)
        return [Tensor(value) for value in results]

    def _call(
        self, function: FunctionProto, inputs: Sequence[Item], attributes: Mapping[str, Any], scope: Scope
    ) -> list[Item]:
        if len(inputs) > len(function.input):
            raise InvalidNode(f"it has {len(inputs)} inputs, but its function takes {len(function.input)}")
        inner = Scope(
            ChainMap({**dict.fromkeys(function.input), **dict(zip(function.input, inputs, strict=False))}),
            {},
            {**scope.opsets, **opsets_of(function.opset_import)},
            {**self._attributes(function.attribute_proto, scope), **attributes},
            f"{current_trace().builder.scope}/",
            scope.depth + 1,
        )
        return self.run(function.node, function.output, inner)

    def _attributes(self, protos: Iterable[AttributeProto], scope: Scope) -> dict[str, Any]:
        attributes = {}
        for proto in protos:
            if not proto.ref_attr_name:
                attributes[proto.name] = self._attribute(proto, scope)
            elif proto.ref_attr_name in scope.attributes:
                attributes[proto.name] = scope.attributes[proto.ref_attr_name]
        return attributes

    def _attribute(self, proto: AttributeProto, scope: Scope) -> Any:
        field = _FIELDS.get(proto.type)
        if field is None:
            raise Unsupported(f"its attribute {proto.name} is of a kind that is not read")
        content = getattr(proto, field)
        if field in ("t", "sparse_tensor"):
            return self._file.constant(content)
        if field == "g":
            return self._body(content, scope)
        if field == "s":
            return content.decode(errors="surrogateescape")
        if field == "strings":
            return tuple(item.decode(errors="surrogateescape") for item in content)
        return tuple(content) if field in ("floats", "ints") else content

    def _body(self, graph: GraphProto, scope: Scope) -> Body:
        names, outputs = [info.name for info in graph.input], [info.name for info in graph.output]

        def run(*inputs: Item) -> list[Item]:
            if len(inputs) != len(names):
                raise InvalidNode(f"its subgraph takes {len(names)} inputs, but is given {len(inputs)}")
            return self.run(graph.node, outputs, scope.inside(graph, dict(zip(names, inputs, strict=True))))

        return Body(run)

    def _check_inlined_size(self) -> None:
        """A few functions that each call the next twice would take for ever to inline."""
        calls = {key: Counter(map(_function_key, inner_nodes(f.node))) for key, f in self._functions.items()}
        level, total = Counter(map(_function_key, inner_nodes(self._file.proto.graph.node))), 0
        for _ in range(MAX_NESTING):
            total += level.total()
            callers, level = level, Counter()
            for caller, times in callers.items():
                level.update({callee: times * count for callee, count in calls.get(caller, Counter()).items()})
        if total > MAX_NODES:
            raise ConverterError(f"with its functions inlined, the graph is past the limit of {MAX_NODES} nodes")
