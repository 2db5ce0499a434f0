"""Which nodes of an int8 model run in a higher precision."""

from __future__ import annotations

import enum
from collections.abc import Iterable
from typing import NamedTuple

from tflite_exporter.schema.ir.graph import Node


class Precision(enum.IntEnum):
    INT8 = 0
    # With int8 weights.
    INT16 = 1
    FLOAT = 2


class Mix(NamedTuple):
    raised: frozenset[tuple[Node, Precision]] = frozenset()
    # Whether the nodes in float store their weights as float16.
    halved: bool = False

    @staticmethod
    def of(precisions: Iterable[tuple[Node, Precision]]) -> Mix:
        return Mix(frozenset((node, precision) for node, precision in precisions if precision is not Precision.INT8))
