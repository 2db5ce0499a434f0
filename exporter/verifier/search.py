"""Makes sure that agreeing on seeded inputs shows something, and else seeks inputs that bring the model to life."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from tflite_exporter.graph.evaluate import OutOfTime
from tflite_exporter.schema.errors import ConverterError
from tflite_exporter.schema.ir.graph import Value
from tflite_exporter.verifier import flow
from tflite_exporter.verifier.flow import Cover, Dependence
from tflite_exporter.verifier.liveliness import Response, is_coarse, response, stands_out
from tflite_exporter.verifier.trials import Trial, Trials, low_snr_reason

_MAX_INNER_COMPARISONS = 2
# Nothing has shown that a loop ends on nudged inputs.
_NUDGED_SECONDS = 20.0
_STILL = "it hardly responds to seeded inputs at any scale, so agreeing shows nothing; give real ones with --sample"


def bring_to_life(trials: Trials, made: Sequence[Trial]) -> None:
    """`made` are the runs so far. An output that stays dull gets a doubt in its record."""
    search = _Search(trials, made)
    if search.pending():
        # The first run is the smaller. But with state, the last is the one that can be repeated.
        is_first = not trials.bench.reference.stateful and set(made[0].agreed) >= set(made[-1].agreed)
        search.examine(*((made[0], made[1:]) if is_first else (made[-1], made[:-1])))
    if search.pending():
        for choice in trials.chooser.at_other_scales(made[0].call):
            if trial := trials.run(choice):
                search.examine(trial, made[:1])
            if not search.pending():
                return
        search.give_up(made[0])


class _Search:
    def __init__(self, trials: Trials, made: Sequence[Trial]) -> None:
        self._trials, self._bench, self._graph = trials, trials.bench, trials.signature.graph
        declared = trials.bench.subject.entries[trials.signature.key].outputs
        has_data = any(array.size for array in made[0].call.inputs)
        # Other inputs cannot help an output that no reference computes, or one that is always empty.
        self._responses = {
            index: Response.STILL
            for index, record in enumerate(trials.records)
            if has_data
            and trials.dependence[index] is Dependence.VALUES
            and (record.agreed or isinstance(made[0].expected[index], np.ndarray))
            and 0 not in (declared[index].shape or ())
        }
        self._witnesses = flow.witnesses(self._graph)
        self._lively: set[Value] = set()
        self._inner_comparisons = 0

    def pending(self) -> list[int]:
        """The outputs that could still hide a fault."""
        dull = [index for index, found in self._responses.items() if found is not Response.LIVELY]
        if not self._lively and all(self._responses[index] is Response.STILL for index in dull):
            return dull
        covers = flow.cover(self._graph, self._lively) if dull else []
        return [
            index
            for index in dull
            if not self._trials.records[index].agreed
            or covers[index] is Cover.UNSEEN
            or (covers[index] is not Cover.SEEN and self._responses[index] is Response.STILL)
        ]

    def examine(self, trial: Trial, earlier: Sequence[Trial]) -> None:
        """See how the outputs respond to a nudge, and to the change from `earlier` inputs."""
        agreed = [index for index in trial.agreed if index in self._responses]
        if not agreed:
            return
        others = self._nudged_outputs(trial, earlier)
        for index in agreed:
            telling = {index, self._witnesses[index]}.intersection(agreed)
            found = max(self._response(trial, at, others[at]) for at in telling)
            for before in earlier:
                # An output that only follows the sizes of the inputs has not responded to their values.
                same_shape = before.results[index].shape == trial.results[index].shape
                if index in before.agreed and (same_shape or _input_shapes(before) == _input_shapes(trial)):
                    found = max(found, min(Response.MOVED, self._response(trial, index, before.results[index])))
            self._responses[index] = max(self._responses[index], found)
            if found is Response.LIVELY:
                self._lively.add(self._graph.outputs[index])
        if any(index in agreed and is_coarse(trial.results[index]) for index in self.pending()):
            self._look_inside(trial)

    def give_up(self, first: Trial) -> None:
        """An output that has moved at all has shown something, unless a quantized file failed at some scale."""
        if not self._inner_comparisons and first.agreed:
            self._look_inside(first)
        for index in self.pending():
            record = self._trials.records[index]
            if record.low_snrs:
                record.doubt = low_snr_reason(min(record.low_snrs))
            elif self._responses[index] is Response.STILL:
                record.doubt = _STILL

    def _response(self, trial: Trial, index: int, other: Any) -> Response:
        if not isinstance(other, np.ndarray):
            return Response.STILL
        got, expected, tolerance = (
            trial.results[index],
            trial.expected[index],
            self._bench.reference.precision.tolerance,
        )
        if not self._bench.subject.quantized or not isinstance(expected, np.ndarray):
            return response(got, other, tolerance)
        found = response(expected, other, tolerance)
        return found if stands_out(got, expected, other) else min(found, Response.MOVED)

    def _nudged_outputs(self, trial: Trial, earlier: Sequence[Trial]) -> Sequence[Any]:
        """The interpreter is quickest. But the call must not change its state, and a quantized file has noise."""
        reference, interpreter = self._bench.reference, self._bench.interpreter
        try:
            if not reference.stateful and not self._bench.subject.quantized:
                return interpreter.run(self._trials.nudge(trial.call), _NUDGED_SECONDS)
            # A model with state has been run twice already.
            shapes = list(map(_input_shapes, (trial, *earlier)))
            if reference.stateful and self._trials.runs == len(shapes) == 2 and shapes[0] == shapes[1]:
                return earlier[0].expected
            return reference.evaluate(self._trials.nudge(trial.call), seconds=_NUDGED_SECONDS)
        except (ConverterError, OutOfTime):
            return [None] * len(trial.results)

    def _look_inside(self, trial: Trial) -> None:
        subject = self._bench.subject
        if not subject.quantized and self._inner_comparisons < _MAX_INNER_COMPARISONS:
            self._inner_comparisons += 1
            self._lively |= self._trials.inner.lively(trial.call, self._trials.nudge(trial.call), subject.names_hold)


def _input_shapes(trial: Trial) -> list[tuple[int, ...]]:
    return [array.shape for array in trial.call.inputs]
