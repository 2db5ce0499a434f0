"""`tflite-exporter benchmark`."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING

from tflite_exporter.base.text import byte_text, counted
from tflite_exporter.cli.source_flags import parse_shape
from tflite_exporter.cli.terminal import show, show_json, show_rows, show_warnings

if TYPE_CHECKING:
    from tflite_exporter.inference.benchmark import Timing
    from tflite_exporter.inference.delegation import Delegation


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("models", nargs="+", metavar="MODEL.tflite", help="several take turns, and are compared with the first")
    add("--threads", type=int, default=1, metavar="N", help="default: 1")
    add("--shape", type=_shape, action="append", default=[], metavar="[NAME=]1,224,224,3", help="an input's sizes")
    add("--signature", metavar="KEY", help="default: serving_default, or else the first")
    add("--seconds", type=float, default=1.0, metavar="S", help="how long to time each file; default: 1")
    add("--json", action="store_true", help="print the figures as JSON")


def _shape(text: str) -> tuple[str, list[int | None]]:
    name, _, sizes = text.rpartition("=")
    return name.strip(), parse_shape(sizes)


def run(arguments: argparse.Namespace) -> None:
    from tflite_exporter.inference.benchmark import benchmark

    result = benchmark(
        *arguments.models,
        threads=arguments.threads,
        shapes=dict(arguments.shape),
        signature=arguments.signature,
        seconds=arguments.seconds,
    )
    show_warnings(result.warnings)
    if arguments.json:
        show_json(result.to_dict())
        return
    first = result.models[0]
    for timing in result.models:
        show(timing.model)
        show_rows(_rows(timing, result.threads, None if timing is first else first))


def _rows(timing: Timing, threads: int, first: Timing | None) -> list[tuple[str, str]]:
    from tflite_exporter.cli.summary import tensor_text

    latency = f"median {_time_text(timing.median_ms)}, 90th percentile {_time_text(timing.p90_ms)}"
    rows = [("inputs", tensor_text(info._replace(scale=None))) for info in timing.inputs]
    rows += [
        ("load", f"{_time_text(timing.load_ms)}, and {_time_text(timing.first_run_ms)} for the first run"),
        ("latency", f"{latency}, in {counted(timing.runs, 'run')} on {counted(threads, 'thread')}"),
        ("memory", f"{byte_text(timing.memory_bytes)}, for a file of {byte_text(timing.size)}"),
        *(("XNNPACK", text) for text in _delegation_texts(timing.delegation)),
    ]
    if first:
        ratios = [f"{timing.ratio:.2f}x the latency", f"{timing.size / first.size:.2f}x the size"]
        if first.memory_bytes:
            ratios.insert(1, f"{timing.memory_bytes / first.memory_bytes:.2f}x the memory")
        rows.append(("ratios", f"{', '.join(ratios)} of {first.model}"))
    return rows


def _delegation_texts(delegation: Delegation | None) -> list[str]:
    if delegation is None:
        return []
    total = delegation.delegated + sum(delegation.left_out.values())
    runs = f"runs {delegation.delegated} of {counted(total, 'operator')}"
    runs += f", in {counted(delegation.partitions, 'partition')}" if delegation.partitions else ""
    left_out = ", ".join(f"{count} {name}" for name, count in delegation.left_out.items())
    return [runs, f"leaves out {left_out}"] if left_out else [runs]


def _time_text(milliseconds: float) -> str:
    """With about three digits."""
    for unit, size in (("s", 1000.0), ("ms", 1.0)):
        if milliseconds >= 0.9995 * size:
            return f"{milliseconds / size:.3g} {unit}"
    return f"{milliseconds * 1000:.3g} us"
