"""Sequences and optionals, where the conversion knows how many tensors they hold."""

from __future__ import annotations

from tflite_exporter.operators.onnx.control_flow import tensors
from tflite_exporter.operators.onnx.indices import as_indices
from tflite_exporter.operators.onnx.table import Body, Flags, Item, operator
from tflite_exporter.operators.onnx.tensor import Tensor, concat, op, stack, tensor
from tflite_exporter.schema.errors import InvalidNode, Unsupported
from tflite_exporter.schema.ir.dims import is_static
from tflite_exporter.schema.ir.dtypes import BOOL, INT64
from tflite_exporter.schema.limits import MAX_OUTPUTS_OF_NODE

operator("SequenceConstruct", keeps_types=True)(lambda *items: list(items))


@operator("SequenceEmpty", ignores="dtype")
def _empty() -> list[Tensor]:
    return []


@operator("SequenceLength")
def _length(sequence: list[Tensor]) -> Tensor:
    return tensor(len(sequence), INT64)


@operator("SequenceAt")
def _at(sequence: list[Tensor], position: Tensor) -> Tensor:
    shape = sequence[0].known.shape
    if not position.is_constant and is_static(shape) and all(item.known.shape == shape for item in sequence):
        return stack(sequence).take(as_indices(position).reshape() % len(sequence))
    return sequence[int(position.item())]


@operator("SequenceInsert", keeps_types=True)
def _insert(sequence: list[Tensor], item: Tensor, position: Tensor | None) -> list[Tensor]:
    index = int(position.item()) if position else len(sequence)
    return [*sequence[:index], item, *sequence[index:]]


@operator("SequenceErase")
def _erase(sequence: list[Tensor], position: Tensor | None) -> list[Tensor]:
    rest = list(sequence)
    del rest[int(position.item()) if position else -1]
    return rest


@operator("SplitToSequence", keeps_types=True)
def _split_to_sequence(x: Tensor, split: Tensor | None, *, axis: int = 0, keepdims: int = 1) -> list[Tensor]:
    if split and split.rank:
        return op("SplitV", x, as_indices(split), axis, num_split=int(split.shape[0]))
    size, chunk = int(x.shape[x.axis(axis)]), int(split.item()) if split else 1
    if size > chunk * MAX_OUTPUTS_OF_NODE:
        raise Unsupported(f"it makes more than {MAX_OUTPUTS_OF_NODE} tensors")
    sizes = [min(chunk, size - start) for start in range(0, size, chunk)]
    parts = op("SplitV", x, sizes, axis, num_split=len(sizes)) if sizes else []
    return parts if split or keepdims else [part.squeeze(axis) for part in parts]


@operator("ConcatFromSequence")
def _concat_from_sequence(sequence: list[Tensor], *, axis: int, new_axis: int = 0) -> Tensor:
    if not sequence:
        raise InvalidNode("its sequence is empty")
    return (stack if new_axis else concat)(sequence, axis)


@operator("SequenceMap", keeps_types=True)
def _map(sequence: list[Tensor], *others: Item, body: Body, outputs: Flags) -> tuple[list[Tensor], ...]:
    results = [
        tensors(body.run(item, *(other[index] if isinstance(other, list) else other for other in others)))
        for index, item in enumerate(sequence)
    ]
    return tuple([row[index] for row in results] for index in range(len(outputs)))


@operator("Optional", ignores="type", keeps_types=True)
def _optional(item: Item) -> Item:
    return item


@operator("OptionalHasElement")
def _has_element(item: Item) -> Tensor:
    return tensor(item is not None, BOOL)


@operator("OptionalGetElement", keeps_types=True)
def _get_element(item: Item) -> Item:
    if item is None:
        raise InvalidNode("its optional is empty")
    return item
