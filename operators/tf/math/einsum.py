"""Einsum, as sums, transposes and one matrix product."""

from __future__ import annotations

import itertools
import re
import string
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from tflite_exporter.operators.core.builder import Builder
from tflite_exporter.operators.core.registry import decomposition, kernel, shape_rule
from tflite_exporter.operators.support.precision import widened
from tflite_exporter.schema.errors import InvalidNode
from tflite_exporter.schema.ir.dims import Shape, Size, broadcast, product, unify
from tflite_exporter.schema.ir.dtypes import Array
from tflite_exporter.schema.ir.graph import Value

_ELLIPSIS = "..."
# The axes of an ellipsis get private-use characters as labels, counted from the right as in broadcasting.
_LAST_BROADCAST_LABEL = 0xE000


class _Operand(NamedTuple):
    value: Value
    labels: str

    def sizes(self, labels: str) -> list[Size]:
        return [self.value.dims[self.labels.index(label)] for label in labels]


def _terms(equation: str, count: int) -> tuple[list[str], str]:
    left, arrow, output = equation.replace(" ", "").partition("->")
    inputs = left.split(",")
    if not arrow or len(inputs) != count or count > 2:
        raise InvalidNode(f"{equation!r} must have an arrow, and a term for each of its one or two inputs")
    if set(output) - set(left) - {"."}:
        raise InvalidNode(f"the output of {equation!r} has a label that no input has")
    return inputs, output


def _forbid_broadcast_labels(terms: Sequence[str], operands: Sequence[Array]) -> None:
    """NumPy stretches any axis of size 1, and TensorFlow only those of an ellipsis."""
    sizes: dict[str, int] = {}
    for term, operand in zip(terms, operands, strict=True):
        head, _, tail = term.partition(_ELLIPSIS)
        named = operand.shape[: len(head)] + operand.shape[operand.ndim - len(tail) :]
        for label, size in zip(head + tail, named, strict=True):
            unify(sizes.setdefault(label, size), size, f"the sizes of label {label},")


@kernel("Einsum")
def _einsum(*operands: Array, equation: str) -> Array:
    inputs, output = _terms(equation, len(operands))
    _forbid_broadcast_labels(inputs, operands)
    # NumPy takes only letters as labels, and each only once in the output.
    labels = dict.fromkeys("".join(inputs).replace(".", ""))
    letters = str.maketrans(dict(zip(labels, string.ascii_letters, strict=False)))
    source, output = ",".join(inputs).translate(letters), output.translate(letters)
    axes = re.findall(r"\.\.\.|.", output)
    distinct = list(dict.fromkeys(axes))
    result = np.asarray(np.einsum(f"{source}->{''.join(distinct)}", *map(widened, operands), optimize=True))
    if distinct == axes:
        return result
    sizes, remaining = {}, iter(result.shape)
    for axis in distinct:
        sizes[axis] = list(itertools.islice(remaining, result.ndim - len(distinct) + 1 if axis == _ELLIPSIS else 1))
    diagonal = np.zeros([size for axis in axes for size in sizes[axis]], result.dtype)
    np.einsum(f"{output}->{''.join(distinct)}", diagonal)[...] = result
    return diagonal


def _parse(equation: str, values: Sequence[Value]) -> tuple[list[_Operand], str]:
    """The operands and the output, with a label for every axis."""

    def expand_ellipsis(term: str, count: int) -> str:
        return term.replace(_ELLIPSIS, "".join(chr(_LAST_BROADCAST_LABEL + at) for at in reversed(range(count))), 1)

    inputs, output = _terms(equation, len(values))
    counts = [value.rank - len(term.replace(_ELLIPSIS, "")) for term, value in zip(inputs, values, strict=True)]
    operands = list(map(_Operand, values, map(expand_ellipsis, inputs, counts)))
    fits = all(len(labels) == value.rank and "." not in labels for value, labels in operands)
    if not fits or (any(counts) and _ELLIPSIS not in output):
        raise InvalidNode(f"{equation!r} does not fit inputs of rank {[value.rank for value in values]}")
    return operands, expand_ellipsis(output, max(counts))


@shape_rule("Einsum")
def _einsum_shape(*values: Value, equation: str) -> Shape:
    operands, output = _parse(equation, values)
    sizes: dict[str, Size] = {}
    for value, labels in operands:
        for label, size in zip(labels, value.dims, strict=True):
            if ord(label) >= _LAST_BROADCAST_LABEL:
                (sizes[label],) = broadcast((sizes.get(label, 1),), (size,))
            else:
                sizes[label] = unify(sizes.get(label, size), size, f"the sizes of label {label},")
    return tuple(sizes[label] for label in output)


@decomposition("Einsum")
def _decompose(b: Builder, *values: Value, equation: str) -> Value:
    operands, output = _parse(equation, values)
    distinct = "".join(dict.fromkeys(output))
    for index, operand in enumerate(operands):
        needed = distinct + "".join(other.labels for at, other in enumerate(operands) if at != index)
        operands[index] = _sum_others(b, _take_diagonals(b, operand), needed)
    result = operands[0] if len(operands) == 1 else _contract(b, operands[0], operands[1], distinct)
    if distinct == output:
        return _arrange(b, result, output)
    return _make_diagonals(b, result, output)


def _among(labels: str, wanted: Iterable[str]) -> str:
    return "".join(label for label in labels if label in wanted)


def _without(labels: str, unwanted: str) -> str:
    return "".join(label for label in labels if label not in unwanted)


def _arrange(b: Builder, x: _Operand, labels: str) -> Value:
    return x.value if labels == x.labels else b.tf.Transpose(x.value, [x.labels.index(label) for label in labels])


