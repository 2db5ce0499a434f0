"""Operators on constant strings, which fold."""

import numpy as np

from support.operator_cases import case, const, fed
from tflite_exporter.schema.ir import dtypes

WORDS = const(np.array([[b" Ab c\t", b""], ["Größe".encode(), b"x,,y "]], object))
LINES = const(WORDS.array.ravel())
NUMBERS = [0.1, -2.5, 1e10, float("inf"), 123456.789]


def text(*strings):
    return const(np.array(strings[0] if len(strings) == 1 else strings, object))


def folded(op, *inputs, **attrs):
    return case(op, *inputs, unknown=None, **attrs)


CASES = [
    folded("AsString", [3, -40]),
    folded("AsString", [3, -40], width=4, fill="0"),
    folded("AsString", NUMBERS),
    folded("AsString", NUMBERS, precision=2, width=9, fill="0"),
    folded("AsString", NUMBERS, scientific=True),
    folded("AsString", NUMBERS, shortest=True),
    case("AsString", fed([[True], [False]])),
    case("AsString", fed([3]), converts=False),
    folded("StringToNumber", text(b" 1.5", b"-2e3 ", b"inf")),
    folded("StringToNumber", text(b"12", b"-7"), out_type=dtypes.INT64),
    *(folded("StringLength", WORDS, unit=unit) for unit in ("BYTE", "UTF8_CHAR")),
    *(folded(op, WORDS, encoding=encoding) for op in ("StringLower", "StringUpper") for encoding in ("", "utf-8")),
    folded("StringStrip", WORDS),
    folded("StringJoin", text(b"<"), WORDS, WORDS, separator="-"),
    *(folded("ReduceJoin", WORDS, axes, separator="|", keep_dims=axes == -1) for axes in (-1, [0, 1], [1, 0])),
    *(
        folded("Substr", text(b"hello", "Größe".encode()), start, 3, unit=unit)
        for start, unit in [(-2, "BYTE"), (1, "UTF8_CHAR")]
    ),
    folded("StringSplitV2", LINES, text(b",")),
    folded("StringSplitV2", LINES, text(b"")),
    folded("StringSplitV2", LINES, text(b""), maxsplit=1),
    folded("StringSplitV2", LINES, text(b","), maxsplit=1),
    *(folded("StringSplit", LINES, text(b", "), skip_empty=skip) for skip in (True, False)),
]
