"""The flags that name a runtime or a device, and their lines in the summary."""

from __future__ import annotations

import argparse
from collections import Counter
from typing import TYPE_CHECKING

from tflite_exporter.schema.errors import ConverterError

if TYPE_CHECKING:
    from tflite_exporter.targets.report import TargetReport


def add_target_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("where the model will run").add_argument
    add("--runtime", type=_release, metavar="RELEASE", help="use only what this TFLite release has, such as 2.14")
    add("--target", choices=("micro", "gpu"), help="fit the model to TFLite Micro, or to the GPU delegate")
    add("--c-array", metavar="STEM", help="also write STEM.cc, STEM.h and STEM_resolver.h")


def _release(text: str) -> str:
    from tflite_exporter.targets.releases import Release

    try:
        return Release(text).name
    except ConverterError as error:
        raise argparse.ArgumentTypeError(str(error)) from error


def target_rows(report: TargetReport | None) -> list[tuple[str, str]]:
    if report is None:
        return []
    rows = [("checked in", report.checked_in)] if report.checked_in else []
    if report.arena_bytes is not None:
        rows.append(("arena", f"about {report.arena_bytes} bytes"))
    if report.cpu_fallbacks is not None:
        counts = Counter((entry.operator, entry.reason) for entry in report.cpu_fallbacks)
        texts = [f"{count} {operator}: {reason}" for (operator, reason), count in counts.items()]
        rows += [("CPU fallbacks", text) for text in texts or ["none, by a static check"]]
    return rows
