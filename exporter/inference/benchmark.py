"""Times .tflite files on this machine. Several take turns, so that changes in load affect all alike."""

from __future__ import annotations

import contextlib
import math
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from tflite_exporter.base.selection import plain_name
from tflite_exporter.inference.delegation import Delegation, find_delegation
from tflite_exporter.inference.model_file import ModelFile, open_model
from tflite_exporter.inference.stopwatch import Stopwatch
from tflite_exporter.readers.tflite.description import TensorInfo
from tflite_exporter.reports.result import plain
from tflite_exporter.runtime.isolation import FreshlyIsolated, InterpreterError, Isolated
from tflite_exporter.runtime.runner import Runner
from tflite_exporter.schema.errors import ConverterError, suggestion
from tflite_exporter.schema.ir.dims import shape_text
from tflite_exporter.verifier.runnable import seeded_run

Shapes = Mapping[str, Sequence[int | None]]
# The key of a shape that is for the only input of each file, whatever it is called there.
_ONLY_INPUT = ""
_MIN_TURNS = 10
_TURN_SECONDS = 0.05
_MAX_THREADS = 256
_ADVICE = "give input sizes that suit it with --shape"


class Timing(NamedTuple):
    """The figures of one file."""

    model: str
    size: int
    signature: str
    # With the sizes that were timed.
    inputs: tuple[TensorInfo, ...]
    load_ms: float
    first_run_ms: float
    median_ms: float
    p90_ms: float
    runs: int
    # How much the resident memory of a process grows when it loads the model and runs it.
    memory_bytes: int
    # Its median over that of the first file.
    ratio: float
    delegation: Delegation | None


class Benchmark(NamedTuple):
    threads: int
    models: tuple[Timing, ...]
    warnings: tuple[str, ...] = ()

    def to_dict(self) -> dict[str, Any]:
        """What `benchmark --json` prints."""
        return dict(plain(self))


def benchmark(
    *models: Any, threads: int = 1, shapes: Shapes | None = None, signature: str | None = None, seconds: float = 1.0
) -> Benchmark:
    """Time .tflite paths, bytes or `Conversion`s for about `seconds` each. docs/running.md describes the figures.

    Every failure is a `ConverterError`.
    """
    if not models:
        raise ConverterError("there is nothing to time; give at least one .tflite file")
    if not isinstance(threads, int) or not 1 <= threads <= _MAX_THREADS:
        raise ConverterError(f"--threads must be a whole number from 1 to {_MAX_THREADS}, not {threads!r}")
    if not isinstance(seconds, int | float) or not 0 < seconds < math.inf:
        raise ConverterError(f"--seconds must be a number above 0, not {seconds!r}")
    with contextlib.ExitStack() as cleanup:
        files = [cleanup.enter_context(open_model(model, signature)) for model in models]
        timed_models = [_TimedModel(file, threads, cleanup) for file in _with_shapes(files, shapes or {})]
        end, turns = time.perf_counter() + seconds * len(timed_models), 0
        while turns < _MIN_TURNS or time.perf_counter() < end:
            for timed in reversed(timed_models) if turns % 2 else timed_models:
                timed.take_turn(min(_TURN_SECONDS, seconds / _MIN_TURNS))
            turns += 1
        timings = tuple(timed.timing(timed_models[0].median) for timed in timed_models)
    warnings = [warning for timed in timed_models for warning in timed.warnings]
    return Benchmark(threads, timings, (*warnings, *_input_size_warnings(timings)))


