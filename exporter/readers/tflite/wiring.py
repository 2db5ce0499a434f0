"""The operators of a .tflite file and the tensors between them, exactly as it lists them, without any weights."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from tflite_exporter.readers.tflite.description import Parser, TensorInfo, text_of

ABSENT = -1
_CALL_SUFFIX = "SubgraphIndex"


class Tensor(NamedTuple):
    info: TensorInfo
    # Tensors with equal content may share a buffer. One that is not a constant stores no bytes.
    buffer: int
    stored_bytes: int
    is_variable: bool
    is_quantized: bool


class Operator(NamedTuple):
    """Inputs and outputs are indices into the subgraph's tensors. An optional input may be `ABSENT`."""

    name: str
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    # The options that are integers or booleans, under the names that LiteRT's bindings give them.
    options: dict[str, int]

    @property
    def calls(self) -> dict[str, int]:
        """The subgraphs that it runs, by their role, such as `cond` and `body`."""
        return {name.removesuffix(_CALL_SUFFIX): n for name, n in self.options.items() if name.endswith(_CALL_SUFFIX)}


class Subgraph(NamedTuple):
    name: str
    tensors: list[Tensor]
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    operators: list[Operator]


def read_wiring(parser: Parser) -> list[Subgraph]:
    buffer_sizes = parser.buffer_sizes()
    return [_subgraph(parser, table, buffer_sizes) for table in parser.subgraphs]


def reachable(subgraphs: Sequence[Subgraph], roots: Sequence[int]) -> list[int]:
    """The roots, and then each subgraph that they run, after the first one that calls it."""
    order = list(dict.fromkeys(roots))
    seen = set(order)
    for number in order:
        for operator in subgraphs[number].operators:
            for called in operator.calls.values():
                if called not in seen:
                    seen.add(called)
                    order.append(called)
    return order


def _subgraph(parser: Parser, table: Any, buffer_sizes: Sequence[int]) -> Subgraph:
    tensors = [
        Tensor(
            parser.tensor(table, index),
            tensor.Buffer(),
            buffer_sizes[tensor.Buffer()] if tensor.Buffer() else 0,
            bool(tensor.IsVariable()),
            (quantization := tensor.Quantization()) is not None
            and bool(quantization.ScaleLength() or quantization.DetailsType()),
        )
        for index, tensor in enumerate(parser.items(table, "Tensors"))
    ]

    def places(owner: Any, field: str, lowest: int = 0) -> tuple[int, ...]:
        indices = tuple(parser.items(owner, field))
        if not all(lowest <= index < len(tensors) for index in indices):
            raise ValueError("an operator or a subgraph names a tensor that does not exist")
        return indices

    operators = [
        Operator(
            parser.keys[operator.OpcodeIndex()].name,
            places(operator, "Inputs", ABSENT),
            tuple(index for index in places(operator, "Outputs", ABSENT) if index != ABSENT),
            _whole_numbers(parser.options(operator)),
        )
        for operator in parser.items(table, "Operators")
    ]
    if not all(0 <= called < len(parser.subgraphs) for operator in operators for called in operator.calls.values()):
        raise ValueError("an operator calls a subgraph that does not exist")
    return Subgraph(text_of(table.Name()), tensors, places(table, "Inputs"), places(table, "Outputs"), operators)


def _whole_numbers(options: Any) -> dict[str, int]:
    return {name: field for name, field in (vars(options) if options else {}).items() if isinstance(field, int)}
