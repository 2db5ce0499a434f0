"""`tflite-exporter transform`, which also takes the flags of the Graph Transform Tool."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING

from tflite_exporter.base.files import write_file
from tflite_exporter.cli.source_flags import name_list
from tflite_exporter.cli.terminal import show, show_warnings

if TYPE_CHECKING:
    from tflite_exporter.schema.tensorflow.protos.graph_pb2 import GraphDef


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("graph", metavar="GRAPH", nargs="?", help="a GraphDef, binary or text")
    add("--in_graph", metavar="GRAPH", help="the same, as the Graph Transform Tool spells it")
    add("-o", "--output", "--out_graph", metavar="FILE", required=True, help="text if it ends in .pbtxt, else binary")
    add("--inputs", type=name_list, metavar="A,B", help="input tensors; default: the placeholders")
    add("--outputs", type=name_list, metavar="Y,Z", help="output tensors; default: those that nothing reads")
    add("--transforms", metavar="TEXT", required=True, help="such as 'remove_nodes(op=Identity) fold_constants'")
    add(
        "--output_as_text",
        nargs="?",
        const="true",
        type=str.lower,
        choices=["true", "false", "1", "0"],
        help="write text, whatever the file's name",
    )


def run(arguments: argparse.Namespace) -> None:
    if (arguments.graph is None) == (arguments.in_graph is None):
        arguments.usage_error("name the graph once, as GRAPH or with --in_graph")
    from tflite_exporter.readers.formats import open_source
    from tflite_exporter.transforms.runner import transform_source

    source = open_source(arguments.in_graph if arguments.graph is None else arguments.graph)
    graph, context = transform_source(source, arguments.transforms, arguments.inputs, arguments.outputs)
    as_text = arguments.output_as_text in ("true", "1") or arguments.output.lower().endswith(".pbtxt")
    data = _text(graph, context.warnings) if as_text else graph.SerializeToString(deterministic=True)
    write_file(arguments.output, data)
    show_warnings(context.warnings)
    show(f"Wrote {arguments.output}: {len(graph.node)} nodes")


def _text(graph: GraphDef, warnings: list[str]) -> bytes:
    from google.protobuf import text_format

    size = graph.ByteSize()
    graph.DiscardUnknownFields()
    if graph.ByteSize() != size:
        warnings.append("the graph has unknown fields, which text cannot hold; write a binary file to keep them")
    return text_format.MessageToBytes(graph)
