"""Gives random operators a seed while a model is measured.

Without one, the float model and the quantized one would draw different numbers, which would look like noise.
"""

from __future__ import annotations

import itertools

from tflite_exporter.operators.core.builtin import traits
from tflite_exporter.schema.ir.graph import Node
from tflite_exporter.schema.ir.model import Model


def lend_seed(model: Model) -> int | None:
    """Seed the operators that have no seed. Returns the seed, which no other has, or None if there are none."""
    nodes = _random_nodes(model)
    unseeded = [node for node in nodes if not node.attrs["seed"] and not node.attrs["seed2"]]
    taken = {node.attrs["seed"] for node in nodes}
    seed = next(number for number in itertools.count(1) if number not in taken)
    for stream, node in enumerate(unseeded):
        node.attrs = node.attrs | {"seed": seed, "seed2": stream}
    return seed if unseeded else None


def remove_seed(model: Model, seed: int) -> None:
    for node in _random_nodes(model):
        if node.attrs["seed"] == seed:
            node.attrs = node.attrs | {"seed": 0, "seed2": 0}


def _random_nodes(model: Model) -> list[Node]:
    return [node for node in model.nodes() if traits(node).options == "RandomOptions"]
