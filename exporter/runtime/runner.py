"""The interpreter, addressed by signature. Run it inside an `Isolated`."""

from __future__ import annotations

import importlib
import math
import os
import warnings
from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy as np

from tflite_exporter.readers.source import read_file
from tflite_exporter.readers.tflite.description import Parser, SignatureInfo, parse_file
from tflite_exporter.readers.tflite.detections import detection_results
from tflite_exporter.runtime.background import PARALLEL_FROM_BYTES
from tflite_exporter.schema.ir import dtypes
from tflite_exporter.schema.ir.dtypes import Array
from tflite_exporter.schema.limits import COPIES_OF_GIVEN, MAX_EVALUATED_BYTES
from tflite_exporter.schema.tflite import bindings

LITERT = "ai_edge_litert"
# How the error starts when the model is not run because of its size.
TOO_LARGE = "the model is too large to run here"
_LARGE_ELEMENTS = 2**22
_MAX_THREADS = 4


def threads_for(path: str) -> int:
    """How many suit XNNPACK, whose results do not depend on that."""
    return min(os.cpu_count() or 1, _MAX_THREADS) if os.path.getsize(path) >= PARALLEL_FROM_BYTES else 1


def needed_modules(package: str) -> tuple[str, ...]:
    """What a process imports to make a `Runner`."""
    return __name__, f"{package}.interpreter", bindings.MODULE


def open_interpreter(
    path: str, xnnpack: bool = True, keep_tensors: bool = False, package: str = LITERT, threads: int = 1
) -> Any:
    module = importlib.import_module(f"{package}.interpreter")
    resolvers = module.OpResolverType
    with warnings.catch_warnings():
        # It warns of the memory that the tensors take, if they are kept and XNNPACK is used.
        warnings.simplefilter("ignore")
        return module.Interpreter(
            # The interpreter takes paths as UTF-8, and on Windows opens them in the local code page.
            **({"model_path": path} if path.isascii() else {"model_content": read_file(path)}),
            num_threads=threads,
            experimental_op_resolver_type=resolvers.AUTO if xnnpack else resolvers.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
            experimental_preserve_all_tensors=keep_tensors,
        )


def resize_inputs(wrapper: Any, signature: SignatureInfo, shapes: Sequence[Sequence[int]]) -> None:
    for info, shape in zip(signature.inputs, shapes, strict=True):
        if tuple(wrapper.TensorSize(info.tensor, signature.subgraph)) != tuple(shape):
            wrapper.ResizeInputTensor(info.tensor, np.array(shape, np.int32), False, signature.subgraph)


def set_inputs(wrapper: Any, signature: SignatureInfo, inputs: Sequence[Array]) -> None:
    for info, array in zip(signature.inputs, inputs, strict=True):
        if array.size:
            # The interpreter would copy the address of a lone bytes object, and not its content.
            lone_string = array.dtype.hasobject and not array.ndim
            wrapper.SetTensor(info.tensor, array.astype("S") if lone_string else array, signature.subgraph)


def to_stored(signature: SignatureInfo, inputs: Sequence[Array]) -> list[Array]:
    return [info.stored(np.asarray(array)) for info, array in zip(signature.inputs, inputs, strict=True)]


