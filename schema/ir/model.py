"""A whole model: its entry points, and what runs before the first of them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from tflite_exporter.schema.ir.graph import Graph, Node, all_graphs

DEFAULT_SIGNATURE = "serving_default"


class Signature(NamedTuple):
    """An entry point. The names run parallel to the graph's inputs and outputs."""

    key: str
    graph: Graph
    input_names: list[str]
    output_names: list[str]


class Model:
    def __init__(self, signatures: list[Signature], initializer: Graph | None = None) -> None:
        """`initializer` has no inputs or outputs. It runs once, and fills variables and tables."""
        self.signatures = signatures
        self.initializer = initializer
        # Further signature keys, each with the key of the signature whose graph it shares.
        self.aliases: dict[str, str] = {}
        self.metadata: dict[str, bytes] = {}
        self.description = ""
        # What the verifier compares with, in words, and the files that the model was read from.
        self.origin = "the graph as read"
        self.files: list[str] = []
        self.warnings: list[str] = []

    def graphs(self) -> list[Graph]:
        """Every graph: those of the signatures first, in their order."""
        roots = [signature.graph for signature in self.signatures]
        return all_graphs([*roots, self.initializer] if self.initializer else roots)

    def nodes(self) -> Iterator[Node]:
        for graph in self.graphs():
            yield from graph
