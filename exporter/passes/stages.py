"""The order of the passes between reading and writing."""

from __future__ import annotations

from collections.abc import Callable

from tflite_exporter.graph.specialise import rebuild_model
from tflite_exporter.operators.core.lowerer import Lowerer
from tflite_exporter.passes.control_flow.loop_blocks import fill_lists_in_blocks
from tflite_exporter.passes.control_flow.loop_parameters import rebuild_with_scalar_parameters
from tflite_exporter.passes.control_flow.resources import connect_resources, separate_reads
from tflite_exporter.passes.rule_sets import FUSE_ACTIVATIONS, RECOGNISE, SIMPLIFY
from tflite_exporter.passes.workarounds.subgraph_results import protect_subgraph_results
from tflite_exporter.passes.workarounds.wide_graphs import narrow_wide_graphs
from tflite_exporter.schema.ir.model import Model


def lower_model(source: Model, adapt: Callable[[Model], None] | None = None) -> Model:
    """A new model of builtins. Nodes that no builtin does are still `tf.*` nodes.

    `adapt` rewrites it for a target, before the workarounds that any rewrite could undo.
    """
    model = rebuild_with_scalar_parameters(source)
    RECOGNISE.apply(model)
    fill_lists_in_blocks(model)
    model = rebuild_model(model, Lowerer)
    connect_resources(model)
    SIMPLIFY.apply(model)
    FUSE_ACTIVATIONS.apply(model)
    narrow_wide_graphs(model)
    if adapt:
        adapt(model)
    protect_subgraph_results(model)
    separate_reads(model)
    return model
