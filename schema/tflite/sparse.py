"""TFLite's form for a tensor that is mostly zeros: the blocks along one axis that are not zero, and their places."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from tflite_exporter.schema.ir.constant import Constant
from tflite_exporter.schema.ir.dtypes import Array
from tflite_exporter.schema.tflite import bindings
from tflite_exporter.schema.tflite.stored import Encoded

_MAX_BLOCK = 32
# The tables of a sparse tensor, and the operator and the tensor that make it dense again.
_OVERHEAD_BYTES = 400
# The runtime holds a dense copy, so a smaller saving is not worth it.
_MIN_SAVING = 0.1
_INDEX_VECTORS: dict[Any, str] = {np.uint8: "Uint8Vector", np.uint16: "Uint16Vector", np.int32: "Int32Vector"}


class _Blocks(NamedTuple):
    """`stored` has a row for each line of the tensor along `axis`, and tells which of its blocks are stored."""

    axis: int
    length: int
    stored: Array

    def byte_count(self, element_bytes: int) -> int:
        (rows, columns), count = self.stored.shape, int(np.count_nonzero(self.stored))
        index_bytes, offset_bytes = (np.dtype(_index_type(largest)).itemsize for largest in (columns - 1, count))
        return int(count * (self.length * element_bytes + index_bytes) + (rows + 1) * offset_bytes)


def sparse_form(constant: Constant) -> Encoded | None:
    """The smallest sparse encoding of `constant`, or None if that would save too little."""
    limit = (1 - _MIN_SAVING) * constant.byte_count - _OVERHEAD_BYTES
    element_bytes, nonzero = constant.dtype.itemsize, constant.array != 0
    if np.count_nonzero(nonzero) * element_bytes > limit:
        return None
    # The runtime takes a tensor without any bytes for one that is not constant.
    nonzero.flat[0] = True
    blocks = min(_ways_to_block(nonzero), key=lambda blocks: blocks.byte_count(element_bytes))
    if blocks.byte_count(element_bytes) > limit:
        return None
    rows = np.moveaxis(constant.array, blocks.axis, -1).reshape(*blocks.stored.shape, blocks.length)
    content = Constant.of(rows[blocks.stored], constant.dtype)
    encoded = Encoded(constant.dtype, constant.shape, lambda: constant.array, content)
    encoded.sparsity = _parameters(blocks, constant.shape)
    return encoded


def _ways_to_block(nonzero: Array) -> Iterator[_Blocks]:
    for axis in reversed(range(nonzero.ndim)):
        blocks = _Blocks(axis, 1, np.moveaxis(nonzero, axis, -1).reshape(-1, nonzero.shape[axis]))
        yield blocks
        while blocks.length < _MAX_BLOCK and blocks.stored.shape[1] % 2 == 0:
            blocks = _Blocks(axis, 2 * blocks.length, blocks.stored[:, ::2] | blocks.stored[:, 1::2])
            yield blocks


def _parameters(blocks: _Blocks, shape: tuple[int, ...]) -> Any:
    """The SparsityParameters. Their levels are the other axes, then the sparse one, and then the inside of a block."""
    schema = bindings.generated()
    others = [axis for axis in range(len(shape)) if axis != blocks.axis]
    sparse = schema.DimensionMetadataT()
    sparse.format = schema.DimensionType.SPARSE_CSR
    sparse.arraySegmentsType, sparse.arraySegments = _index_vector(np.cumsum([0, *blocks.stored.sum(1)]))
    sparse.arrayIndicesType, sparse.arrayIndices = _index_vector(blocks.stored.nonzero()[1])
    parameters = schema.SparsityParametersT()
    parameters.traversalOrder = [*others, blocks.axis]
    parameters.dimMetadata = [*(_dense_level(shape[axis]) for axis in others), sparse]
    if blocks.length > 1:
        parameters.blockMap = [blocks.axis]
        parameters.traversalOrder.append(len(shape))
        parameters.dimMetadata.append(_dense_level(blocks.length))
    return parameters


def _dense_level(size: int) -> Any:
    level = bindings.generated().DimensionMetadataT()
    level.denseSize = size
    return level


def _index_type(largest: int) -> Any:
    return next(dtype for dtype in _INDEX_VECTORS if largest <= np.iinfo(dtype).max)


def _index_vector(numbers: Array) -> tuple[int, Any]:
    """The type and the value for a SparseIndexVector union, with the narrowest integers that fit."""
    schema, dtype = bindings.generated(), _index_type(int(numbers.max()))
    vector = getattr(schema, f"{_INDEX_VECTORS[dtype]}T")()
    vector.values = numbers.astype(dtype)
    return getattr(schema.SparseIndexVector, _INDEX_VECTORS[dtype]), vector
