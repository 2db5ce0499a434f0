"""Fits the TFLITE_METADATA of a .tflite source to the inputs and outputs that the user has kept."""

from __future__ import annotations

from collections.abc import Sequence

from tflite_exporter.base.quantization import Settings
from tflite_exporter.readers.tflite.end_metadata import ENTRY, read_metadata
from tflite_exporter.schema.ir.model import Model
from tflite_exporter.writer.metadata.encoding import TensorMetadata, encode


def fit_metadata(model: Model) -> None:
    """The entry describes the inputs and outputs of the first subgraph, by their positions."""
    if model.stored is None or ENTRY not in model.metadata:
        return
    stored, signature = model.stored, model.signatures[0]
    part = stored.parts[signature.key]
    inputs = part.inputs[: len(signature.input_names)]
    if part.subgraph:
        del model.metadata[ENTRY]
        model.warnings.append(
            f"the metadata is left out, because it describes another signature than {signature.key!r}"
        )
    elif (inputs, part.outputs) != (stored.main_inputs, stored.main_outputs):
        old = read_metadata(model.metadata)
        model.metadata[ENTRY] = encode(
            "",
            _ends(signature.input_names, inputs, stored.main_inputs[: len(old.inputs)]),
            _ends(signature.output_names, part.outputs, stored.main_outputs[: len(old.outputs)]),
            model.metadata[ENTRY],
        )


def _ends(names: Sequence[str], tensors: Sequence[int], described: Sequence[int]) -> list[TensorMetadata]:
    return [
        TensorMetadata(name, inherits=described.index(tensor) if tensor in described else None)
        for name, tensor in zip(names, tensors, strict=True)
    ]


def with_inherited_normalization(model: Model, settings: Settings) -> Settings:
    """What the source says of its one input stands for --mean and --std, unless the user gives either."""
    if settings.mean is not None or settings.std is not None or len(model.signatures[0].input_names) != 1:
        return settings
    inputs = read_metadata(model.metadata).inputs
    if not inputs or not inputs[0].mean or not inputs[0].std or not all(inputs[0].std):
        return settings
    return settings._replace(mean=list(inputs[0].mean), std=list(inputs[0].std))
