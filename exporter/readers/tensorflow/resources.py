"""Imports graphs that have variables and tables, so that all of them are resources with a name."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence

from tflite_exporter.operators.tf.state.resources import ROW_SCALINGS, VARIABLE_UPDATES
from tflite_exporter.readers.tensorflow.gate_orders import mark_gate_orders
from tflite_exporter.readers.tensorflow.importer import Library, import_graph
from tflite_exporter.readers.tensorflow.node_index import CONTROL, Endpoint, NodeIndex, parse_endpoint
from tflite_exporter.schema.errors import ConverterError
from tflite_exporter.schema.ir import dtypes
from tflite_exporter.schema.ir.constant import Constant
from tflite_exporter.schema.ir.graph import Graph, Node, Value, all_graphs
from tflite_exporter.schema.ir.model import Model
from tflite_exporter.schema.tensorflow.protos.graph_pb2 import NodeDef

_REFERENCE_VARIABLES = ("Variable", "VariableV2")
_RESOURCES = ("VarHandleOp", "HashTableV2", "MutableHashTableV2", "AnonymousHashTable", "AnonymousMutableHashTable")
_RESOURCE_NODES = {f"tf.{op}" for op in _RESOURCES}
_OLD_TABLES = ("HashTable", "MutableHashTable")
_OLD_TABLE_FILLERS = ("InitializeTable", "InitializeTableFromTextFile", "LookupTableImport")
_OLD_TABLE_OPS = (*_OLD_TABLES, *_OLD_TABLE_FILLERS, "LookupTableFind", "LookupTableSize")
HANDLE_OPS = (*_RESOURCES, *_REFERENCE_VARIABLES, *_OLD_TABLES)
_PASS_REFERENCES = ("RefSwitch", "RefEnter", "RefIdentity")
# Each operator that writes through a reference, and the one that does the same for resources.
_WRITERS = {
    "Assign": "AssignVariableOp",
    **{op.removesuffix("VariableOp").removeprefix("Resource"): op for op in (*VARIABLE_UPDATES, *ROW_SCALINGS)},
}
# TensorFlow makes a resource of its own for each handle with this name.
_ANONYMOUS = "cd2c89b7-88b7-44c8-ad83-06c2a9158347"


def resource_name(proto: NodeDef) -> str:
    texts = [proto.attr[key].s if key in proto.attr else b"" for key in ("container", "shared_name")]
    container, shared_name = (text.decode(errors="surrogateescape") for text in texts)
    return _full_name(container, shared_name, proto.name)


def _full_name(container: str, shared_name: str, node: str) -> str:
    name = node if shared_name in ("", _ANONYMOUS) else shared_name
    return f"{container}:{name}" if container else name


def handles_in(model: Model) -> dict[str, Node]:
    """One node for each resource, by its name."""
    return {node.attrs["shared_name"]: node for node in model.nodes() if node.op in _RESOURCE_NODES}


def set_start_values(model: Model, contents: Mapping[str, Sequence[Constant]]) -> None:
    """Begin the initializer by giving each named variable its value, and each named table its keys and values."""
    handles = handles_in(model)
    if not handles:
        return
    model.initializer = model.initializer or Graph("initializer")
    first = model.initializer.end.next
    for name in filter(contents.__contains__, handles):
        handle = Node(handles[name].op, [], [Value(dtypes.RESOURCE, ())], dict(handles[name].attrs), name)
        write = "tf.AssignVariableOp" if handle.kind == "VarHandleOp" else "tf.LookupTableImportV2"
        values = [Value.of(constant.named(name), name) for constant in contents[name]]
        handle.insert_before(first)
        Node(write, [handle.output, *values], [], {}, f"{name}/start").insert_before(first)


class ResourceImporter:
    def __init__(self, index: NodeIndex, library: Library) -> None:
        self._index = index
        self._library = library
        self._reshaped: set[str] | None = None

    def graph(
        self, name: str, feeds: Mapping[Endpoint, Value], fetches: Sequence[Endpoint], targets: Sequence[str] = ()
    ) -> Graph:
        """As `import_graph`. Each handle's `shared_name` is its `resource_name` afterwards."""
        index = self._index
        needed = index.needed([*fetches, *(Endpoint(target, CONTROL) for target in targets)], feeds)
        if not {index.nodes[node].op for node in needed}.isdisjoint((*_REFERENCE_VARIABLES, *_OLD_TABLE_OPS)):
            upgrade = _Upgrade(index, needed, feeds, self._variables_that_change_shape())
            fetches = [parse_endpoint(upgrade.read(edge, f"output_{at}", [])) for at, edge in enumerate(fetches)]
            index = index.with_nodes(upgrade.nodes)
        graph = import_graph(name, index, self._library, feeds, fetches, targets)
        for node in (node for nested in all_graphs([graph]) for node in nested if node.op in _RESOURCE_NODES):
            container, shared_name = (str(node.attrs.pop(key, "")) for key in ("container", "shared_name"))
            node.attrs["shared_name"] = _full_name(container, shared_name, node.name)
        mark_gate_orders(graph)
        return graph

    def fill_tables(self, model: Model) -> None:
        """Give a model that was read from a bare GraphDef the initializer of its tables."""
        variables = [node.name for node in handles_in(model).values() if node.kind == "VarHandleOp"]
        if variables:
            raise ConverterError(
                f"the graph is not frozen: a GraphDef does not hold the value of the variable {variables[0]!r}"
                f"{f' and {len(variables) - 1} more' * (len(variables) > 1)}. "
                "Freeze the graph with its checkpoint, or convert its SavedModel"
            )
        model.initializer = self.table_initializer(model)

    def table_initializer(self, model: Model) -> Graph | None:
        """The nodes that fill the model's tables, where no init operator lists them."""
        handles, nodes = handles_in(model), self._index.nodes
        if not handles:
            return None
        tables = {name for name, node in nodes.items() if node.op in HANDLE_OPS and resource_name(node) in handles}
        fillers = [name for name, node in nodes.items() if node.op.startswith(_OLD_TABLE_FILLERS) and node.input]
        targets = [name for name in fillers if self._index.edges(name)[0].node in tables]
        return self.graph("initializer", {}, [], targets)

    def _variables_that_change_shape(self) -> set[str]:
        if self._reshaped is None:
            assigns = [node for node in self._index.nodes.values() if node.op == "Assign" and node.input]
            loose = [node for node in assigns if "validate_shape" in node.attr and not node.attr["validate_shape"].b]
            self._reshaped = {self._variable_behind(node) for node in loose}
        return self._reshaped

    def _variable_behind(self, node: NodeDef) -> str:
        seen: set[str] = set()
        while node.op not in _REFERENCE_VARIABLES and node.input and node.name not in seen:
            seen.add(node.name)
            node = self._index.nodes.get(parse_endpoint(node.input[0]).node, node)
        return node.name


