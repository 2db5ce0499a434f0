"""A .tflite source as the interpreter runs it, with no part in it for our reader or writer."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any

import numpy as np

from tflite_exporter.base.scratch import write_scratch_file
from tflite_exporter.graph.evaluate import Observer, Unknown
from tflite_exporter.readers.tflite.description import Parser, SignatureInfo, parse
from tflite_exporter.readers.tflite.patching import cut_out
from tflite_exporter.runtime.isolation import NO_ANSWER, InterpreterError
from tflite_exporter.schema.errors import ConverterError
from tflite_exporter.schema.ir.dims import static_size
from tflite_exporter.schema.ir.dtypes import Array
from tflite_exporter.schema.ir.graph import Graph, Node, Value
from tflite_exporter.schema.ir.model import Model, Signature
from tflite_exporter.schema.tflite.stored import Part, StoredModel
from tflite_exporter.verifier.interpreter import Interpreter, Subject
from tflite_exporter.verifier.references import EVALUATION_SECONDS, GraphReference, Invocation
from tflite_exporter.verifier.validate import NO_KERNEL, error_text, lacks_kernel, prepare_all, too_new

BUILT_IN_SIZES = "its operators may have other sizes built in, so convert the model that it was made from"
_RANDOM = ("RANDOM_UNIFORM", "RANDOM_STANDARD_NORMAL", "MULTINOMIAL")
_UNCHECKED = ("TRANSPOSE", "SLICE", "STRIDED_SLICE", "MIRROR_PAD", "BATCH_TO_SPACE_ND", "SPACE_TO_BATCH_ND")
# The interpreter hands over all inner tensors at once.
_MAX_TRACED_ELEMENTS = 2**26


class Original:
    """The source's file, or a copy of it that is cut as the model is."""

    def __init__(self, stored: StoredModel, folder: str) -> None:
        """`folder` is for scratch files."""
        self.parts = stored.parts
        self.entries = parse(stored.data, "", lambda parser: {k: _entry(parser, k, p) for k, p in self.parts.items()})
        part = next(iter(self.parts.values()))
        self.path = stored.path if stored.path and part.operators is None else os.path.join(folder, "source.tflite")
        if part.operators is not None:
            write_scratch_file(self.path, bytes(parse(stored.data, "", partial(cut_out, part=part))))
        elif not stored.path:
            write_scratch_file(self.path, bytes(stored.data))
        # Why the interpreter cannot load it, although it may be sound.
        self.too_new = ""
        # How many signatures none of the sizes tried suits.
        self._unprepared = 0
        self._check(stored.is_bound)

    def runs_with_xnnpack(self) -> bool:
        """XNNPACK claims some operators that it then fails to prepare, such as a convolution with sparse integers."""
        try:
            return len(prepare_all(self.path, list(self.entries.values()), xnnpack=True)) <= self._unprepared
        except InterpreterError:
            return bool(self.too_new)

    def _check(self, is_bound: bool) -> None:
        """The kernels check their operands, so the passes need not fear a file that they have accepted."""
        try:
            self._unprepared = len(prepare_all(self.path, list(self.entries.values())))
        except InterpreterError as error:
            self.too_new, cause = too_new(self.path), error_text(error)
            if self.too_new:
                return
            if is_bound:
                raise ConverterError(
                    f"the source does not run with this --shape or --set ({cause}); {BUILT_IN_SIZES}"
                ) from error
            raise ConverterError(
                f"the interpreter rejects the source ({cause}); it is damaged, or was made for another runtime"
            ) from error


def _entry(parser: Parser, key: str, part: Part) -> SignatureInfo:
    tensor = partial(parser.tensor, parser.subgraphs[part.subgraph])
    inputs = (tensor(place)._replace(shape=shape) for place, shape in zip(part.inputs, part.shapes, strict=True))
    return SignatureInfo(key, tuple(inputs), tuple(map(tensor, part.outputs)), part.subgraph)


