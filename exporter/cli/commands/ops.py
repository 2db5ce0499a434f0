"""`tflite-exporter ops`."""

from __future__ import annotations

import argparse

from tflite_exporter.cli.terminal import show, show_json, show_rows


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("models", nargs="+", metavar="MODEL.tflite", help="files from any converter")
    add = parser.add_mutually_exclusive_group().add_argument
    add("--json", action="store_true", help="print the operators as JSON")
    add("--cpp", action="store_true", help="print a C++ file that defines RegisterSelectedOps")


def run(arguments: argparse.Namespace) -> None:
    from tflite_exporter.readers.formats import open_tflite
    from tflite_exporter.readers.tflite.description import describe
    from tflite_exporter.reports.result import plain
    from tflite_exporter.targets.cpp.selective import registration_source, select_operators

    sources = map(open_tflite, arguments.models)
    used = select_operators(key for source in sources for key in describe(source.content(), source.label).operators)
    if arguments.json:
        show_json(plain(used))
    elif arguments.cpp:
        show(registration_source(used))
    else:
        rows = [("builtin", f"{entry.name} {entry.versions}") for entry in used.builtin]
        rows += [("custom", f"{entry.name} {entry.versions}") for entry in used.custom]
        show_rows(rows + [("flex", name) for name in used.flex])
