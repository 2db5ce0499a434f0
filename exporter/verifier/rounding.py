"""Tells whether a file can be held to the tolerance of floats, or only to a signal-to-noise ratio."""

from __future__ import annotations

from typing import NamedTuple

from tflite_exporter.operators.core.key import OperatorKey
from tflite_exporter.readers.tflite.description import Parser, parse_file


class _Rounding(NamedTuple):
    scales: set[tuple[float, ...]]
    # Other operators around a quantized one may put it inside or outside XNNPACK, which rounds in its own way.
    operators: dict[OperatorKey, int]


def rounds_otherwise(path: str, source_path: str | None) -> bool:
    """`source_path` is that of a .tflite source. Any other source computes in floats."""
    return parse_file(path, _rounding) != (parse_file(source_path, _rounding) if source_path else None)


def _rounding(parser: Parser) -> _Rounding | None:
    """None for a file in floats."""
    scales, operators = parser.scales(), parser.describe().operators
    # Half-precision weights are dequantized too.
    return _Rounding(scales, operators) if scales or any(key.name == "DEQUANTIZE" for key in operators) else None
