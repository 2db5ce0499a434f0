"""A loop of one step, as in a model that streams, needs no WHILE."""

from __future__ import annotations

from tflite_exporter.graph.prune import prune
from tflite_exporter.operators.core.registry import has_effect
from tflite_exporter.passes.recurrent.scan import scans
from tflite_exporter.schema.ir.model import Model


def inline_single_steps(model: Model) -> None:
    for scan in scans(model):
        loop = scan.loop
        keeps_types = [value.type for value in loop.inputs] == [value.type for value in loop.outputs]
        if scan.steps == 1 and keeps_types and not has_effect(loop):
            for old, new in zip(loop.outputs, scan.before().inline(scan.body, loop.inputs), strict=True):
                old.replace_with(new)
            prune(scan.graph)
