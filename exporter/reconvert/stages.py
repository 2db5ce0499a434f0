"""The passes between reading a .tflite source and writing it again, by name and in order."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial

from tflite_exporter.base.quantization import Settings
from tflite_exporter.passes.simplify import layout
from tflite_exporter.passes.stages import Observer, Stage, run_stages
from tflite_exporter.passes.workarounds.shared_buffers import protect_shared_buffers
from tflite_exporter.reconvert.sizes import settle_sizes
from tflite_exporter.reconvert.weights import unpack_weights
from tflite_exporter.schema.ir.clone import Cloner
from tflite_exporter.schema.ir.model import Model


def reconvert_model(
    source: Model, settings: Settings, target: str | None, for_target: Sequence[Stage], observer: Observer | None
) -> Model:
    """A new model; `source` stays as it is."""
    stages = list(_stages(source, settings, target, for_target))
    return run_stages(Cloner().clone_model(source), stages, observer)


def _stages(source: Model, settings: Settings, target: str | None, for_target: Sequence[Stage]) -> Iterator[Stage]:
    if target or (source.stored and source.stored.is_bound):
        yield Stage("settle-sizes", settle_sizes)
    if settings.mode or target == "micro":
        yield Stage("unpack-weights", partial(unpack_weights, mode=settings.mode))
    if source.channels_last:
        yield Stage("cancel-transposes", layout.RULES.apply)
    yield from (stage for stage in for_target if not stage.is_early)
    if for_target or source.channels_last:
        yield Stage("protect-shared-buffers", protect_shared_buffers)
