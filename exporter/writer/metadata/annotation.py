"""Decides which tensors the user's labels and normalization describe, and checks that they fit."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from tflite_exporter.base.files import PathLike
from tflite_exporter.base.quantization import Settings
from tflite_exporter.readers.tflite.description import SignatureInfo
from tflite_exporter.readers.tflite.end_metadata import ENTRY, EndMetadata, read_metadata
from tflite_exporter.schema.errors import ConverterError
from tflite_exporter.schema.ir.dims import shape_text
from tflite_exporter.schema.ir.graph import Value
from tflite_exporter.schema.ir.model import Model, Signature
from tflite_exporter.writer.metadata.detector import Detector, find_detector
from tflite_exporter.writer.metadata.encoding import GRAYSCALE, RGB, Normalization, TensorMetadata, encode
from tflite_exporter.writer.metadata.labels import PACKED_NAME, label_file, read_labels
from tflite_exporter.writer.metadata.mediapipe import mediapipe_warnings

_COLOR_SPACES: dict[object, int] = {1: GRAYSCALE, 3: RGB}
_PIXEL_ENDS = np.array([[0.0], [255.0]])
# How far, in steps of a pixel, a quantized input may be from the normalization that it stands for.
_PIXEL_TOLERANCE = 1.0


class Annotation:
    """The metadata of one conversion. It describes the first signature."""

    def __init__(self, labels: PathLike | Sequence[str] | None, description: str, settings: Settings) -> None:
        if not isinstance(description, str):
            raise ConverterError(f"the description must be text, not {description!r}")
        self._labels = None if labels is None else read_labels(labels)
        self._description = description
        self._normalized = settings.mean is not None or settings.std is not None
        self._mean, self._std = list(settings.mean or [0.0]), list(settings.std or [1.0])
        self._per_channel = len({*self._mean}) > 1 or len({*self._std}) > 1
        self._images: list[int] = []

    def quantization(self, model: Model, settings: Settings) -> Settings:
        """Libraries copy pixels straight into a uint8 input, so its quantization has to be the normalization."""
        settings = settings._replace(class_names=self._labels or ())
        if not self._normalized or settings.input_type != "uint8" or self._per_channel:
            return settings
        signature = model.signatures[0]
        name = signature.input_names[_normalized_input(signature)]
        low, high = sorted(float(end) for end in (_PIXEL_ENDS[:, 0] - self._mean[0]) / self._std[0])
        return settings._replace(input_ranges={name: (low, high), **settings.input_ranges})

    def describe(self, model: Model) -> None:
        """Add the metadata and labels to a model whose shapes are final. A .tflite source's other metadata stays."""
        signature, old = model.signatures[0], read_metadata(model.metadata)
        inputs = [
            TensorMetadata(name, _color_space(value))
            for name, value in zip(signature.input_names, signature.graph.inputs, strict=True)
        ]
        normalized = self._normalized_inputs(signature, old.inputs)
        for position in normalized:
            new = self._normalization(inputs[position].name, signature.graph.inputs[position])
            if position >= len(old.inputs) or (list(old.inputs[position].mean), list(old.inputs[position].std)) != new:
                inputs[position] = inputs[position]._replace(normalization=new)
        self._images = [position for position in normalized if inputs[position].color_space]
        outputs = self._pack_labels(model, self._outputs(signature), old.outputs)
        if self._description or self._labels or any(tensor.normalization for tensor in inputs):
            ends = (_inheriting(inputs, old.inputs), _inheriting(outputs, old.outputs))
            model.metadata[ENTRY] = encode(self._description, *ends, model.metadata.get(ENTRY, b""))

    def warnings(self, model: Model, signature: SignatureInfo) -> list[str]:
        """Warnings about the finished file, which was written from `model` and has this `signature`."""
        return [*self._input_warnings(signature), *(mediapipe_warnings(model) if self._labels else ())]

    def _pack_labels(
        self, model: Model, outputs: list[TensorMetadata], old: Sequence[EndMetadata]
    ) -> list[TensorMetadata]:
        """Pack the labels under a free name, and drop the source's label files that no output refers to any more."""
        if self._labels is None:
            return outputs
        pairs = [
            pair
            for end, before in zip(outputs, old, strict=False)
            for pair in ((end.axis_labels, before.axis_labels), (end.value_labels, before.value_labels))
        ]
        replaced = {file for new, file in pairs if new} - {file for new, file in pairs if not new}
        files = {file: content for file, content in model.packed_files.items() if file not in replaced}
        name = PACKED_NAME
        while name in files:
            name = f"new_{name}"
        model.packed_files = files | {name: label_file(self._labels)}
        return [x._replace(axis_labels=x.axis_labels and name, value_labels=x.value_labels and name) for x in outputs]

    def _normalized_inputs(self, signature: Signature, old: Sequence[EndMetadata]) -> list[int]:
        if self._normalized:
            return [_normalized_input(signature)]
        # MediaPipe refuses a classifier whose float image has no normalization.
        images = [position for position, value in enumerate(signature.graph.inputs) if _color_space(value)]
        return [at for at in images if at >= len(old) or not old[at].mean] if self._labels is not None else []

    def _normalization(self, name: str, value: Value) -> Normalization:
        shape = value.shape or ()
        # The channels come last, or else before the height and width.
        channels = {1, *shape[-1:], *(() if _color_space(value) else shape[-3:-2])}
        for flag, numbers in (("--mean", self._mean), ("--std", self._std)):
            if len(numbers) not in channels and shape and isinstance(shape[-1], int):
                raise ConverterError(
                    f"{flag} has {len(numbers)} numbers, but input {name!r} is {shape_text(value.shape)}; "
                    "give one number, or one for each channel"
                )
        count = max(len(self._mean), len(self._std))
        if {len(self._mean), len(self._std)} - {1, count}:
            raise ConverterError("--mean and --std differ in length; give one number, or one for each channel")
        return Normalization(*(numbers * (count // len(numbers)) for numbers in (self._mean, self._std)))

    def _outputs(self, signature: Signature) -> list[TensorMetadata]:
        detector = find_detector(signature.graph)
        labelled = self._labelled_outputs(signature, detector)
        return [
            detector.output(position, self._labels is not None)
            if detector and position in detector.ports
            else TensorMetadata(name, axis_labels=PACKED_NAME if value in labelled else None)
            for position, (name, value) in enumerate(zip(signature.output_names, signature.graph.outputs, strict=True))
        ]

    def _labelled_outputs(self, signature: Signature, detector: Detector | None) -> list[Value]:
        """The outputs whose last axis the labels name."""
        if self._labels is None:
            return []
        if detector and detector.gives_classes:
            detector.check_labels(self._labels)
            return []
        if detector:
            raise ConverterError(
                "labels name the classes of the detection operator, but no output holds those as it gives them; "
                "name its four results with --outputs, or leave out --labels"
            )
        count, outputs = len(self._labels), signature.graph.outputs
        if fitting := [value for value in outputs if value.shape and value.shape[-1] == count]:
            return fitting
        shapes = zip(signature.output_names, outputs, strict=True)
        found = ", ".join(f"output {name!r} is {shape_text(value.shape)}" for name, value in shapes)
        short = any(value.shape and value.shape[-1] == count + 1 for value in outputs)
        raise ConverterError(
            f"there are {count} labels, but {found}; give one label for each entry of the last dimension"
            + (" (the first may be a background class)" if short else "")
        )

    def _input_warnings(self, signature: SignatureInfo) -> Iterator[str]:
        for info in (signature.inputs[position] for position in self._images):
            if info.dtype == "uint8" and info.scale:
                meant = (_PIXEL_ENDS - (info.zero_point or 0)) * info.scale * self._std + self._mean
                if np.abs(meant - _PIXEL_ENDS).max() > _PIXEL_TOLERANCE:
                    yield (
                        f"MediaPipe copies pixels into the uint8 input {info.name!r} as they are, but its quantization "
                        "is not (pixel - mean) / std; give one --mean and one --std, or use --io-type float32"
                    )
            elif self._per_channel and self._labels is not None:
                yield (
                    "MediaPipe refuses a mean or std that differs between channels; "
                    "to use it, normalize inside the model, and give --mean 0"
                )
            elif info.dtype.startswith("float") and not self._normalized:
                yield (
                    f"the metadata says that input {info.name!r} takes pixels from 0 to 255; "
                    "give --mean and --std to confirm or change that"
                )


def _inheriting(ends: Sequence[TensorMetadata], old: Sequence[EndMetadata]) -> list[TensorMetadata]:
    return [end._replace(inherits=position if position < len(old) else None) for position, end in enumerate(ends)]


def _color_space(value: Value) -> int | None:
    """None for what is not a batch of images with the channels last."""
    return _COLOR_SPACES.get(value.shape[3]) if value.shape and value.rank == 4 else None


def _normalized_input(signature: Signature) -> int:
    inputs = signature.graph.inputs
    for fits in (_color_space, lambda value: value.dtype.is_float, lambda value: True):
        found = [position for position, value in enumerate(inputs) if fits(value)]
        if len(found) == 1:
            return found[0]
    raise ConverterError(
        f"--mean and --std describe one image input, but the inputs are: {', '.join(signature.input_names) or 'none'}; "
        "leave them out, or make the other inputs constant with --set"
    )
