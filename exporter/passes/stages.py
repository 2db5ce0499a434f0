"""The passes between reading and writing, by name and in order."""

from __future__ import annotations

import importlib
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

from tflite_exporter.graph import check
from tflite_exporter.graph.rewrite import Rules
from tflite_exporter.graph.specialise import rebuild_model
from tflite_exporter.operators.core.builder import Builder
from tflite_exporter.operators.core.lowerer import Lowerer
from tflite_exporter.passes.control_flow.loop_parameters import specialise
from tflite_exporter.passes.control_flow.resources import connect_resources
from tflite_exporter.passes.control_flow.unobserved_variables import drop_unobserved_variables
from tflite_exporter.passes.layout.apply import choose_layouts
from tflite_exporter.passes.recognise import activations, attention, dilation, merged_axes, norms
from tflite_exporter.passes.simplify import arithmetic, clamps, layout, weights
from tflite_exporter.passes.tied_weights import tie_weights
from tflite_exporter.passes.workarounds.empty_operands import allow_empty_operands
from tflite_exporter.passes.workarounds.empty_results import protect_empty_results
from tflite_exporter.passes.workarounds.exact_resizes import make_resizes_exact
from tflite_exporter.passes.workarounds.exact_roots import make_roots_exact
from tflite_exporter.passes.workarounds.repeated_reads import separate_reads
from tflite_exporter.passes.workarounds.shared_buffers import protect_shared_buffers
from tflite_exporter.passes.workarounds.short_inputs import allow_short_inputs
from tflite_exporter.passes.workarounds.stale_detections import clear_stale_detections
from tflite_exporter.passes.workarounds.subgraph_results import protect_subgraph_results
from tflite_exporter.passes.workarounds.wide_graphs import narrow_wide_graphs
from tflite_exporter.schema.ir.model import Model

# It sees the model after each stage, with that stage's name.
Observer: TypeAlias = Callable[[str, Model], None]
# Every file runs in LiteRT, if only to be verified. A file for TFLite Micro never meets XNNPACK.
LITERT, XNNPACK = "LiteRT", "XNNPACK"


class Stage(NamedTuple):
    name: str
    # It returns a new model, or changes the one that an earlier stage made.
    run: Callable[[Model], Model | None]
    # For a workaround, the runtime that needs it.
    needed_by: str | None = None
    # For a target's stage: it works on TensorFlow's operators, right after they are specialised.
    is_early: bool = False


def _for_loops(module: str, function: str) -> Callable[[Model], None]:
    """A pass that is imported only for a model with a loop."""

    def run(model: Model) -> None:
        if any(node.op == "tf.While" for node in model.nodes()):
            getattr(importlib.import_module(f"{__package__}.{module}"), function)(model)

    return run


RECOGNISE = Rules(Builder, activations.RULES, attention.RULES, dilation.RULES, norms.RULES, merged_axes.RULES)
SIMPLIFY = Rules(Lowerer, layout.RULES, weights.RULES, arithmetic.RULES, clamps.MERGE)
LOWERING = (
    Stage("specialise", specialise),
    Stage("recognise", RECOGNISE.apply),
    Stage("drop-unobserved-variables", drop_unobserved_variables),
    Stage("trim-loops", _for_loops("recurrent.trim", "trim_loops")),
    Stage("fuse-lstms", _for_loops("recurrent.fuse", "fuse_lstms")),
    Stage("inline-single-steps", _for_loops("recurrent.single_step", "inline_single_steps")),
    Stage("place-projections", _for_loops("recurrent.projections", "place_projections")),
    Stage("layout", choose_layouts),
    Stage("fill-lists-in-blocks", _for_loops("control_flow.loop_blocks", "fill_lists_in_blocks")),
    Stage("lower", lambda model: rebuild_model(model, Lowerer)),
    Stage("connect-resources", connect_resources),
    Stage("tie-weights", tie_weights),
    Stage("simplify", SIMPLIFY.apply),
    # Late, because nothing folds into an operator that has an activation.
    Stage("fuse-activations", Rules(Lowerer, layout.RULES, clamps.FUSE).apply),
    Stage("make-resizes-exact", make_resizes_exact, LITERT),
    Stage("make-roots-exact", make_roots_exact, XNNPACK),
    Stage("allow-short-inputs", allow_short_inputs, XNNPACK),
    Stage("allow-empty-operands", allow_empty_operands, LITERT),
    Stage("clear-stale-detections", clear_stale_detections, LITERT),
    Stage("narrow-wide-graphs", narrow_wide_graphs, LITERT),
)
# Any rewrite could undo these, so they follow those of a target.
LAST = (
    Stage("protect-subgraph-results", protect_subgraph_results, LITERT),
    Stage("protect-empty-results", protect_empty_results, LITERT),
    Stage("protect-shared-buffers", protect_shared_buffers, LITERT),
    Stage("separate-reads", separate_reads, XNNPACK),
)


def lower_model(
    source: Model, for_target: Sequence[Stage] = (), xnnpack: bool = True, observer: Observer | None = None
) -> Model:
    """A new model of builtins; `source` stays as it is. Nodes that no builtin does are marked `unsupported`."""
    early = [stage for stage in for_target if stage.is_early]
    late = [stage for stage in for_target if not stage.is_early]
    stages = (LOWERING[0], *early, *LOWERING[1:], *late, *LAST)
    return run_stages(source, [stage for stage in stages if xnnpack or stage.needed_by != XNNPACK], observer)


def run_stages(model: Model, stages: Sequence[Stage], observer: Observer | None) -> Model:
    for stage in stages:
        model = stage.run(model) or model
        finish_stage(stage.name, model, observer)
    return model


def finish_stage(name: str, model: Model, observer: Observer | None) -> None:
    if observer:
        observer(name, model)
    if check.ENABLED:
        check.check(model.graphs(), f"the pass {name}")
