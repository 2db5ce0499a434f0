"""`tflite-exporter fingerprint`."""

from __future__ import annotations

import argparse
import sys
from typing import Any

from tflite_exporter.cli.terminal import show, show_json, show_rows


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a SavedModel or a frozen GraphDef")
    parser.add_argument("--json", action="store_true", help="print the fields as JSON")
    add = parser.add_mutually_exclusive_group().add_argument
    add("--write", action="store_true", help="store the result in the SavedModel's fingerprint.pb")
    add("--check", action="store_true", help="fail unless the SavedModel's fingerprint.pb has the same hashes")


def run(arguments: argparse.Namespace) -> int:
    from tflite_exporter.fingerprint import create_fingerprint, read_fingerprint, write_fingerprint

    stored = read_fingerprint(arguments.model) if arguments.check else None
    fingerprint = (write_fingerprint if arguments.write else create_fingerprint)(arguments.model)
    fields: dict[str, Any] = {**fingerprint.hashes(), "singleprint": fingerprint.singleprint}
    differences = fingerprint.differences(stored) if stored else []
    if arguments.json:
        show_json({**fields, "matches": not differences, "differences": differences} if stored else fields)
    else:
        rows = [(name, str(content)) for name, content in fields.items()]
        if arguments.write or (stored and not differences):
            rows.append(("fingerprint.pb", "written" if arguments.write else "matches"))
        show_rows(rows)
    if stored and differences:
        cause = "The model has changed since it was saved"
        if stored.producer != fingerprint.producer:
            cause = f"It is of version {stored.producer}, not {fingerprint.producer}, so its rules may differ"
        show(
            f"error: {arguments.model}: fingerprint.pb differs in {', '.join(differences)}. "
            f"{cause}; --write replaces the file",
            sys.stderr,
        )
    return int(bool(differences))