class _Upgrade:
    """Rewrites the references of TensorFlow 1 as resources. A reference is read just before each use."""

    def __init__(self, index: NodeIndex, needed: list[str], fed: Collection[Endpoint], reshaped: set[str]) -> None:
        self.nodes: list[NodeDef] = []
        self._fed = fed
        self._reshaped = reshaped
        # The nodes that give a reference, with the variable that it refers to.
        self._references = {n: index.nodes[n] for n in needed if index.nodes[n].op in _REFERENCE_VARIABLES}
        readers: dict[str, list[str]] = {}
        for name in needed:
            for edge in index.edges(name)[:1]:
                if edge.port != CONTROL and edge not in fed:
                    readers.setdefault(edge.node, []).append(name)
        pending = list(self._references)
        for name in pending:
            for reader in readers.get(name, ()):
                if reader not in self._references and _passes_on(index.nodes[reader], index.nodes[name]):
                    self._references[reader] = self._references[name]
                    pending.append(reader)
        fed_nodes = {edge.node for edge in fed}.difference(needed)
        self.nodes += [index.nodes[name] for name in sorted(fed_nodes)]
        for name in needed:
            self._add(index.nodes[name], index.edges(name))

    def read(self, edge: Endpoint, reader: str, controls: list[str]) -> str:
        """The name of the tensor that has the content of `edge`."""
        if not self._is_reference(edge):
            return str(edge)
        node = NodeDef(name=f"{reader}/read_reference", op="ReadVariableOp", input=[str(edge), *controls])
        node.attr["dtype"].type = self._references[edge.node].attr["dtype"].type
        self.nodes.append(node)
        return node.name

    def _is_reference(self, edge: Endpoint) -> bool:
        return edge.node in self._references and edge.port != CONTROL and edge not in self._fed

    def _add(self, original: NodeDef, edges: list[Endpoint]) -> None:
        name, op = original.name, original.op
        if name not in self._references and op not in _OLD_TABLE_OPS and not any(map(self._is_reference, edges)):
            self.nodes.append(original)
            return
        node = NodeDef()
        node.CopyFrom(original)
        controls = [text for text in node.input if text.startswith("^")]
        takes_handle = name in self._references or op == "IsVariableInitialized"
        for at, edge in enumerate(edges):
            if self._is_reference(edge) and not (takes_handle and at == 0):
                node.input[at] = self.read(edge, f"{name}/{at}", controls)
        if op in _REFERENCE_VARIABLES:
            node.op = "VarHandleOp"
            # In the first version of the operator, an empty shape may also mean an unknown one.
            if name in self._reshaped or (op == "Variable" and not node.attr["shape"].shape.dim):
                node.attr.pop("shape", None)
        elif op in _OLD_TABLE_OPS:
            node.op += "V2"
        elif op == "IsVariableInitialized":
            node.op = "VarIsInitializedOp"
        elif name in self._references:
            if op in _WRITERS:
                node.name, node.op = f"{name}/write_reference", _WRITERS[op]
                self.nodes.append(node)
                node = NodeDef(name=name, op="Identity", input=[node.input[0], f"^{node.name}"])
            node.op = node.op.removeprefix("Ref")
            node.attr["T"].type = dtypes.RESOURCE.tensorflow  # type: ignore[assignment]
        if name in self._references:
            node.attr.pop("_output_shapes", None)
        self.nodes.append(node)


def _passes_on(node: NodeDef, source: NodeDef) -> bool:
    """Whether `node` outputs the reference that it gets from `source`.

    A variable's `read` node does: it shares the variable's memory, so its readers see earlier writes.
    """
    is_snapshot = node.op == "Identity" and source.op in _REFERENCE_VARIABLES and node.name == f"{source.name}/read"
    return is_snapshot or node.op in _WRITERS or node.op in _PASS_REFERENCES
