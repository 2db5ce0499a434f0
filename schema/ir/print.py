"""A readable listing of a graph: one line for each constant and operator."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from tflite_exporter.schema.ir.constant import Constant
from tflite_exporter.schema.ir.dims import Dim, Size, Symbol, shape_text
from tflite_exporter.schema.ir.graph import Graph, Value

SHOWN_ELEMENTS = 16
_SHOWN_CHARACTERS = 200


def attr_text(attr: Any) -> str:
    if isinstance(attr, Constant):
        return attr_text(attr.array.ravel().tolist()) if attr.size <= SHOWN_ELEMENTS else "..."
    if isinstance(attr, Graph):
        return f"@{attr.name}"
    if type(attr) in (tuple, list):
        return f"[{', '.join(map(attr_text, attr))}]"
    if isinstance(attr, str):
        return json.dumps(attr[:_SHOWN_CHARACTERS]) + "..." * (len(attr) > _SHOWN_CHARACTERS)
    return f"{attr:g}" if isinstance(attr, float) else str(attr).lower() if isinstance(attr, bool) else str(attr)


def operator_line(outputs: Sequence[str], op: str, inputs: Sequence[str], attrs: Mapping[str, str]) -> str:
    pairs = ", ".join(f"{name} = {text}" for name, text in attrs.items())
    return f"  {', '.join(outputs)}{' = ' * bool(outputs)}{op}({', '.join(inputs)})" + (pairs and f" {{{pairs}}}")


class Printer:
    """With `named_sizes`, unknown sizes are n0, n1 and so on, in every graph that it lists. Equal ones look equal."""

    def __init__(self, attr: Callable[[str, Any], tuple[str, str]] | None = None, named_sizes: bool = True) -> None:
        self._attr = attr or (lambda name, content: (name, attr_text(content)))
        self._named_sizes = named_sizes
        self._symbols: dict[object, str] = {}

    def lines(self, graph: Graph) -> Iterator[str]:
        names: dict[Value, str] = {}
        taken: set[str] = set()

        def define(value: Value) -> str:
            name = f"%{value.source_name or len(names)}"
            names[value] = f"{name};{len(names)}" if name in taken else name
            taken.add(name)
            return f"{names[value]}: {self._type(value)}"

        def line(outputs: Sequence[Value], op: str, inputs: Sequence[Value], attrs: Mapping[str, Any]) -> str:
            shown = dict(self._attr(name, attr) for name, attr in sorted(attrs.items()) if attr is not None)
            return operator_line(list(map(define, outputs)), op, [names[value] for value in inputs], shown)

        yield f"graph @{graph.name}({', '.join(map(define, graph.inputs))})"
        for node in (*graph, graph.end):
            for value in node.inputs:
                if value not in names:
                    yield line([value], value.role or "tf.Const", [], {"value": value.constant})
            reason = node.unsupported and f"  // unsupported: {node.unsupported}"
            yield line(node.outputs, node.op, node.inputs, node.attrs) + reason

    def _type(self, value: Value) -> str:
        text = str(value.dtype) + ("" if value.shape is None else shape_text(list(map(self._size, value.shape))))
        if value.quantization is None:
            return text
        scales, zero_points, axis = value.quantization
        single = len(scales) == 1
        return f"{text} " + (f"<scale {scales[0]:g}, zero {zero_points[0]}>" if single else f"<scales on axis {axis}>")

    def _size(self, size: Size) -> str:
        if not isinstance(size, Dim) or not self._named_sizes:
            return str(size)
        products = (
            [str(factor)] * (factor != 1 or not monomial) + list(map(self._symbol, monomial))
            for monomial, factor in size.terms.items()
        )
        return " + ".join(map("*".join, products)).replace("+ -", "- ")

    def _symbol(self, symbol: Symbol) -> str:
        if symbol.kind == "free":
            return self._symbols.setdefault(symbol, f"n{len(self._symbols)}")
        return f"{symbol.kind}({', '.join(map(self._size, symbol.operands))})"
