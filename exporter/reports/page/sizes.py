"""A number for every dimension of every tensor, so that a model with unknown sizes has costs too."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from tflite_exporter.readers.tflite.description import SignatureInfo
from tflite_exporter.readers.tflite.wiring import Subgraph, Tensor, reachable
from tflite_exporter.runtime.isolation import InterpreterError
from tflite_exporter.runtime.runner import Runner
from tflite_exporter.schema.ir.dims import shape_text
from tflite_exporter.verifier.runnable import seeded_run
from tflite_exporter.verifier.validate import lacks_kernel

_SECONDS = 20.0


class Sizes(NamedTuple):
    # By subgraph and tensor.
    shapes: list[list[tuple[int, ...]]]
    # How the unknown sizes were filled in, in sentences.
    notes: list[str]


def concrete_sizes(path: str, subgraphs: Sequence[Subgraph], signatures: Sequence[SignatureInfo]) -> Sizes:
    """A signature with unknown sizes runs once, on seeded inputs. Any other is only read."""
    shapes = [[tuple(1 if n is None else n for n in x.info.shape or ()) for x in graph.tensors] for graph in subgraphs]
    notes = []
    for signature in {signature.subgraph: signature for signature in reversed(signatures)}.values():
        numbers = reachable(subgraphs, [signature.subgraph])
        if not any(_is_unknown(tensor) for number in numbers for tensor in subgraphs[number].tensors):
            continue
        try:
            with seeded_run(path, signature, xnnpack=False, seconds=_SECONDS) as (runner, inputs):
                for number in numbers:
                    shapes[number] = runner.call(Runner.shapes, number, len(shapes[number]))
        except InterpreterError as error:
            cause = "it has custom or Flex operators" if lacks_kernel(error) else str(error).rstrip(".")
            notes.append(f"Unknown sizes count as 1, because the model did not run here: {cause}.")
            continue
        pairs = zip(signature.inputs, inputs, strict=True)
        chosen = [f"{info.name} as {shape_text(array.shape)}" for info, array in pairs if info.shape != array.shape]
        notes.append(f"Counted with {', '.join(chosen) or 'the sizes of one run on seeded inputs'}.")
    return Sizes(shapes, list(dict.fromkeys(reversed(notes))))


def _is_unknown(tensor: Tensor) -> bool:
    """Older files do not tell a scalar from a tensor of unknown rank, but a constant's rank is always known."""
    return not tensor.stored_bytes and (tensor.info.shape is None or None in tensor.info.shape)
