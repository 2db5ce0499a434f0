"""Rewrites `_SwitchN`, of which a lowered `tf.switch_case` is made, as a chain of two-way Switches."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from tflite_exporter.readers.tensorflow.node_index import CONTROL, Endpoint, NodeIndex, node_label
from tflite_exporter.schema.errors import ConverterError
from tflite_exporter.schema.limits import MAX_NESTING
from tflite_exporter.schema.tensorflow.protos.graph_pb2 import DT_INT32, NodeDef

MULTIWAY_SWITCH = "_SwitchN"


def split_multiway_switches(index: NodeIndex, needed: Sequence[str], fed: Collection[Endpoint]) -> NodeIndex:
    """Each Switch of a chain tests for one branch. The last branch takes every other index, as in TensorFlow."""
    added: list[NodeDef] = []
    tests: dict[tuple[Endpoint, int], list[str]] = {}
    outputs: dict[str, list[str]] = {}
    for name in needed:
        if index.op(name) != MULTIWAY_SWITCH:
            continue
        proto = index.nodes[name]
        count = proto.attr["num_outs"].i
        if not 0 < count <= MAX_NESTING:
            raise ConverterError(
                f"{node_label(proto)} has {count} branches, and the limit is {MAX_NESTING}; "
                "freeze the graph with lower_control_flow=False"
            )
        # The Switches of one conditional must share their predicates.
        key = (index.through(index.source(name, 1), ("Identity",), fed), count)
        data, selector, *controls = proto.input
        if key not in tests:
            tests[key] = _add_tests(added, name, selector, count - 1)
        added.append(NodeDef(name=name, op="Identity", input=[data, *controls]))
        rest, outputs[name] = name, []
        for branch, test in enumerate(tests[key]):
            added.append(NodeDef(name=f"{name}/_branch_{branch}", op="Switch", input=[rest, test]))
            rest = added[-1].name
            outputs[name].append(f"{rest}:1")
        outputs[name].append(rest)
    kept = [proto for name, proto in index.nodes.items() if name not in outputs]
    joined = index.with_nodes([*kept, *added])
    return index.with_nodes(_rewired(joined, proto, outputs) for proto in joined.nodes.values())


def _add_tests(added: list[NodeDef], scope: str, selector: str, count: int) -> list[str]:
    """Each predicate is computed only where those before it are false, so that the conditionals nest."""
    tests = []
    for branch in range(count):
        number = NodeDef(name=f"{scope}/_number_{branch}", op="Const")
        number.attr["dtype"].type = number.attr["value"].tensor.dtype = DT_INT32
        number.attr["value"].tensor.int_val.append(branch)
        test = NodeDef(name=f"{scope}/_is_{branch}", op="Equal", input=[selector, number.name])
        test.attr["T"].type = DT_INT32
        rest = NodeDef(name=f"{scope}/_after_{branch}", op="Switch", input=[selector, test.name])
        added += [number, test, rest]
        tests.append(test.name)
        selector = rest.name
    return tests


def _rewired(index: NodeIndex, proto: NodeDef, outputs: dict[str, list[str]]) -> NodeDef:
    """The node, reading the chains' outputs. The first Switch of a chain reads the chain's own start."""
    changed = None
    for position, edge in enumerate(index.edges(proto.name)):
        is_own_start = proto.name == f"{edge.node}/_branch_0"
        if edge.node in outputs and edge.port != CONTROL and edge.port < len(outputs[edge.node]) and not is_own_start:
            if changed is None:
                changed = NodeDef()
                changed.CopyFrom(proto)
            changed.input[position] = outputs[edge.node][edge.port]
    return changed or proto
