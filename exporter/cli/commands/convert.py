"""`tflite-exporter convert`."""

from __future__ import annotations

import argparse
from collections import Counter
from typing import TYPE_CHECKING

from tflite_exporter.base.text import byte_text
from tflite_exporter.cli.metadata_flags import add_metadata_flags
from tflite_exporter.cli.progress import progress_bar
from tflite_exporter.cli.quantize_flags import add_quantize_flags, quantization_rows, settings_of
from tflite_exporter.cli.source_flags import add_reference_flags, add_source_flags, selection_of
from tflite_exporter.cli.target_flags import add_target_flags, target_rows
from tflite_exporter.cli.terminal import show, show_json, show_rows, show_warnings

if TYPE_CHECKING:
    from tflite_exporter.reports.result import Report


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", help="an ONNX file, a GraphDef, a SavedModel, a Keras file or a .tflite file")
    add("-o", "--output", metavar="FILE", help="default: the model's name with .tflite, in the current folder")
    add("--allow-custom-ops", action="store_true", help="keep unconvertible operators as custom ones")
    add("--allow-flex-ops", action="store_true", help="keep unconvertible operators, for the Flex delegate")
    add("--transforms", default="", metavar="TEXT", help="apply these graph transforms to a GraphDef first")
    add_reference_flags(parser)
    add("--no-verify", action="store_true", help="only load the result; do not run and compare it")
    add("--depfile", metavar="FILE", help="list the files that were read, for Make and Ninja")
    add("--dump", metavar="DIR", help="write a listing of the graph after each pass into this folder")
    add("--report", metavar="FILE.html", help="write a page with the verdict, the graph and the cost of each layer")
    add("--json", action="store_true", help="print the report as JSON")
    add("--custom-code", metavar="FILE.py", help="run this module, and let Keras load the model with its classes")
    add("-q", "--quiet", action="store_true", help="print only warnings and errors")
    add_source_flags(parser)
    add_quantize_flags(parser)
    add_target_flags(parser)
    add_metadata_flags(parser)


def run(arguments: argparse.Namespace) -> None:
    for flag, given in (("--sample", arguments.sample), ("--against-framework", arguments.against_framework)):
        if given and arguments.no_verify:
            arguments.usage_error(f"{flag} is for verification, which --no-verify turns off")
    settings = settings_of(arguments)
    from tflite_exporter.base.options import Options
    from tflite_exporter.pipeline import convert_to_file
    from tflite_exporter.readers.formats import open_source
    from tflite_exporter.readers.source import model_name

    source = open_source(arguments.model)
    if arguments.custom_code:
        from tflite_exporter.readers.live import custom_code_source

        source = custom_code_source(source, arguments.custom_code, selection_of(arguments))
    output = arguments.output or f"{model_name(arguments.model)}.tflite"
    options = Options(
        selection_of(arguments),
        arguments.allow_custom_ops,
        arguments.allow_flex_ops,
        not arguments.no_verify,
        arguments.sample,
        settings,
        transforms=arguments.transforms,
        runtime=arguments.runtime,
        target=arguments.target,
        c_array=arguments.c_array,
        labels=arguments.labels,
        description=arguments.description,
        depfile=arguments.depfile,
        dump=arguments.dump,
        against_framework=arguments.against_framework,
        report=arguments.report,
    )
    with progress_bar(not arguments.quiet):
        report = convert_to_file(source, output, options)
    show_warnings(report.warnings)
    if arguments.json:
        show_json({"output": output, **report.to_dict()})
    elif not arguments.quiet:
        _show_report(output, report)


def _show_report(output: str, report: Report) -> None:
    from tflite_exporter.cli.summary import counts_text, signature_rows, verification_rows

    counts: Counter[str] = Counter()
    for key, count in report.operators.items():
        counts[key.name] += count
    show(f"Wrote {output}")
    show_rows(
        [
            *signature_rows(report.signatures),
            ("operators", counts_text(counts)),
            ("size", byte_text(report.size)),
            ("minimum runtime", report.min_runtime or "any"),
            *verification_rows(report.verification),
            *quantization_rows(report.quantization),
            *target_rows(report.target),
        ]
    )
