"""One quantization, from checking its data to reporting its cost."""

from __future__ import annotations

import os

import numpy as np

from tflite_exporter.quantize.report import QuantizationReport
from tflite_exporter.quantize.settings import Settings
from tflite_exporter.schema.constant import Constant
from tflite_exporter.schema.dtypes import FLOAT32
from tflite_exporter.schema.errors import ConverterError
from tflite_exporter.schema.graph import Node, Value
from tflite_exporter.schema.model import Model
from tflite_exporter.writer.flatbuffer import write_model


class Job:
    def __init__(self, source: Model, settings: Settings, folder: str) -> None:
        if settings.mode != "float16":
            raise ConverterError(f"--quantize {settings.mode} is not supported; use float16")

    def run(self, model: Model, path: str) -> tuple[Model, QuantizationReport]:
        """Replace the float file at `path`."""
        size = os.path.getsize(path)
        for node in model.nodes():
            for value in list(node.inputs):
                if value.constant is not None and value.dtype is FLOAT32 and value.uses:
                    half, full = Value.of(Constant.of(value.array.astype(np.float16))), Value(*value.type)
                    Node("tfl.DEQUANTIZE", [half], [full], {}).insert_before(node)
                    value.replace_uses(full)
        with open(path, "w+b") as file:
            write_model(model, file)
        return model, QuantizationReport("float16", size, (), "", (), (), ())