class Runner:
    def __init__(
        self, path: str, xnnpack: bool = True, keep_tensors: bool = False, package: str = LITERT, threads: int = 1
    ) -> None:
        """`keep_tensors` lets `tensors` read intermediate results."""
        self._interpreter = open_interpreter(path, xnnpack, keep_tensors, package, threads)
        # The public methods reach only the first subgraph, or fail on an empty output.
        self._wrapper = self._interpreter._interpreter
        self._detections = parse_file(path, detection_results)
        self._large = parse_file(path, self._large_tensors)
        self._file_bytes = os.path.getsize(path)

    def _large_tensors(self, parser: Parser) -> list[tuple[int, str]]:
        """Their bytes and their names. The interpreter has the shapes at hand, which parsing would take long for."""
        return [
            (count * dtypes.from_name(info.dtype).itemsize, info.name)
            for subgraph, table in enumerate(parser.subgraphs)
            for index in range(table.TensorsLength())
            if (count := math.prod(self._wrapper.TensorSize(index, subgraph).tolist())) > _LARGE_ELEMENTS
            for info in [parser.tensor(table, index)]
        ]

    def allocate(self, signature: SignatureInfo, shapes: Sequence[Sequence[int]]) -> None:
        largest, name = max(self._large, default=(0, ""))
        too_large = MemoryError(f"{TOO_LARGE}: tensor {name!r} takes {largest / 2**30:.1f} GiB")
        if largest > MAX_EVALUATED_BYTES + COPIES_OF_GIVEN * (self._file_bytes + 8 * sum(map(math.prod, shapes))):
            raise too_large
        resize_inputs(self._wrapper, signature, shapes)
        try:
            # Release 2.14 applies XNNPACK only when no subgraph is named, as in an app's `allocate_tensors`.
            self._wrapper.AllocateTensors(*[signature.subgraph] if signature.subgraph else [])
        except RuntimeError as error:
            # The interpreter gives no reason when the system refuses it the memory.
            if not str(error) and sum(size for size, _ in self._large) > MAX_EVALUATED_BYTES:
                raise too_large from error
            raise

    def run(self, signature: SignatureInfo, inputs: Sequence[Array], copy: bool = True) -> list[Array]:
        """Without `copy`, the outputs are the interpreter's own memory, and must not be used after the next run."""
        self.allocate(signature, [array.shape for array in inputs])
        set_inputs(self._wrapper, signature, inputs)
        self._wrapper.Invoke(signature.subgraph)
        return self.outputs(signature, copy)

    def outputs(self, signature: SignatureInfo, copy: bool = True) -> list[Array]:
        """As the last run left them."""
        return [self.tensor(signature.subgraph, info.tensor or 0, copy) for info in signature.outputs]

    def run_real(self, signature: SignatureInfo, inputs: Sequence[Array]) -> list[Array]:
        """The same on real numbers: float inputs are quantized where the file wants that, and outputs dequantized."""
        results = self.run(signature, to_stored(signature, inputs))
        return [info.real(array) for info, array in zip(signature.outputs, results, strict=True)]

    def run_each(self, signature: SignatureInfo, calls: Sequence[Sequence[Array]]) -> list[list[Array]]:
        """`run_real` on the inputs of each call."""
        return [self.run_real(signature, inputs) for inputs in calls]

    def tensor(self, subgraph: int, index: int, copy: bool = True) -> Array:
        shape = self._wrapper.TensorSize(index, subgraph)
        if 0 in shape:
            return np.zeros(shape, self._wrapper.TensorType(index, subgraph))
        if not copy and np.dtype(self._wrapper.TensorType(index, subgraph)).kind in "biuf":
            array = np.asarray(self._wrapper.tensor(self._wrapper, index, subgraph))
        else:
            array = np.asarray(self._wrapper.GetTensor(index, subgraph))
        if rows := self._detections.get((subgraph, index)):
            # The rows past the count hold stale memory.
            array[:, rows.numbers >= self.tensor(subgraph, rows.count_tensor)] = 0
        return array

    def tensors(self, subgraph: int, names: Collection[str]) -> dict[str, Array]:
        """Those of these tensors that the subgraph has, as the last run left them."""
        indices = {self._wrapper.TensorName(i, subgraph): i for i in range(self._wrapper.NumTensors(subgraph))}
        return {name: self.tensor(subgraph, index) for name, index in indices.items() if name in names}

    def shapes(self, subgraph: int, count: int) -> list[tuple[int, ...]]:
        """Those of the file's `count` tensors, as the last run left them. The kernels' own may have none."""
        return [tuple(self._wrapper.TensorSize(index, subgraph).tolist()) for index in range(count)]

    def reset_layers(self) -> None:
        """Clear the state that fused recurrent layers keep between runs. Resource variables keep their values."""
        self._interpreter.reset_all_variables()


def prepared(make: Callable[[], Runner], entries: Sequence[SignatureInfo]) -> Runner:
    """One that is ready for these signatures with every unknown size at 1, so XNNPACK has packed their weights."""
    runner = make()
    for entry in entries:
        try:
            runner.allocate(entry, [[1 if size is None else size for size in x.shape or ()] for x in entry.inputs])
        except (RuntimeError, MemoryError):
            # These sizes need not suit the model, and a failure may leave the interpreter unusable.
            return make()
    return runner
