"""Turns NodeDefs and FunctionDefs into graphs, as they are, without what no output needs.

TensorFlow 1's conditionals and loops become If and While nodes.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from tflite_exporter.operators.core.registry import signature_of
from tflite_exporter.operators.tf.control.conditionals import UNFED_PLACEHOLDER
from tflite_exporter.readers.tensorflow.annotations import graph_of, text_attr
from tflite_exporter.readers.tensorflow.conditions import Choice, Conditions, Facts
from tflite_exporter.readers.tensorflow.frames import FRAME, Frame, collapse_frames
from tflite_exporter.readers.tensorflow.multiway_switches import MULTIWAY_SWITCH, split_multiway_switches
from tflite_exporter.readers.tensorflow.node_index import (
    CONTROL,
    PLACEHOLDERS,
    Endpoint,
    NodeIndex,
    function_ends,
    node_label,
)
from tflite_exporter.readers.tensorflow.node_reader import DecodedNodes, NodeReader
from tflite_exporter.readers.tensorflow.old_tensor_arrays import upgrade_tensor_arrays
from tflite_exporter.readers.tensorflow.remote_graph import FUSED_OP, read_remote_graph
from tflite_exporter.schema.errors import ConverterError, InvalidNode, at_node
from tflite_exporter.schema.ir import dtypes
from tflite_exporter.schema.ir.constant import Constant
from tflite_exporter.schema.ir.graph import Graph, Node, Value
from tflite_exporter.schema.limits import MAX_NESTING
from tflite_exporter.schema.tensorflow.protos.graph_pb2 import FunctionDef, FunctionDefLibrary


class Library:
    """The functions of a GraphDef. Each is imported when it is first used."""

    def __init__(self, proto: FunctionDefLibrary) -> None:
        self.functions = {function.signature.name: function for function in proto.function}
        self.decoded: DecodedNodes = {}
        self._graphs: dict[str, Graph] = {}
        self._open: list[str] = []

    def graph(self, name: str) -> Graph:
        if name in self._graphs:
            return self._graphs[name]
        if name not in self.functions:
            raise InvalidNode(f"it calls the function {name!r}, which is not in the model's library")
        if name in self._open:
            calls = " -> ".join([*self._open[self._open.index(name) :], name])
            raise InvalidNode(
                f"function {name!r} is recursive ({calls}); TFLite has no recursion, so write it as a loop"
            )
        if len(self._open) >= MAX_NESTING:
            raise InvalidNode(f"function {name!r} is nested more than {MAX_NESTING} levels deep")
        self._open.append(name)
        try:
            self._graphs[name] = self._import(name)
        finally:
            self._open.pop()
        return self._graphs[name]

    def _for_cpu(self, function: FunctionDef) -> FunctionDef:
        """Keras 2 saves each recurrent function twice, and one of the two needs cuDNN."""
        if text_attr(function, "api_preferred_device") != "GPU":
            return function
        wanted = (text_attr(function, "api_implements"), "CPU")
        for other in self.functions.values():
            if (text_attr(other, "api_implements"), text_attr(other, "api_preferred_device")) == wanted:
                return other
        return function

    def _import(self, name: str) -> Graph:
        function = self._for_cpu(self.functions[name])
        feeds = {
            Endpoint(argument.name): Value(dtypes.from_tensorflow(argument.type), None, argument.name)
            for argument in function.signature.input_arg
        }
        body = import_graph(name, NodeIndex(function.node_def), self, feeds, *function_ends(function))
        return graph_of(function, body)


def import_graph(
    name: str,
    index: NodeIndex,
    library: Library,
    feeds: Mapping[Endpoint, Value],
    fetches: Sequence[Endpoint],
    targets: Sequence[str] = (),
) -> Graph:
    """The graph from `feeds` to `fetches`. `targets` are nodes that must run too."""
    return _Importer(index, library, feeds, depth=0).run(name, fetches, targets)


class _Region:
    """A graph under construction. A branch has a parent, whose tensors become its inputs as it reads them."""

    def __init__(self, graph: Graph, parent: _Region | None = None, facts: Facts = frozenset()) -> None:
        self.graph = graph
        self.parent = parent
        self.facts = facts
        self.depth: int = parent.depth + 1 if parent else 0
        self.outputs: dict[str, list[Value]] = {}
        self.captured: dict[Value, Value] = {}

    def owner(self, name: str) -> _Region | None:
        region: _Region | None = self
        while region is not None and name not in region.outputs:
            region = region.parent
        return region

    def capture(self, value: Value, owner: _Region | None) -> Value:
        """A tensor of `owner` as one of this graph. With no owner it is an input of the outermost graph."""
        if owner is self or self.parent is None:
            return value
        return self.input_for(self.parent.capture(value, owner))

    def input_for(self, outer: Value) -> Value:
        return self.captured.setdefault(outer, Value(outer.dtype, None, outer.name))


class _Importer:
    def __init__(self, index: NodeIndex, library: Library, feeds: Mapping[Endpoint, Value], depth: int) -> None:
        self._whole = self._index = index
        self._library = library
        self._feeds = feeds
        self._depth = depth
        self._reader = NodeReader(index, library.functions, library.graph, library.decoded)
        self._frames: dict[str, Frame] = {}
        self._conditions: Conditions | None = None
        self._merge_indices_read: set[str] = set()
        self._may_have_dead_branches = False
        self._stateful_in_branches: set[tuple[str, Facts]] = set()

    def run(self, name: str, fetches: Sequence[Endpoint], targets: Sequence[str] = ()) -> Graph:
        wanted = [*fetches, *(Endpoint(target, CONTROL) for target in targets)]
        needed = self._index.needed(wanted, self._feeds)
        ops = set(map(self._index.op, needed))
        if MULTIWAY_SWITCH in ops:
            self._whole = self._index = split_multiway_switches(self._index, needed, self._feeds)
            needed = self._index.needed(wanted, self._feeds)
            ops = set(map(self._index.op, needed))
        self._may_have_dead_branches = not ops.isdisjoint(("Switch", "If", "StatelessIf", "Case", "StatelessCase"))
        if "TensorArrayV2" in ops:
            self._whole = self._index = upgrade_tensor_arrays(self._index, needed)
            needed = self._index.needed(wanted, self._feeds)
        if "Exit" in ops:
            self._index, self._frames = collapse_frames(self._index, needed, wanted, self._feeds)
            needed = self._index.needed(wanted, self._feeds)
        if "Enter" in ops:
            self._check_outside_loops(needed)
        order = self._index.execution_order(needed, self._feeds)
        region = _Region(Graph(name, dict.fromkeys(self._feeds.values())))
        if ops.isdisjoint(("Switch", "Merge")):
            for node in order:
                self._add(region, node)
        else:
            self._add_with_conditionals(region, order, wanted)
        try:
            region.graph.outputs = [self._resolve(region, endpoint) for endpoint in fetches]
        except InvalidNode as error:
            raise at_node("an output", error) from error
        return region.graph

    def _check_outside_loops(self, needed: Sequence[str]) -> None:
        for name in needed:
            if self._index.op(name) == "Enter":
                raise ConverterError(
                    f"node {name!r} (Enter) starts a loop, and an output is inside it; name the loop's Exit instead"
                )

    def _add_with_conditionals(self, region: _Region, order: Sequence[str], wanted: Sequence[Endpoint]) -> None:
        conditions = self._conditions = Conditions(self._index, order, self._feeds)
        edges = [*wanted, *(edge for name in order for edge in self._index.edges(name))]
        self._merge_indices_read = {e.node for e in edges if e.port == 1 or e.argument == "value_index"}
        # TensorFlow fails where an output is dead, so an output inside a branch may take that branch for granted.
        region.facts = conditions.constant_facts.union(*(conditions.needs(e) for e in wanted if e.port != CONTROL))
        for edge in wanted:
            if edge.port != CONTROL and conditions.is_dead(edge, region.facts):
                raise ConverterError(
                    f"output {str(edge)!r} is in a branch of a conditional that is not taken; name the Merge after it"
                )
        self._fill(conditions, region, [edge.node for edge in wanted if edge not in self._feeds])

    def _fill(self, conditions: Conditions, region: _Region, roots: Sequence[str]) -> None:
        for step in conditions.schedule(roots, region.facts, lambda name: region.owner(name) is not None):
            if isinstance(step, Choice):
                self._add_conditional(conditions, region, step)
            else:
                self._check_runs_once(step, region.facts)
                self._add(region, step)

    def _check_runs_once(self, name: str, facts: Facts) -> None:
        """A node that two Ifs need is put into both, which is wrong for a node with state."""
        signature = signature_of(self._index.op(name))
        if signature is not None and signature.stateful:
            if (name, facts) in self._stateful_in_branches:
                raise ConverterError(
                    f"node {name!r} has state, and belongs to two conditionals; build the graph with tf.cond"
                )
            self._stateful_in_branches.add((name, facts))

    def _add(self, region: _Region, name: str) -> None:
        try:
            region.outputs[name] = self._make(region, name)
        except Exception as error:
            raise at_node(node_label(self._index.nodes[name]), error) from error

    def _make(self, region: _Region, name: str) -> list[Value]:
        op, proto = self._index.op(name), self._index.nodes[name]
        if op == "Merge" and self._conditions is not None:
            ((position, edge),) = self._conditions.live_inputs(name, region.facts)
            return [self._resolve(region, edge), Value.of(Constant.of(position, dtypes.INT32))]
        if op in PLACEHOLDERS and Endpoint(name) in self._feeds:
            return [self._resolve(region, Endpoint(name))]
        if op in PLACEHOLDERS and not self._may_have_dead_branches:
            raise InvalidNode(UNFED_PLACEHOLDER)
        inputs = [self._resolve(region, edge) for edge in self._index.edges(name) if edge.port != CONTROL]
        if op == "Switch":
            return [inputs[0], inputs[0]]
        if op in ("NextIteration", "LoopCond"):
            return [inputs[0]]
        if op == FRAME:
            return self._add_loop(region, name, inputs)
        if op == FUSED_OP:
            remote = read_remote_graph(
                proto, inputs, lambda index, functions, *ends: import_graph(name, index, Library(functions), *ends)
            )
            return self._reader.read(region.graph, proto, inputs, remote_graph=remote)
        return self._reader.read(region.graph, proto, inputs)

    def _resolve(self, region: _Region, endpoint: Endpoint) -> Value:
        if endpoint in self._feeds:
            return region.capture(self._feeds[endpoint], None)
        owner = region if endpoint.node in region.outputs else region.owner(endpoint.node)
        if owner is None:
            raise InvalidNode(f"it reads {endpoint.node!r}, which is computed only in a branch of a conditional")
        outputs = owner.outputs[endpoint.node]
        port = endpoint.port + (self._reader.argument_start(endpoint, outputs) if endpoint.argument else 0)
        if not 0 <= port < len(outputs):
            raise InvalidNode(
                f"it reads output {port} of {endpoint.node!r}, which has only {len(outputs)}; correct the port number"
            )
        return outputs[port] if owner is region else region.capture(outputs[port], owner)

    def _inner_depth(self, region: _Region, name: str) -> int:
        if self._depth + region.depth >= MAX_NESTING:
            raise ConverterError(f"node {name!r} is nested more than {MAX_NESTING} levels deep")
        return self._depth + region.depth + 1

    def _add_conditional(self, conditions: Conditions, region: _Region, choice: Choice) -> None:
        name = choice.merges[0].rpartition("/")[0] or choice.merges[0]
        self._inner_depth(region, name)
        counts = {merge: 1 + (merge in self._merge_indices_read) for merge in choice.merges}
        results = [Endpoint(merge, port) for merge, count in counts.items() for port in range(count)]
        branches = [_Region(Graph(name), region, region.facts | {(choice.predicate, value)}) for value in (True, False)]
        for branch in branches:
            self._fill(conditions, branch, choice.merges)
            branch.graph.outputs = [self._resolve(branch, result) for result in results]
        inputs = list({**branches[0].captured, **branches[1].captured})
        for branch in branches:
            branch.graph.inputs = [branch.input_for(value) for value in inputs]
        outputs = [Value(x.dtype, None, str(end)) for x, end in zip(branches[0].graph.outputs, results, strict=True)]
        attrs = {"then_branch": branches[0].graph, "else_branch": branches[1].graph}
        region.graph.append(Node("tf.If", [self._resolve(region, choice.predicate), *inputs], outputs, attrs, name))
        for result, value in zip(results, outputs, strict=True):
            region.outputs.setdefault(result.node, []).append(value)

    def _add_loop(self, region: _Region, name: str, inputs: list[Value]) -> list[Value]:
        frame, depth = self._frames[name], self._inner_depth(region, name)
        scope = name.rpartition("/")[0] or name

        def subgraph(fetches: list[Endpoint]) -> Graph:
            values = [Value(value.dtype, None) for value in inputs]
            feeds = {
                alias: x for variable, x in zip(frame.variables, values, strict=True) for alias in variable.aliases
            }
            return _Importer(self._whole, self._library, feeds, depth).run(scope, fetches)

        attrs = {"cond": subgraph([frame.condition]), "body": subgraph([each.following for each in frame.variables])}
        outputs = [Value(value.dtype, None) for value in inputs]
        return region.graph.append(Node("tf.While", inputs, outputs, attrs, scope)).outputs