class OriginalReference(GraphReference):
    """It takes NumPy's place. The interpreter takes no observer, so rounding noise reaches only the inputs."""

    name = "the interpreter on the source"
    is_independent = True

    def __init__(self, source: Model, original: Original, xnnpack: bool, cleanup: ExitStack) -> None:
        super().__init__(source)
        self.phrase = "its own run of the source"
        self.stateful |= any(_keeps_state(node) for node in source.nodes())
        self._original, self._moved = original, source.channels_last
        self._subject = Subject(original.path, original.entries, xnnpack=xnnpack)
        self._random = {signature.key: _random_outputs(signature, source) for signature in source.signatures}
        self._given_parameters = {s.key for s in source.signatures if _takes_parameters(s.graph)}
        self._shared = None if self.stateful else cleanup.enter_context(Interpreter(self._subject, []))

    def evaluate(
        self,
        call: Invocation,
        observer: Observer | None = None,
        seconds: float = EVALUATION_SECONDS,
        history_observer: Observer | None = None,
    ) -> list[Any]:
        key, _, _, names = call.signature
        if self._original.too_new:
            return [Unknown(self._original.too_new)] * len(names)
        try:
            with ExitStack() as cleanup:
                interpreter = self._shared or cleanup.enter_context(Interpreter(self._subject, self._source_history()))
                results = interpreter.run(self._for_source(call), seconds)
        except InterpreterError as error:
            if lacks_kernel(error):
                return [Unknown(NO_KERNEL)] * len(names)
            if str(error).startswith(NO_ANSWER):
                return [Unknown(f"the source runs for more than {seconds:g} seconds")] * len(names)
            raise
        return [
            random or (np.moveaxis(result, 1, -1) if (key, "output", name) in self._moved else result)
            for result, name, random in zip(results, names, self._random[key], strict=True)
        ]

    def checks_inputs(self, signature: Signature) -> bool:
        return signature.key not in self._given_parameters

    def trace(self, call: Invocation, observer: Observer) -> None:
        """The observer sees the nodes of the signature's own graph, but not those of its subgraphs."""
        nodes = list(call.signature.graph)
        values = [value for node in nodes for value in node.outputs if value.dtype.is_float]
        # WHILE leaves a result unwritten if nothing reads it.
        values = [value for value in values if value.uses or not value.made_by("tfl.WHILE")]
        if self._moved or sum(static_size(value.shape) or 0 for value in values) > _MAX_TRACED_ELEMENTS:
            return
        if any(self._random[call.signature.key]) or not self.checks_inputs(call.signature):
            return
        with Interpreter(self._subject._replace(xnnpack=False), self._source_history(), keep_tensors=True) as inner:
            try:
                tensors = inner.tensors(self._for_source(call), [value.name for value in values])
            except InterpreterError:
                # It runs only with XNNPACK, so there is nothing to see.
                return
        for node in nodes:
            observer(node, [tensors.get(value.name) for value in node.outputs])

    def _source_history(self) -> list[Invocation]:
        return list(map(self._for_source, self.history))

    def _for_source(self, call: Invocation) -> Invocation:
        """With the channels where the source has them, and with the values of --set."""
        key, _, names, _ = call.signature
        inputs: Sequence[Array] = [
            np.ascontiguousarray(np.moveaxis(array, -1, 1)) if (key, "input", name) in self._moved else array
            for name, array in zip(names, call.inputs, strict=True)
        ]
        return call._replace(inputs=[*inputs, *map(np.array, self._original.parts[key].fixed)])


def _keeps_state(node: Node) -> bool:
    return node.kind in _RANDOM or any(value.role == "variable" and not value.producer for value in node.inputs)


def _takes_parameters(graph: Graph) -> bool:
    """Whether an input says how to transpose or slice. Given nonsense, those kernels return stale memory."""
    given = {value for value in graph.inputs if value.dtype.is_integer and not value.quantization}
    for node in graph:
        if node.kind in _UNCHECKED and not given.isdisjoint(node.inputs[1:]):
            return True
        if node.op != "tfl.SHAPE" and not given.isdisjoint(node.inputs):
            given.update(value for value in node.outputs if value.dtype.is_integer and not value.quantization)
    return False


def _is_unseeded(node: Node) -> bool:
    """With a seed, each new interpreter draws the same numbers."""
    inner = node.with_nested()
    return any(other.kind in _RANDOM and not (other.attrs.get("seed") or other.attrs.get("seed2")) for other in inner)


def _random_outputs(signature: Signature, model: Model) -> list[Unknown | None]:
    """For each output, why no two runs give the same. A variable may hold what any signature has drawn."""
    anywhere = next((Unknown(f"{node} is random") for node in model.nodes() if _is_unseeded(node)), None)
    reasons: dict[Value, Unknown] = {}
    for node in signature.graph if anywhere else ():
        reason = next((reasons[value] for value in node.inputs if value in reasons), None)
        if _is_unseeded(node):
            reason = Unknown(f"{node} is random")
        elif node.kind == "READ_VARIABLE":
            reason = anywhere
        reasons.update(dict.fromkeys(node.outputs, reason) if reason else {})
    return [reasons.get(value) for value in signature.graph.outputs]
