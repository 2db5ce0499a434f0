"""`tflite-exporter verify`."""

from __future__ import annotations

import argparse

from tflite_exporter.cli.source_flags import add_reference_flags, add_source_flags, selection_of
from tflite_exporter.cli.terminal import show, show_json, show_rows, show_warnings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("source", metavar="SOURCE", help="an ONNX file, a GraphDef, a SavedModel, a Keras file or a .tflite file")
    add("model", metavar="MODEL.tflite")
    add_reference_flags(parser)
    add("--json", action="store_true", help="print the result as JSON")
    add_source_flags(parser)


def run(arguments: argparse.Namespace) -> int:
    from tflite_exporter.cli.summary import verification_rows
    from tflite_exporter.readers.formats import open_source
    from tflite_exporter.reports.result import plain
    from tflite_exporter.verifier.existing import verify_existing

    source, model = open_source(arguments.source), open_source(arguments.model)
    verification = verify_existing(
        source, model, selection_of(arguments), arguments.sample, arguments.against_framework
    )
    show_warnings(verification.warnings)
    if arguments.json:
        show_json(plain(verification))
    else:
        show(f"{arguments.model} against {arguments.source}")
        show_rows(verification_rows(verification))
    # Fail if nothing could be compared, so that a script does not take that for a pass.
    return int(verification.status == "not checked")
