"""A whole model: its entry points, and what runs before the first of them."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, NamedTuple

from tflite_exporter.schema.ir.graph import Graph, Node, Value, all_graphs

if TYPE_CHECKING:
    from tflite_exporter.schema.tflite.stored import StoredModel

DEFAULT_SIGNATURE = "serving_default"


class Signature(NamedTuple):
    """An entry point. The names run parallel to the graph's inputs and outputs."""

    key: str
    graph: Graph
    input_names: list[str]
    output_names: list[str]


class Goal(NamedTuple):
    """What a conversion is for, as far as that decides between equivalent forms of a model."""

    # The mode of quantization that follows lowering, and whether it may leave anything in float.
    quantization: str | None = None
    integer_only: bool = False
    is_micro: bool = False
    # The oldest release that must run the result, if one was named.
    release: str | None = None


class Model:
    def __init__(self, signatures: list[Signature], initializer: Graph | None = None) -> None:
        """`initializer` has no inputs or outputs. It runs once, and fills variables and tables."""
        self.signatures = signatures
        self.initializer = initializer
        # Further signature keys, each with the key of the signature whose graph it shares.
        self.aliases: dict[str, str] = {}
        # The ends whose channels the user had moved, as (signature key, "input" or "output", name).
        self.channels_last: set[tuple[str, str, str]] = set()
        # Whether an input or output lies inside a function, where TensorFlow can neither feed nor fetch it.
        self.is_cut_inside_functions = False
        self.metadata: dict[str, bytes] = {}
        # The files of the zip archive that follows the model, such as labels.
        self.packed_files: Mapping[str, bytes] = {}
        self.description = ""
        # Whether the file calls weights what the source does, or saves those bytes.
        self.names_weights = True
        # Whether the file stores pruned weights without their zeros.
        self.sparse_weights = False
        self.goal = Goal()
        # What the verifier compares with, in words, and the files that the model was read from.
        self.origin = "the graph as read"
        self.files: list[str] = []
        self.warnings: list[str] = []
        # How often the source has each operator, where the graph as read spells them in other ones.
        self.source_operators: dict[str, int] = {}
        # The source, if that is a .tflite file. The graph as read is then made of builtins already.
        self.stored: StoredModel | None = None

    def graphs(self) -> list[Graph]:
        """Every graph: those of the signatures first, in their order."""
        roots = [signature.graph for signature in self.signatures]
        return all_graphs([*roots, self.initializer] if self.initializer else roots)

    def with_graphs(self, change: Callable[[Graph], Graph]) -> Model:
        """A copy in which `change` has made a new graph for each signature and for the initializer."""
        model = copy.copy(self)
        model.signatures = [signature._replace(graph=change(signature.graph)) for signature in self.signatures]
        model.initializer = self.initializer and change(self.initializer)
        model.warnings, model.metadata = list(self.warnings), dict(self.metadata)
        return model

    def inputs(self) -> Iterator[tuple[str, Value]]:
        for signature in self.signatures:
            yield from zip(signature.input_names, signature.graph.inputs, strict=True)

    def nodes(self) -> Iterator[Node]:
        for graph in self.graphs():
            yield from graph
