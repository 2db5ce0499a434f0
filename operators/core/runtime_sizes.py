"""Computes symbolic dimensions at run time, from the shapes of the earliest tensors that have them."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from functools import reduce
from typing import TYPE_CHECKING

import numpy as np

from tflite_exporter.schema.errors import UnknownSize
from tflite_exporter.schema.ir.dims import Dim, Monomial, Size
from tflite_exporter.schema.ir.graph import Value

if TYPE_CHECKING:
    from tflite_exporter.operators.core.builder import Builder


class RuntimeSizes:
    """Reading sizes off the graph's inputs, where it can, keeps shape arithmetic from splitting a delegate's part."""

    def __init__(self, builder: Builder) -> None:
        self._b = builder
        self._holders: dict[Dim, tuple[Value, int]] = {}
        # For a holder whose size is `factor * monomial + offset`: that size, by its monomial.
        self._linear: dict[Monomial, Dim] = {}
        self._vectors: dict[tuple[Size, ...], Value] = {}
        self._noted: list[Sequence[Value]] = []

    def note(self, values: Sequence[Value]) -> None:
        """These values exist from here on."""
        self._noted.append(values)

    def restart(self, *existing: Sequence[Value]) -> None:
        self._noted = list(existing)
        for table in (self._holders, self._linear, self._vectors):
            table.clear()

    def _index_noted(self) -> None:
        noted, self._noted = self._noted, []
        for value in itertools.chain(*noted):
            for axis, size in enumerate(value.shape or ()):
                if type(size) is Dim and size not in self._holders:
                    self._holders[size] = (value, axis)
                    monomials = [monomial for monomial in size.terms if monomial]
                    if len(monomials) == 1:
                        self._linear.setdefault(monomials[0], size)

    def scalar(self, size: Dim) -> Value:
        self._index_noted()
        return self._known(self._compute(size, scalar=True), size)

    def vector(self, sizes: Sequence[Size]) -> Value:
        """An int32 vector."""
        self._index_noted()
        key = tuple(sizes)
        if key not in self._vectors:
            pieces = [self._piece(run) for run in self._runs(key)]
            joined = pieces[0] if len(pieces) == 1 else self._b.tf.ConcatV2(*pieces, 0)
            self._vectors[key] = self._known(joined, key)
        return self._vectors[key]

    def _runs(self, sizes: Sequence[Size]) -> list[list[Size]]:
        """Neighbours form a run if they are all known, or are neighbours in one tensor's shape too."""
        runs = [[sizes[0]]]
        for size in sizes[1:]:
            first = runs[-1][0]
            if isinstance(first, Dim):
                value, axis = self._holders.get(first, (None, 0))
                following = value.dims[axis + len(runs[-1]) :] if value else ()
                joins = following[:1] == (size,)
            else:
                joins = not isinstance(size, Dim)
            if joins:
                runs[-1].append(size)
            else:
                runs.append([size])
        return runs

    def _piece(self, run: list[Size]) -> Value:
        first = run[0]
        if not isinstance(first, Dim):
            return self._b.constant(np.array(run, np.int32))
        if first not in self._holders:
            return self._compute(first, scalar=False)
        value, axis = self._holders[first]
        shape = self._b.tf.Shape(value)
        return shape if len(run) == value.rank else self._b.tf.StridedSlice(shape, [axis], [axis + len(run)], [1])

    def _compute(self, size: Dim, scalar: bool) -> Value:
        """A scalar, or a vector of one element."""
        tf = self._b.tf
        if size in self._holders:
            value, axis = self._holders[size]
            return tf.StridedSlice(tf.Shape(value), [axis], [axis + 1], [1], shrink_axis_mask=int(scalar))
        terms = [
            self._monomial(monomial, scalar) if factor == 1 else tf.Mul(self._monomial(monomial, scalar), factor)
            for monomial, factor in size.terms.items()
            if monomial
        ]
        total = reduce(tf.AddV2, terms)
        return tf.AddV2(total, size.terms[()]) if () in size.terms else total

    def _monomial(self, monomial: Monomial, scalar: bool) -> Value:
        tf = self._b.tf
        if monomial in self._linear:
            size = self._linear[monomial]
            value = self._compute(size, scalar)
            value = tf.Sub(value, size.terms[()]) if () in size.terms else value
            return value if size.terms[monomial] == 1 else tf.FloorDiv(value, size.terms[monomial])
        if len(monomial) > 1:
            return reduce(tf.Mul, [self._monomial((symbol,), scalar) for symbol in monomial])
        (symbol,) = monomial
        if symbol.kind == "minimum":
            return tf.Minimum(self._compute(symbol.operands[0], scalar), symbol.operands[1])
        if symbol.kind != "floordiv":
            raise UnknownSize
        dividend, divisor = symbol.operands
        for held in self._linear:
            # A subgraph may be given h // 2 but not h, and needs h // 4.
            if len(held) == 1 and held[0].kind == "floordiv" and divisor % held[0].operands[1] == 0:
                offset, step = dividend - held[0].operands[0], held[0].operands[1]
                if not isinstance(offset, Dim) and offset % step == 0 and not self._is_held(dividend):
                    return tf.FloorDiv(tf.AddV2(self._monomial(held, scalar), offset // step), divisor // step)
        return tf.FloorDiv(self._compute(dividend, scalar), divisor)

    def _is_held(self, size: Dim) -> bool:
        return all(not monomial or monomial in self._linear for monomial in size.terms)

    @staticmethod
    def _known(value: Value, content: Size | tuple[Size, ...]) -> Value:
        if value.constant is None:
            value.partial = np.array(content, object)
        return value


def flatten(items: object) -> tuple[list[object], tuple[int, ...]]:
    """The leaves of nested lists, and their shape."""
    if not isinstance(items, list | tuple):
        return [items], ()
    parts = [flatten(item) for item in items]
    return list(itertools.chain(*(leaves for leaves, _ in parts))), (len(parts), *(parts[0][1] if parts else ()))