def _reshape(b: Builder, x: Value, sizes: Sequence[Size]) -> Value:
    return x if x.dims == tuple(sizes) else b.tf.Reshape(x, list(sizes))


def _take_diagonals(b: Builder, x: _Operand) -> _Operand:
    """Reduce each repeated label to its diagonal, which is every (n + 1)th element of the two merged axes."""
    while label := next((label for label in x.labels if x.labels.count(label) > 1), None):
        pair = [x.labels.index(label), x.labels.rindex(label)]
        others = [axis for axis in range(len(x.labels)) if axis not in pair]
        moved = b.tf.Transpose(x.value, pair + others)
        size = unify(moved.dims[0], moved.dims[1])
        merged = b.tf.Reshape(moved, [size * size, *moved.dims[2:]])
        diagonal = b.tf.GatherV2(merged, b.tf.Mul(b.tf.Range(0, size, 1), size + 1), 0)
        x = _Operand(diagonal, label + "".join(x.labels[axis] for axis in others))
    return x


def _make_diagonals(b: Builder, x: _Operand, output: str) -> Value:
    """A label that the output repeats has its elements on that diagonal, and zeros elsewhere."""
    firsts = [output.index(label) for label in output]
    sizes = x.sizes(output)

    def counter(axis: int) -> Value:
        return b.tf.Reshape(b.tf.Range(0, sizes[axis], 1), [sizes[axis], *[1] * (len(output) - 1 - axis)])

    value = _arrange(b, x, "".join(dict.fromkeys(output)))
    value = b.tf.Reshape(value, [size if firsts[axis] == axis else 1 for axis, size in enumerate(sizes)])
    for axis, first in enumerate(firsts):
        if first != axis:
            value = b.tf.SelectV2(b.tf.Equal(counter(first), counter(axis)), value, 0)
    return value


def _sum_others(b: Builder, x: _Operand, needed: str) -> _Operand:
    axes = [axis for axis, label in enumerate(x.labels) if label not in needed]
    return _Operand(b.tf.Sum(x.value, axes), _among(x.labels, needed)) if axes else x


class _Product(NamedTuple):
    """[batch, rows, inner] times [batch, inner, columns]. Either operand may have its last two groups swapped."""

    x: _Operand
    y: _Operand
    batch: str
    rows: str
    inner: str
    columns: str

    @property
    def flip_x(self) -> bool:
        return bool(self.rows) and self.x.labels == self.batch + self.inner + self.rows

    @property
    def flip_y(self) -> bool:
        return bool(self.columns) and self.y.labels == self.batch + self.columns + self.inner

    @property
    def labels(self) -> str:
        return self.batch + self.rows + self.columns

    def cost(self, output: str) -> tuple[bool, int]:
        """Lower is better. First comes having constants on the right, for FULLY_CONNECTED, and then few transposes."""
        x_moves = not self.flip_x and self.x.labels != self.batch + self.rows + self.inner
        y_moves = not self.flip_y and self.y.labels != self.batch + self.inner + self.columns
        x_varies, y_varies = self.x.value.constant is None, self.y.value.constant is None
        transposes = (x_moves and x_varies) + (y_moves and y_varies) + (self.labels != output)
        return y_varies and not x_varies, transposes


def _products(x: _Operand, y: _Operand, output: str) -> list[_Product]:
    """The ways to multiply, with each group of labels ordered as in one of the tensors that have it."""
    shared = _among(x.labels, y.labels)
    groups = [
        [_among(order, _among(shared, output)) for order in (output, x.labels, y.labels)],
        [_among(order, _without(x.labels, shared)) for order in (output, x.labels)],
        [_among(order, _without(shared, output)) for order in (x.labels, y.labels)],
        [_among(order, _without(y.labels, shared)) for order in (output, y.labels)],
    ]
    return [_Product(x, y, *orders) for orders in itertools.product(*map(dict.fromkeys, groups))]


def _contract(b: Builder, first: _Operand, second: _Operand, output: str) -> _Operand:
    if not _without(first.labels, output):
        return _Operand(b.tf.Mul(_align(b, first, output), _align(b, second, output)), output)
    plan = min(_products(first, second, output) + _products(second, first, output), key=lambda way: way.cost(output))
    x, y, batch, rows, inner, columns = plan
    # Against a plain matrix the rows need no merging: the product broadcasts over them.
    row_groups = list(rows) if rows and not batch and not plan.flip_x else [rows]
    left = _group(b, x, [*batch, inner, rows] if plan.flip_x else [*batch, *row_groups, inner])
    right = _group(b, y, [*batch, columns, inner] if plan.flip_y else [*batch, inner, columns])
    if left.rank == right.rank == 2:
        result = b.tf.MatMul(left, right, transpose_a=plan.flip_x, transpose_b=plan.flip_y)
    else:
        # Flipping a batch of complex matrices conjugates them too, which this undoes.
        left = b.tf.Conj(left) if plan.flip_x and left.dtype.is_complex else left
        right = b.tf.Conj(right) if plan.flip_y and right.dtype.is_complex else right
        result = b.tf.BatchMatMulV2(left, right, adj_x=plan.flip_x, adj_y=plan.flip_y)
    return _Operand(_reshape(b, result, [*result.dims[: len(batch)], *x.sizes(rows), *y.sizes(columns)]), plan.labels)


def _group(b: Builder, x: _Operand, groups: Sequence[str]) -> Value:
    """One axis for each group of labels."""
    return _reshape(b, _arrange(b, x, "".join(groups)), [product(x.sizes(group)) for group in groups])


def _align(b: Builder, x: _Operand, output: str) -> Value:
    """Shaped to broadcast against the output."""
    trailing = itertools.dropwhile(lambda label: label not in x.labels, output)
    return _group(b, x, [_among(label, x.labels) for label in trailing])
