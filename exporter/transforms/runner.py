"""Runs the steps of a transform string."""

from __future__ import annotations

import copy
import warnings
from collections.abc import Callable, Sequence
from typing import Any

from tflite_exporter.base.selection import Selection, plain_name
from tflite_exporter.readers.formats import open_source
from tflite_exporter.readers.source import GRAPH_DEF, Source, errors_in
from tflite_exporter.readers.tensorflow.frozen import FrozenGraph
from tflite_exporter.readers.tensorflow.node_index import PLACEHOLDERS, NodeIndex, parse_endpoint
from tflite_exporter.readers.tensorflow.protobuf import read_graph_def
from tflite_exporter.schema.errors import ConverterError, InternalError
from tflite_exporter.schema.tensorflow.protos.graph_pb2 import GraphDef
from tflite_exporter.transforms import editing
from tflite_exporter.transforms.context import TransformContext
from tflite_exporter.transforms.registry import Step, plan_steps


def transform_graph(
    graph: Any, transforms: str, *, inputs: Sequence[str] | None = None, outputs: Sequence[str] | None = None
) -> Any:
    """Apply a transform string to a path, bytes or a GraphDef, and return a new GraphDef.

    Given TensorFlow's own GraphDef class, it returns that class. Inputs default to the placeholders, and outputs to
    the tensors that nothing reads.
    """
    result, context = transform_source(open_source(graph), transforms, inputs, outputs)
    return hand_over(result, context, like=graph)


def hand_over(result: GraphDef, context: TransformContext, like: Any) -> Any:
    """Emit the warnings, and return the graph in the message class of `like`, which may be TensorFlow's."""
    for warning in context.warnings:
        warnings.warn(warning, stacklevel=3)
    foreign = hasattr(like, "DESCRIPTOR") and not isinstance(like, GraphDef)
    return type(like).FromString(result.SerializeToString()) if foreign else result


def transform_source(
    source: Source, transforms: str, inputs: Sequence[str] | None, outputs: Sequence[str] | None
) -> tuple[GraphDef, TransformContext]:
    steps = plan_steps(transforms)
    graph = read_graph_def(source)
    with errors_in(source.label):
        context = _context_for(graph, inputs, outputs)
        for step in steps:
            graph, context = _run_step(step, graph, context)
    return graph, context


def transform_for_export(source: Source, transforms: str, selection: Selection) -> tuple[Source, Selection, list[str]]:
    """The transformed source, the selection under the names that its tensors have now, and the warnings."""
    graph, context = transform_source(source, transforms, selection.inputs, selection.outputs)
    inputs = None if selection.inputs is None else context.inputs
    names = dict(zip(map(plain_name, selection.inputs or ()), context.inputs, strict=False))
    selection = selection._replace(
        inputs=inputs,
        outputs=context.outputs or None,
        shapes={names.get(plain_name(name), name): sizes for name, sizes in selection.shapes.items()},
        values={names.get(plain_name(name), name): value for name, value in selection.values.items()},
    )
    return Source(GRAPH_DEF, source.label, data=graph.SerializeToString()), selection, context.warnings


def _context_for(graph: GraphDef, inputs: Sequence[str] | None, outputs: Sequence[str] | None) -> TransformContext:
    """Names are looked up only by the transforms that need them, because an earlier one may create them."""
    inputs, outputs = ([names] if isinstance(names, str) else names for names in (inputs, outputs))
    reader = FrozenGraph(graph)
    if not outputs:
        try:
            outputs = list(map(str, reader.find_outputs(list(map(parse_endpoint, inputs or ())))))
        except ConverterError:
            # A transform that needs outputs asks for them.
            outputs = []
    if inputs is None:
        fetches = list(map(parse_endpoint, outputs))
        placeholders = [name for name, node in reader.index.nodes.items() if node.op in PLACEHOLDERS]
        known = bool(fetches) and all(edge.node in reader.index.nodes for edge in fetches)
        inputs = list(map(str, reader.placeholders(fetches))) if known else placeholders
    return TransformContext(inputs, outputs)


def _run_step(step: Step, graph: GraphDef, context: TransformContext) -> tuple[GraphDef, TransformContext]:
    draft = copy.deepcopy(graph) if step.ignore_errors else graph
    after = TransformContext(context.inputs, context.outputs)
    try:
        if step.problem:
            raise ConverterError(step.problem)
        apply_in_place(step.function, draft, after, **step.arguments)
        tidy(draft)
    except InternalError:
        raise
    except ConverterError as error:
        if not step.ignore_errors:
            raise ConverterError(f"{step.name}: {error}") from error
        context.warnings.append(f"{step.name} is skipped: {error}")
        return graph, context
    after.warnings = [*context.warnings, *(f"{step.name}: {warning}" for warning in after.warnings)]
    return draft, after


def apply_in_place(function: Callable[..., Any], graph: GraphDef, context: TransformContext, /, **given: Any) -> None:
    """Call a transform. A user's transform may return another graph, and its exceptions become `ConverterError`s."""
    try:
        result = function(graph, context, **given)
        if result is not None and result is not graph:
            graph.ParseFromString(result.SerializeToString())
    except Exception as error:
        if isinstance(error, ConverterError) or function.__module__.startswith(f"{__package__}."):
            raise
        raise ConverterError(f"{type(error).__name__}: {error}") from error


def tidy(graph: GraphDef) -> None:
    """Check the edges, and forget colocation with nodes that are gone, which TensorFlow would refuse."""
    index = NodeIndex(graph.node)
    for name in index.nodes:
        for edge in index.edges(name):
            if edge.node not in index.nodes:
                raise ConverterError(f"node {name!r} reads {edge.node!r}, which is not in the graph")
    editing.edit_colocations(graph, lambda name: name if name in index.nodes else None)
