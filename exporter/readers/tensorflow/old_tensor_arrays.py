"""Rewrites the TensorArrays of version 2 as those of version 3."""

from __future__ import annotations

from collections.abc import Sequence

from tflite_exporter.readers.tensorflow.node_index import NodeIndex
from tflite_exporter.schema.tensorflow.protos.graph_pb2 import NodeDef

_WRITERS = ("TensorArrayWriteV2", "TensorArrayScatterV2", "TensorArraySplitV2")
_READERS = ("TensorArrayReadV2", "TensorArrayGatherV2", "TensorArrayConcatV2", "TensorArraySizeV2")
_FORWARDERS = ("Identity", "Enter", "Exit", "Switch", "NextIteration")


def upgrade_tensor_arrays(index: NodeIndex, needed: Sequence[str]) -> NodeIndex:
    """The versions differ only in the initial `flow` tensor: a constant in V2, and the array's second output in V3."""
    changed: dict[str, NodeDef] = {}

    def editable(name: str) -> NodeDef:
        if name not in changed:
            changed[name] = NodeDef()
            changed[name].CopyFrom(index.nodes[name])
        return changed[name]

    traced: set[str] = set()
    for name in needed:
        op = index.op(name)
        if op in (*_WRITERS, *_READERS, "TensorArrayV2", "TensorArrayCloseV2"):
            editable(name).op = op.replace("V2", "V3")
        if op not in (*_WRITERS, *_READERS):
            continue
        array = index.through(index.source(name, 0), _FORWARDERS).node
        pending = [name]
        while pending:
            reader = pending.pop()
            if reader in traced:
                continue
            traced.add(reader)
            for position in _flow_inputs(index, reader):
                source = index.source(reader, position).node
                if index.op(source) in (*_WRITERS, *_FORWARDERS, "Merge"):
                    pending.append(source)
                else:
                    editable(reader).input[position] = f"{array}:1"
    return index.with_nodes(changed.get(name, proto) for name, proto in index.nodes.items())


def _flow_inputs(index: NodeIndex, name: str) -> range:
    count = len(index.data_edges(name))
    if index.op(name) in _FORWARDERS:
        return range(1)
    return range(count) if index.op(name) == "Merge" else range(count - 1, count)
