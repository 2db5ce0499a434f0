"""Finds inputs that the source accepts."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from tflite_exporter.graph.evaluate import OutOfTime, Unknown
from tflite_exporter.schema.errors import ConverterError
from tflite_exporter.schema.ir.dims import is_static
from tflite_exporter.schema.ir.dtypes import BOOL, Array
from tflite_exporter.schema.ir.graph import Node, Value, all_graphs
from tflite_exporter.schema.ir.model import Signature
from tflite_exporter.verifier.compare import is_inexact
from tflite_exporter.verifier.flow import first_filter_depth, input_roles
from tflite_exporter.verifier.inputs import RECIPES, SCALES, at_scale, seeded_inputs
from tflite_exporter.verifier.references import EVALUATION_SECONDS, GraphReference, Invocation
from tflite_exporter.verifier.shapes import Shapes, candidate_shapes

# A model may give NaN or nothing on any made-up input, so the search for better ones is short.
_MAX_POOR_TRIES = 3
# Searches are bounded by the elements that NumPy computes, so that every machine reaches the same result.
_MAX_WORK_FOR_SHAPES = 2**30
_MAX_WORK_FOR_SCALES = 2**26
_WORK_OF_NODE = 2**11
_MIN_SCALES = 2
# Once some inputs have run, others are dropped when they take this many times as much work, and more than the minimum.
_MAX_WORK_FACTOR, _MIN_WORK_LIMIT = 16, 2**25
# At another scale, a loop may never end.
_RESCALED_SECONDS = 5.0


class Choice(NamedTuple):
    call: Invocation
    expected: list[Any]
    # The inputs are known to suit the model, so an interpreter that fails on them is at fault.
    telling: bool
    # No float was cast to an integer type that cannot hold it, which each framework does in its own way, and the
    # reference would have rejected a parameter that makes no sense.
    defined: bool


class Seeded(NamedTuple):
    """A choice without its signature, so that another process can hand it over."""

    inputs: Sequence[Array]
    expected: list[Any]
    telling: bool
    defined: bool
    work_limit: float


class Chooser:
    """For one signature."""

    def __init__(
        self, reference: GraphReference, signature: Signature, announce: Callable[[Invocation], None] | None = None
    ) -> None:
        """`announce` hears of each call before the source is evaluated on it."""
        self._reference, self._signature, self._announce = reference, signature, announce
        self.roles = input_roles(signature, reference.table_keys)
        graphs = all_graphs([signature.graph])
        self._depth = first_filter_depth(graphs)
        self._casts = {
            node.inputs[0]: np.iinfo(node.output.dtype.numpy)
            for graph in graphs
            for node in graph
            if node.op == "tf.Cast" and node.inputs[0].dtype.is_float and node.output.dtype.is_integer
        }
        self._work = 0
        self._work_limit = math.inf

    def sampled(self, inputs: list[Array]) -> Choice:
        self._work_limit = math.inf
        try:
            return self._try(inputs)[0]
        except ConverterError as error:
            raise ConverterError(f"the source itself fails on the sample: {error}") from error

    @property
    def has_second_inputs(self) -> bool:
        """Whether seeded inputs can have other sizes or switches."""
        return any(not is_static(value.shape) or value.dtype is BOOL for value in self._signature.graph.inputs)

    def likeliest(self, second: bool) -> Invocation | None:
        """The seeded inputs that are tried first."""
        shapes = next(candidate_shapes(self._signature.graph.inputs, second, self._depth), None)
        return None if shapes is None else Invocation(self._signature, self._inputs(shapes, RECIPES[0], second))

    def seeded(self, second: bool, found: Seeded | None = None) -> Choice:
        """`found` is what `find_seeded` has returned in another process."""
        inputs, expected, telling, defined, self._work_limit = found or self.find_seeded(second)
        return Choice(Invocation(self._signature, inputs), expected, telling, defined)

    def find_seeded(self, second: bool) -> Seeded:
        call, expected, telling, defined = self._first_accepted(second)
        return Seeded(call.inputs, expected, telling, defined, self._work_limit)

    def _inputs(self, shapes: Shapes, recipe: str, second: bool) -> list[Array]:
        return seeded_inputs(self._signature.graph.inputs, self.roles, shapes, recipe, int(second))

    def _first_accepted(self, second: bool) -> Choice:
        """The first seeded inputs that the source accepts, and that give neither NaN nor nothing."""
        inputs = self._signature.graph.inputs
        poor: list[Choice] = []
        problem = "they are too large to make up"
        self._work, self._work_limit = 0, math.inf
        for shapes in candidate_shapes(inputs, second, self._depth):
            for recipe in RECIPES if inputs else RECIPES[:1]:
                try:
                    choice, emptied = self._try(self._inputs(shapes, recipe, second))
                except ConverterError as error:
                    problem = str(error)
                    continue
                computed = any(not isinstance(result, Unknown) for result in choice.expected)
                if not emptied and not any(map(_is_poor, choice.expected)) and (computed or not poor):
                    return choice
                poor.append(choice._replace(telling=False))
                if len(poor) == _MAX_POOR_TRIES:
                    return poor[0]
                if emptied:
                    break
            if self._work > _MAX_WORK_FOR_SHAPES:
                break
        if not poor:
            raise Unknown(f"no seeded inputs suit the model ({problem}); give real ones with --sample")
        return poor[0]

    def at_other_scales(self, call: Invocation) -> Iterator[Choice]:
        """Inputs of the same shapes, as far as the source accepts them and nothing overflows."""
        self._work = 0
        for count, scale in enumerate(SCALES):
            inputs = at_scale(call.inputs, self.roles, scale)
            changed = [at for at, array in enumerate(inputs) if array is not call.inputs[at]]
            if not changed or (count >= _MIN_SCALES and self._work > _MAX_WORK_FOR_SCALES):
                return
            try:
                choice, emptied = self._try(inputs, changed)
            except ConverterError:
                continue
            except Unknown:
                return
            if choice.defined:
                # Other integers may be sizes or strides that NumPy takes, but that no framework would.
                floats_only = all(is_inexact(inputs[at]) for at in changed)
                yield choice._replace(telling=choice.telling and floats_only and not emptied)

    def _try(self, inputs: list[Array], rescaled: Sequence[int] = ()) -> tuple[Choice, bool]:
        """Also returns whether a float tensor on the way was empty, which XNNPACK may not take."""
        call, start = Invocation(self._signature, inputs, rescaled), self._work
        emptied, defined = False, all(map(self._fits_cast, self._signature.graph.inputs, inputs))

        def watch(node: Node, results: list[Any]) -> list[Any]:
            nonlocal emptied, defined
            self._work += _WORK_OF_NODE
            if results and isinstance(first := results[0], np.ndarray):
                self._work += first.size
                if self._work - start > self._work_limit:
                    raise ConverterError("they take far more work than the first inputs")
                if not first.size:
                    emptied = emptied or is_inexact(first)
                elif rescaled and first.dtype.kind == "f":
                    defined = defined and bool(first.max() < np.inf)
                defined = defined and self._fits_cast(node.output, first)
            return results

        if self._announce:
            self._announce(call)
        try:
            expected = self._reference.evaluate(call, watch, _RESCALED_SECONDS if rescaled else EVALUATION_SECONDS)
        except OutOfTime as loop:
            raise Unknown(f"the loop {loop} runs for too long in NumPy") from None
        defined = defined and self._reference.checks_inputs(self._signature)
        if self._work_limit == math.inf:
            self._work_limit = max(_MIN_WORK_LIMIT, _MAX_WORK_FACTOR * (self._work - start))
        # What NumPy cannot evaluate has not shown that it accepts these inputs.
        return Choice(call, expected, not any(isinstance(result, Unknown) for result in expected), defined), emptied

    def _fits_cast(self, value: Value, array: Array) -> bool:
        limits = self._casts.get(value)
        return (
            limits is None
            or not array.size
            or limits.min - 1 < float(array.min()) <= float(array.max()) < limits.max + 1
        )


def _is_poor(result: Any) -> bool:
    if not isinstance(result, np.ndarray):
        return False
    return not result.size or (is_inexact(result) and bool(np.isnan(result.max())))
