"""Warns of dropout and augmentation that an export left switched on."""

from __future__ import annotations

import re

from tflite_exporter.schema.ir.graph import all_graphs
from tflite_exporter.schema.ir.model import Model

_RANDOM_OPS = re.compile(r"tf\.(Stateless)?(Random(Uniform|StandardNormal|Normal)|TruncatedNormal|Multinomial)")
# The scopes that TensorFlow's own functions open inside a layer.
_INNER_SCOPE = re.compile(r"(stateless_)?(random_uniform|random_normal|truncated_normal|categorical)(_\d+)?")
_DROPOUT_SCOPE = re.compile(r"(stateless_)?dropout(_\d+)?")


def random_layer_warnings(as_read: Model, lowered: Model) -> list[str]:
    """Random operators are ignored in a branch that is never taken, and in a signature named for training."""
    random_nodes = {node.name for node in as_read.nodes() if _RANDOM_OPS.match(node.op)}
    served = all_graphs(signature.graph for signature in lowered.signatures if "train" not in signature.key.lower())
    layers = dict.fromkeys(_layer_of(node.name) for graph in served for node in graph if node.name in random_nodes)
    if not layers:
        return []
    return [
        f"random numbers are drawn on every call, in {', '.join(map(repr, layers))}. If that is dropout or "
        "augmentation, which only training needs, export a function that calls the model with training=False "
        "(in Keras 3, add it to a keras.export.ExportArchive)"
    ]


def _layer_of(node: str) -> str:
    """`net/drop/stateless_dropout/stateless_random_uniform/StatelessRandomUniformV2` is in the layer `net/drop`."""
    scopes = node.split("/")[:-1] or [node]
    if len(scopes) > 1 and _INNER_SCOPE.fullmatch(scopes[-1]):
        scopes.pop()
    if len(scopes) > 1 and _DROPOUT_SCOPE.fullmatch(scopes[-1]):
        scopes.pop()
    return "/".join(scopes)
