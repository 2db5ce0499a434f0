"""Which nodes of a graph its outputs need, and in which order they can run."""

from __future__ import annotations

from collections.abc import Container, Iterable, Sequence

from tflite_exporter.schema.errors import ConverterError
from tflite_exporter.schema.onnx.protos.model_pb2 import GraphProto, NodeProto


def names_read(node: NodeProto) -> list[str]:
    """The node's inputs, and the tensors that its subgraphs capture. Protobuf's nesting limit bounds the recursion."""
    captured = (name for attribute in node.attribute if attribute.HasField("g") for name in _captured(attribute.g))
    return [name for name in (*node.input, *captured) if name]


def _captured(graph: GraphProto) -> list[str]:
    own = {name for node in graph.node for name in node.output}
    own.update(info.name for info in graph.input)
    own.update(tensor.name for tensor in graph.initializer)
    own.update(tensor.values.name for tensor in graph.sparse_initializer)
    read = [*(name for node in graph.node for name in names_read(node)), *(info.name for info in graph.output)]
    return [name for name in dict.fromkeys(read) if name not in own]


def needed_nodes(nodes: Sequence[NodeProto], outputs: Iterable[str], given: Container[str]) -> list[NodeProto]:
    """The nodes that `outputs` need, in topological order, and in the file's order where that is one.

    The tensors in `given` are not computed.
    """
    producers: dict[str, int] = {}
    for index, node in enumerate(nodes):
        for name in node.output:
            if name and name not in given and producers.setdefault(name, index) != index:
                raise ConverterError(f"two nodes compute the tensor {name!r}; export the model again")
    sources: dict[int, list[int]] = {}
    pending = [producers[name] for name in outputs if name in producers]
    while pending:
        index = pending.pop()
        if index not in sources:
            sources[index] = [producers[name] for name in names_read(nodes[index]) if name in producers]
            pending += sources[index]
    done: dict[int, None] = {}
    entered = set()
    pending = sorted(sources, reverse=True)
    while pending:
        index = pending[-1]
        waiting = [source for source in sources[index] if source not in done]
        if waiting and index in entered:
            raise ConverterError(f"the tensor {nodes[index].output[0]!r} depends on itself; export the model again")
        entered.add(index)
        pending += waiting
        if not waiting:
            done[pending.pop()] = None
    return [nodes[index] for index in done]
