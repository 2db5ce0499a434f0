"""`tflite-exporter inspect`."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING

from tflite_exporter.base.text import byte_text
from tflite_exporter.cli.source_flags import add_source_flags, selection_of
from tflite_exporter.cli.terminal import show, show_json, show_line, show_rows, show_warnings

if TYPE_CHECKING:
    from tflite_exporter.reports.inspection import Inspection


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a .tflite file, or any source that convert takes")
    parser.add_argument("--report", metavar="FILE.html", help="write a page with the graph and the cost of each layer")
    add = parser.add_mutually_exclusive_group().add_argument
    add("--json", action="store_true", help="print the summary as JSON")
    add("--text", action="store_true", help="list every operator, with its tensors and attributes")
    add_source_flags(parser)


def run(arguments: argparse.Namespace) -> None:
    from tflite_exporter.readers.formats import open_source
    from tflite_exporter.readers.source import TFLITE
    from tflite_exporter.reports.inspection import SHOWN_WHOLE, inspect_source

    source, selection = open_source(arguments.model), selection_of(arguments)
    if source.format == TFLITE and any(selection):
        arguments.usage_error(SHOWN_WHOLE)
    if arguments.text:
        from tflite_exporter.reports.listing import list_graphs

        if arguments.report is not None:
            inspect_source(source, selection, arguments.report)
        for line in list_graphs(source, selection):
            show_line(line)
        return
    inspection = inspect_source(source, selection, arguments.report)
    show_warnings(inspection.warnings)
    if arguments.json:
        show_json(inspection.to_dict())
    else:
        show(f"{arguments.model}: {inspection.format}")
        show_rows(_rows(inspection, is_source=source.format != TFLITE))


def _rows(inspection: Inspection, is_source: bool) -> list[tuple[str, str]]:
    from tflite_exporter.cli.summary import counts_text, signature_rows
    from tflite_exporter.passes.foreign import describe_obstacle
    from tflite_exporter.readers.provenance import fingerprint_text

    codes = counts_text({f"{key.name} v{key.version}": count for key, count in inspection.operators.items()})
    rows = signature_rows(inspection.signatures)
    if is_source:
        rows.append(("operators", counts_text(inspection.source_operators)))
    rows.append(("as TFLite" if is_source else "operators", codes))
    rows += [("size", byte_text(inspection.size)), ("weights", byte_text(inspection.weight_bytes))]
    rows.append(("minimum runtime", inspection.min_runtime or "any"))
    rows += [("metadata", f"{name} ({byte_text(size)})") for name, size in inspection.metadata.items()]
    if inspection.provenance:
        rows.append(("source", fingerprint_text(inspection.provenance)))
        rows += [] if is_source else [("written by", f"tflite-exporter {inspection.provenance.version}")]
    if is_source:
        obstacles = list(map(describe_obstacle, inspection.obstacles)) or ["nothing"]
        rows += [("would not convert", text) for text in obstacles]
        rows += [("advice", text) for text in inspection.advice]
    return rows
