"""Runs a large model with XNNPACK's packed weights in a file. Run it inside an `Isolated`.

The interpreter keeps them in memory beside the model's own, which doubles what a model takes. Only LiteRT's
`CompiledModel` offers the weight cache to Python. It runs the same kernels, but it fails on many types and some
models, and leaves an output unwritten if that is an input too. So only a right result from it proves anything.
"""

from __future__ import annotations

import math
import mmap
from collections.abc import Sequence

import numpy as np

from tflite_exporter.readers.tflite.description import SignatureInfo
from tflite_exporter.runtime.runner import Runner
from tflite_exporter.schema.ir.dtypes import Array

# For a smaller file, the memory is not worth the writing.
WEIGHT_CACHE_FROM_BYTES = 2**30
_ROOM_FOR_OUTPUT = 2**28


class WeightCacheRunner(Runner):
    """The interpreter still loads the file and prepares each call, without XNNPACK, which takes no memory."""

    def __init__(self, path: str, cache_path: str, threads: int) -> None:
        from ai_edge_litert.compiled_model import CompiledModel, CpuOptions, HardwareAccelerator, Options

        super().__init__(path, xnnpack=False)
        cpu = CpuOptions(num_threads=threads, xnnpack_weight_cache_path=cache_path)
        self._model = CompiledModel.from_file(path, options=Options(HardwareAccelerator.CPU, cpu_options=cpu))

    def run(self, signature: SignatureInfo, inputs: Sequence[Array], copy: bool = True) -> list[Array]:
        from ai_edge_litert.tensor_buffer import TensorBuffer

        self.allocate(signature, [array.shape for array in inputs])
        model, key = self._model, signature.key
        by_tensor = dict(zip((info.tensor for info in signature.inputs), inputs, strict=True))
        by_name = {name: by_tensor[details["index"]] for name, details in model.get_input_tensor_details(key).items()}
        for name, array in by_name.items():
            if array.ndim:
                model.resize_input_tensor_by_name(key, name, array.shape, strict=False)
        fed = {name: model.create_input_buffer_by_name(key, name) for name in by_name}
        for name, array in by_name.items():
            fed[name].write(array)
        # An output's size is known only after the run. Memory that is mapped but never written costs nothing.
        rooms = {
            name: np.frombuffer(mmap.mmap(-1, _ROOM_FOR_OUTPUT), details["dtype"])
            for name, details in model.get_output_tensor_details(key).items()
        }
        model.run_by_name(key, fed, {name: TensorBuffer.create_from_host_memory(room) for name, room in rooms.items()})
        results = {
            details["index"]: rooms[name][: math.prod(details["shape"])].reshape(details["shape"])
            for name, details in model.get_output_tensor_details(key).items()
        }
        return [results[info.tensor] for info in signature.outputs]
