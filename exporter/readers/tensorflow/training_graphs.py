"""Finds the predictions in a graph that was frozen with its loss and its gradients."""

from __future__ import annotations

import re
import shlex
from collections.abc import Container, Iterable, Mapping, Sequence

from tflite_exporter.readers.tensorflow.node_index import CONTROL, PLACEHOLDERS, NodeIndex

_TRAINING_SCOPE = re.compile(r"(^|/)(gradients|gradient_tape)(_\d+)?/")
_LOSS_NAME = re.compile(r"(^|[/_])(loss|losses|cost|xent|xentropy|cross_?entropy|mean_squared_error)($|[/_])", re.I)
_LAYERS = ("MatMul", "BatchMatMul", "Conv2D", "Conv3D", "DepthwiseConv2dNative", "Einsum")
# The operators that may stand between the last layer's product and the prediction.
_HEADS = ("Add", "AddV2", "BiasAdd", "Identity", "Relu", "Sigmoid", "Softmax", "Squeeze", "Tanh")


def likely_outputs(index: NodeIndex) -> list[str]:
    """The outputs of the last layers, if the graph also has a loss or gradients. Otherwise an empty list."""
    nodes = index.nodes
    marked = [
        name
        for name, node in nodes.items()
        if _TRAINING_SCOPE.search(name) or _LOSS_NAME.search(name) or node.op.endswith("CrossEntropyWithLogits")
    ]
    if not marked:
        return []
    readers = {name: [r for r, port in found if port != CONTROL] for name, found in index.readers().items()}
    sources = {name: [edge.node for edge in index.data_edges(name)] for name in nodes}
    placeholders = [name for name, node in nodes.items() if node.op in PLACEHOLDERS]
    fed = reachable(placeholders, readers)
    training = reachable([name for name in marked if name in fed and name not in placeholders], readers)
    layers = [name for name in nodes if name in fed and name not in training and nodes[name].op.startswith(_LAYERS)]
    before_layers = reachable([source for name in layers for source in sources[name]], sources)
    labelled = reachable([name for name in placeholders if name not in before_layers], readers)
    ends = [name for name in layers if name not in before_layers] if training else []
    return list(dict.fromkeys(_head(index, name, readers, training | labelled) for name in ends))


def training_note(outputs: Sequence[str]) -> str:
    return (
        "the graph still has its loss or its gradients, and they count as outputs; "
        f"for what are likely its predictions, add --outputs {shlex.quote(','.join(outputs))}"
    )


def reachable(starts: Iterable[str], neighbours: Mapping[str, Sequence[str]]) -> set[str]:
    pending = list(starts)
    reached = set(pending)
    for name in pending:
        following = [other for other in dict.fromkeys(neighbours.get(name, ())) if other not in reached]
        reached.update(following)
        pending += following
    return reached


def _head(index: NodeIndex, name: str, readers: Mapping[str, Sequence[str]], excluded: Container[str]) -> str:
    seen = {name}
    while following := [r for r in readers[name] if index.op(r) in _HEADS and r not in excluded and r not in seen]:
        name = following[0]
        seen.add(name)
    return name
