"""What the graph keeps of a .tflite source besides operators and tensors."""

from __future__ import annotations

import mmap
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from tflite_exporter.schema.ir.constant import Constant
from tflite_exporter.schema.ir.dims import Dim
from tflite_exporter.schema.ir.dtypes import Array, DType
from tflite_exporter.schema.ir.graph import Value

# The dialect of a builtin that no pass may change, because we do not know it, or not in this form. Its attributes are
# its `key`, its options `table` as an object of LiteRT's bindings, and those fields of the table that hold subgraphs.
OPAQUE = "opaque"


class Encoded(Constant):
    """A constant whose bytes in the file are not simply its elements: it is sparse, packed or quantized in blocks."""

    __slots__ = ("content", "detail_tensors", "details", "sparsity")

    def __init__(self, dtype: DType, shape: tuple[int, ...], decode: Callable[[], Array], content: Constant) -> None:
        """`content` holds the bytes in the file."""
        super().__init__(dtype, shape, decode)
        self.content = content
        # Objects of LiteRT's bindings: its SparsityParameters, and the details of its quantization.
        self.sparsity: Any = None
        self.details: Any = None
        # The tensors that the details refer to, by field. No operator reads them.
        self.detail_tensors: Mapping[str, Value] = {}

    @property
    def byte_count(self) -> int:
        return self.content.byte_count


class Part(NamedTuple):
    """Where a signature lies in the source. Tensors and operators are given by their places in the subgraph."""

    subgraph: int
    # The signature's inputs, and then those that --set has made constant, whose values are in `fixed`.
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    # Those of `inputs` after --shape, with None for an unknown size or rank.
    shapes: tuple[tuple[int | None, ...] | None, ...]
    fixed: tuple[Array, ...]
    # The operators that are left after a cut. None if there is no cut.
    operators: tuple[int, ...] | None


class StoredModel(NamedTuple):
    data: bytes | mmap.mmap
    path: str | None
    # By signature key.
    parts: Mapping[str, Part]
    # The inputs and outputs of the first subgraph, which are those that its metadata describes.
    main_inputs: tuple[int, ...]
    main_outputs: tuple[int, ...]
    # Whether --shape or --set was given.
    is_bound: bool
    # Sizes that the file fixes, but that --shape has made unknown or may have changed. Each starts as the file's.
    freed: frozenset[Dim]
    # The keys of the signatures in which --shape has changed such a size.
    resized: frozenset[str]
