"""Reads Keras 2 and Keras 3 files, and spells their layers in TensorFlow operators."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tflite_exporter.base.selection import Selection
    from tflite_exporter.readers.source import Source
    from tflite_exporter.schema.ir.model import Model


def read_keras(source: Source, selection: Selection) -> Model:
    # Imported late, so that `register_keras_layer` loads neither h5py nor the layers.
    from tflite_exporter.readers.keras.model import build_model
    from tflite_exporter.readers.keras.storage import open_file

    return build_model(open_file(source), selection)