class _TimedModel:
    """One file, loaded in a process of its own, and its latencies so far."""

    def __init__(self, file: ModelFile, threads: int, cleanup: contextlib.ExitStack) -> None:
        """Loads the file, and runs it once."""
        self._file = file
        self._latencies: list[float] = []
        self.warnings: list[str] = []
        with file.errors(_ADVICE):
            with seeded_run(file.path, file.signature) as (runner, inputs):
                self._shapes = [array.shape for array in inputs]
                self._delegation = self._find_delegation(runner)
            # A fork would share this process's memory, and hide some of the model's.
            self._stopwatch = cleanup.enter_context(FreshlyIsolated(Stopwatch, file.signature, inputs))
            self._load_seconds = self._stopwatch.call(Stopwatch.load, file.path, threads)
            self._first_seconds = self._stopwatch.call(Stopwatch.run_once)
            self._memory_bytes = self._stopwatch.call(Stopwatch.added_bytes)
        for info, shape in zip(file.signature.inputs, self._shapes, strict=True):
            if None in (info.shape or ())[1:]:
                self.warnings.append(
                    f"{file.label}: input {info.name!r} is {shape_text(info.shape)}, and was timed as "
                    f"{shape_text(shape)}; give the sizes that you use with --shape"
                )

    @property
    def median(self) -> float:
        return float(np.median(self._latencies))

    def take_turn(self, seconds: float) -> None:
        with self._file.errors(_ADVICE):
            self._latencies += self._stopwatch.call(Stopwatch.run_for, seconds)

    def timing(self, baseline: float) -> Timing:
        file = self._file
        return Timing(
            file.label,
            file.description.size,
            file.signature.key,
            tuple(info._replace(shape=shape) for info, shape in zip(file.signature.inputs, self._shapes, strict=True)),
            1000 * self._load_seconds,
            1000 * self._first_seconds,
            1000 * self.median,
            1000 * float(np.percentile(self._latencies, 90)),
            len(self._latencies),
            self._memory_bytes,
            self.median / baseline,
            self._delegation,
        )

    def _find_delegation(self, runner: Isolated[Runner]) -> Delegation | None:
        try:
            return find_delegation(self._file.path, self._file.signature, runner)
        except InterpreterError as error:
            self.warnings.append(f"{self._file.label}: what XNNPACK leaves out is not known, because: {error}")
            return None


def _with_shapes(files: Sequence[ModelFile], shapes: Shapes) -> Iterator[ModelFile]:
    """Each shape goes to every file that has an input of that name."""
    given = {plain_name(name): sizes for name, sizes in shapes.items()}
    names = list(dict.fromkeys(plain_name(info.name) for file in files for info in file.signature.inputs))
    for name in given:
        if name not in (*names, _ONLY_INPUT):
            raise ConverterError(
                f"--shape names {name!r}, but the inputs are {', '.join(names) or 'none'}." + suggestion(name, names)
            )
    for file in files:
        inputs = file.signature.inputs
        with file.errors(_ADVICE):
            if _ONLY_INPUT in given and len(inputs) != 1:
                raise ConverterError(f"it has {len(inputs)} inputs; name each one, as in --shape NAME=1,224,224,3")
            inputs = tuple(_shaped(info, given.get(plain_name(info.name), given.get(_ONLY_INPUT))) for info in inputs)
        yield file._replace(signature=file.signature._replace(inputs=inputs))


def _shaped(info: TensorInfo, sizes: Sequence[int | None] | None) -> TensorInfo:
    if sizes is None:
        return info
    if not isinstance(sizes, Sequence) or not all(n is None or isinstance(n, int | np.integer) for n in sizes):
        raise ConverterError(f"the shape of {info.name!r} must be a list of sizes, not {sizes!r}")
    wanted = [None if size is None or size < 0 else int(size) for size in sizes]
    fixed = (None,) * len(wanted) if info.shape is None else info.shape
    pairs = list(zip(fixed, wanted, strict=False))
    if len(fixed) != len(wanted) or any(None not in pair and pair[0] != pair[1] for pair in pairs):
        raise ConverterError(
            f"input {info.name!r} is {shape_text(info.shape)}, so it cannot be {shape_text(wanted)}; "
            "change only the unknown sizes, or convert the source again with that --shape"
        )
    return info._replace(shape=tuple(size if own is None else own for own, size in pairs))


def _input_size_warnings(timings: Sequence[Timing]) -> Iterator[str]:
    """Warn of files timed on other input sizes. Only element counts are compared, as converters differ in layout."""
    first, *others = [sorted(math.prod(filter(None, x.shape or ())) for x in timing.inputs) for timing in timings]
    for timing, sizes in zip(timings[1:], others, strict=True):
        if sizes != first:
            yield f"{timing.model} was timed on inputs of other sizes than {timings[0].model}"
