"""Reads a model's weights from the file that it was written to, so that they are neither folded again nor in memory."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping
from functools import partial

from tflite_exporter.readers.source import map_file, mapped_bytes
from tflite_exporter.schema.ir.constant import Constant
from tflite_exporter.schema.ir.dtypes import Array


@contextlib.contextmanager
def reading_weights_from(path: str, starts: Mapping[Constant, int]) -> Iterator[None]:
    """`starts` says where each constant lies in the file, which must not change inside the block."""
    content = map_file(path)

    def load(constant: Constant) -> Array:
        stored = mapped_bytes(content, starts[constant], starts[constant] + constant.byte_count)
        return stored.view(constant.dtype.numpy).reshape(constant.shape)

    with contextlib.ExitStack() as loaders:
        for constant in starts:
            loaders.enter_context(constant.loaded_by(partial(load, constant)))
        yield
