"""Runs a .tflite file on the user's pictures or arrays."""

from __future__ import annotations

import zipfile
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from tflite_exporter.base.files import PathLike, replacing
from tflite_exporter.base.quantization import Settings, number_list
from tflite_exporter.inference.feeds import Feed
from tflite_exporter.inference.given import Given, assign_inputs
from tflite_exporter.inference.model_file import ModelFile, open_model
from tflite_exporter.inference.predictions import Prediction, Predictor
from tflite_exporter.readers.tflite.description import SignatureInfo
from tflite_exporter.readers.tflite.end_metadata import EndMetadata, Metadata, read_metadata
from tflite_exporter.runtime.isolation import Isolated
from tflite_exporter.runtime.runner import Runner
from tflite_exporter.schema.errors import ConverterError
from tflite_exporter.schema.ir.dims import shape_text
from tflite_exporter.schema.ir.dtypes import Array
from tflite_exporter.schema.tflite.state import STATEFUL_ENTRY
from tflite_exporter.writer.metadata.labels import read_labels


class Run(NamedTuple):
    # By name, in the file's order. Quantized ones are real numbers again.
    outputs: dict[str, Array]
    predictions: tuple[Prediction, ...] = ()
    warnings: tuple[str, ...] = ()

    def save(self, path: PathLike) -> None:
        """Write the outputs as an .npz file. If that fails, an existing file stays as it was."""
        with replacing(path) as draft:
            write_npz(self.outputs, draft)


def write_npz(arrays: Mapping[str, Array], path: str) -> None:
    """`numpy.savez` would take an array named `file` for its own argument."""
    with zipfile.ZipFile(path, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as file:
                np.lib.format.write_array(file, array.astype("S") if array.dtype.hasobject else array)


def run(
    model: Any,
    *inputs: Any,
    signature: str | None = None,
    mean: float | Sequence[float] | None = None,
    std: float | Sequence[float] | None = None,
    labels: PathLike | Sequence[str] | None = None,
    top: int = 5,
) -> Run:
    """Run a .tflite path, bytes or `Conversion`. An input is an array, a path, or a mapping from names to those.

    docs/running.md describes the arguments. Every failure is a `ConverterError`.
    """
    override = Settings(mean=number_list(mean), std=number_list(std))
    override.check()
    if not isinstance(top, int) or top < 1:
        raise ConverterError(f"--top must be a whole number from 1, not {top!r}")
    label_names = None if labels is None else read_labels(labels)
    with open_model(model, signature) as file, file.errors("check that the inputs' sizes and values suit the model"):
        entry = file.signature
        metadata, warnings = _metadata(file)
        feeds = [Feed(info, end, override) for info, end in zip(entry.inputs, metadata.inputs, strict=True)]
        predictor = Predictor(file, metadata.outputs, label_names, top)
        # Each holds one array or picture for every input. Only a lone input can have several.
        groups = list(zip(*assign_inputs(inputs, [info.name for info in entry.inputs]), strict=True)) or [()]
        runs, predictions = [], []
        # The interpreter resets its first subgraph alone.
        resets = entry.subgraph == 0 and STATEFUL_ENTRY not in file.description.metadata
        with Isolated(Runner, file.path) as runner:
            for group in groups:
                results = [runner.call(_run_example, entry, batch, resets) for batch in _batches(feeds, group, entry)]
                predictions += predictor.predict(_joined(results, entry), group[0].path if group else "")
                runs += results
        if (mean is not None or std is not None) and not any(feed.was_normalized for feed in feeds):
            raise ConverterError(
                "--mean and --std apply to pictures and uint8 arrays, but none is given; leave them out"
            )
        outputs: dict[str, Array] = {}
        for place, (info, array) in enumerate(zip(entry.outputs, _joined(runs, entry), strict=True)):
            outputs[f"{info.name};{place}" if info.name in outputs else info.name] = array
    warnings += [*(warning for feed in feeds for warning in feed.warnings), *predictor.warnings]
    return Run(outputs, tuple(predictions), tuple(dict.fromkeys(warnings)))


def _run_example(runner: Runner, entry: SignatureInfo, inputs: list[Array], resets: bool) -> list[Array]:
    """In the child process. TensorFlow's fused LSTMs would otherwise carry one example's state into the next."""
    outputs = runner.run_real(entry, inputs)
    if resets:
        runner.reset_layers()
    return outputs


def _metadata(file: ModelFile) -> tuple[Metadata, list[str]]:
    """The file's metadata, with blank entries for inputs and outputs that it does not describe, and warnings."""
    entry = file.signature
    blank = Metadata("", "", (EndMetadata(),) * len(entry.inputs), (EndMetadata(),) * len(entry.outputs))
    try:
        found = read_metadata(file.description.metadata) if entry.subgraph == 0 else blank
    except ConverterError as error:
        return blank, [f"the file's labels and normalization are not used, because {error}"]
    inputs = found.inputs if len(found.inputs) == len(entry.inputs) else blank.inputs
    outputs = found.outputs if len(found.outputs) == len(entry.outputs) else blank.outputs
    return found._replace(inputs=inputs, outputs=outputs), []


def _batches(feeds: Sequence[Feed], group: Sequence[Given], entry: SignatureInfo) -> list[list[Array]]:
    """The inputs of each run."""
    by_input = [feed.batches(given) for feed, given in zip(feeds, group, strict=True)]
    if len(set(map(len, by_input))) > 1:
        counts = ", ".join(f"{len(x)} for {info.name!r}" for info, x in zip(entry.inputs, by_input, strict=True))
        raise ConverterError(f"the inputs hold different numbers of batches: {counts}; give each the same number")
    return [list(batch) for batch in zip(*by_input, strict=True)] or [[]]


def _joined(runs: Sequence[list[Array]], entry: SignatureInfo) -> list[Array]:
    """The outputs of several runs, joined along their batch axis, or along a new first axis if they have none."""
    if len(runs) == 1:
        return runs[0]
    first_input = entry.inputs[0].shape or ()
    joined = []
    for info, arrays in zip(entry.outputs, zip(*runs, strict=True), strict=True):
        has_batch = bool(first_input and arrays[0].ndim) and first_input[0] in (None, len(arrays[0]))
        try:
            joined.append(np.concatenate(arrays) if has_batch else np.stack(arrays))
        except ValueError as error:
            shapes = " and ".join(dict.fromkeys(shape_text(array.shape) for array in arrays))
            raise ConverterError(f"output {info.name!r} comes out as {shapes}; run the inputs one at a time") from error
    return joined
