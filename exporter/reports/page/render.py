"""Gathers what the page shows, and fills in its template."""

from __future__ import annotations

import functools
import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import jinja2
import markupsafe

from tflite_exporter.base.text import byte_text, counted, printable
from tflite_exporter.operators.core.key import key_of
from tflite_exporter.passes.foreign import Obstacle, describe_obstacle
from tflite_exporter.quantize.report import MAX_SNR, POOR_SNR, QuantizationReport
from tflite_exporter.readers.source import Source, model_name
from tflite_exporter.readers.tflite.description import SignatureInfo, describe_file, parse_file
from tflite_exporter.readers.tflite.end_metadata import Metadata, read_metadata
from tflite_exporter.readers.tflite.wiring import read_wiring
from tflite_exporter.reports.page.charts import Chart, Point, bar_chart, short_number
from tflite_exporter.reports.page.drawing import draw
from tflite_exporter.reports.page.layers import PRECISIONS, Layer, Remark, find_layers, scale_text
from tflite_exporter.reports.page.sizes import concrete_sizes
from tflite_exporter.reports.result import Report
from tflite_exporter.schema.errors import ConverterError
from tflite_exporter.schema.ir.dims import shape_text
from tflite_exporter.schema.ir.model import Model
from tflite_exporter.targets import gpu
from tflite_exporter.targets.report import TargetReport
from tflite_exporter.verifier.verdict import Verification
from tflite_exporter.version import VERSION
from tflite_exporter.writer.flatbuffer import as_written

# The charts and the totals cover all layers. A browser grows slow if it has to draw and list more than these.
_MAX_DRAWN_LAYERS = 5000
_HEAVIEST_LAYERS = 8


class Findings(NamedTuple):
    """What is known of a model, beyond what its .tflite file says."""

    source: Source
    signatures: Sequence[SignatureInfo]
    warnings: Sequence[str] = ()
    # What the file was written from, if it was written just now.
    model: Model | None = None
    # Only a conversion has these. `failure` says why it stopped.
    verification: Verification | None = None
    quantization: QuantizationReport | None = None
    target: TargetReport | None = None
    failure: str = ""
    # Only the inspection of a source has these.
    obstacles: Sequence[Obstacle] = ()
    advice: Sequence[str] = ()

    @staticmethod
    def of_conversion(source: Source, model: Model, report: Report) -> Findings:
        return Findings(
            source, report.signatures, report.warnings, model, report.verification, report.quantization, report.target
        )


class _Total(NamedTuple):
    """The totals over all layers of one operator."""

    operator: str
    layers: int
    macs: int
    weight_bytes: int


def render_page(path: str | None, findings: Findings) -> bytes:
    """`path` is the .tflite file. A source has none if it would not convert with any flags."""
    source = findings.source
    page = _template().render(
        findings._asdict(),
        name=model_name(source.label),
        source_name=os.path.basename(os.path.abspath(source.label)),
        version=VERSION,
        poor_snr=POOR_SNR,
        file=path and _file_facts(path, findings),
    )
    return page.encode()


@functools.cache
def _template() -> jinja2.Template:
    """The page's template. It escapes all text, and spells out control characters."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, ""),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda x: printable(x) if isinstance(x, str) and not isinstance(x, markupsafe.Markup) else x,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        bytes=byte_text,
        counted=counted,
        decibels=_decibels,
        obstacle=describe_obstacle,
        sentence=lambda text: text[:1].upper() + text[1:] + "." * (not text.endswith((".", "?"))),
        scale=scale_text,
        shape=shape_text,
        short=short_number,
    )
    return environment.get_template("page.html")


def _file_facts(path: str, findings: Findings) -> dict[str, Any]:
    description, subgraphs = describe_file(path), parse_file(path, read_wiring)
    sizes = concrete_sizes(path, subgraphs, description.signatures)
    roots = [signature.subgraph for signature in description.signatures]
    layers = find_layers(subgraphs, roots, sizes.shapes, _remarks(findings))
    drawn = layers[:_MAX_DRAWN_LAYERS]
    operator_count = sum(description.operators.values())
    notes = list(sizes.notes)
    if any(layer.operator.calls.keys() - {"init"} for layer in layers):
        notes.append("A loop's body counts once, and so does each branch.")
    if len(set(roots)) > 1:
        notes.append("The totals cover all signatures.")
    if operator_count > len(layers):
        notes.append("Operators that only unpack weights count as part of the layer that reads them.")
    try:
        metadata = read_metadata(description.metadata)
    except ConverterError as error:
        metadata = Metadata(description=f"The description is not shown, because {error}.")
    used = Counter(layer.precision for layer in layers)
    heaviest = sorted(layers, key=lambda layer: (-layer.macs, -layer.weight_bytes))[:_HEAVIEST_LAYERS]
    return {
        "description": description,
        "metadata": metadata,
        "operator_count": operator_count,
        "layers": layers,
        "drawn": drawn,
        "columns": draw(subgraphs, description.signatures, drawn),
        "legend": [(style, words, used[style]) for style, words in PRECISIONS.items() if used[style]],
        "flags": Counter(layer.remark.flag for layer in layers if layer.remark.flag),
        "notes": notes,
        "caveats": list(_caveats(description.signatures, layers)),
        "macs": sum(layer.macs for layer in layers),
        "peak": max(layers, key=lambda layer: layer.live_bytes, default=None),
        "charts": _cost_charts(layers),
        "totals": _totals(layers),
        "heaviest": [layer for layer in heaviest if layer.macs or layer.weight_bytes],
        **_quantization_facts(findings.quantization, layers),
    }


def _caveats(signatures: Sequence[SignatureInfo], layers: Sequence[Layer]) -> Iterator[str]:
    """Why the total of multiply-accumulates is not that of one real example, in a few words."""
    if any(info.shape is None or None in info.shape[1:] for signature in signatures for info in signature.inputs):
        yield "for assumed sizes"
    if any(layer.operator.name == "WHILE" for layer in layers):
        yield "each loop once"


def _remarks(findings: Findings) -> dict[tuple[int, int], Remark]:
    for_gpu = findings.target is not None and findings.target.cpu_fallbacks is not None
    in_float = findings.quantization.float_operators if findings.quantization else ()
    float_reasons = {(entry.name, entry.operator): entry.reason for entry in in_float}
    refusals = {name: obstacle.reason for obstacle in findings.obstacles for name in obstacle.nodes}
    remarks = {}
    for number, graph in enumerate(as_written(findings.model).graphs() if findings.model else ()):
        for step, node in enumerate(graph):
            is_float = not any(value.quantization for value in node.outputs)
            reasons = {
                "CPU": for_gpu and gpu.fallback_reason(node),
                "left in float": is_float and float_reasons.get((node.name, node.kind)),
                "no builtin": key_of(node).custom_code and refusals.get(node.name),
            }
            flag, reason = next(((flag, reason) for flag, reason in reasons.items() if reason), ("", ""))
            remarks[number, step] = Remark(node.name, flag, reason)
    return remarks


def _cost_charts(layers: Sequence[Layer]) -> list[Chart]:
    measures = [
        ("Multiply-accumulates by layer", "", [layer.macs for layer in layers]),
        ("Weights by layer", "B", [layer.weight_bytes for layer in layers]),
        ("Live memory by step", "B", [layer.live_bytes for layer in layers]),
    ]
    return [
        bar_chart(
            title,
            [
                Point(
                    amount,
                    x.precision,
                    f"{x.number}. {x.title} {x.remark.name}: {short_number(amount, unit)}",
                    x.number,
                )
                for x, amount in zip(layers, amounts, strict=True)
            ],
            unit,
        )
        for title, unit, amounts in measures
        if any(amounts)
    ]


def _totals(layers: Sequence[Layer]) -> list[_Total]:
    groups: dict[str, list[Layer]] = {}
    for layer in layers:
        groups.setdefault(layer.operator.name, []).append(layer)
    totals = [
        _Total(name, len(group), sum(x.macs for x in group), sum(x.weight_bytes for x in group))
        for name, group in groups.items()
    ]
    return sorted(totals, key=lambda total: (-total.macs, -total.layers, total.operator))


def _quantization_facts(report: QuantizationReport | None, layers: Sequence[Layer]) -> Mapping[str, Any]:
    """The report's layers are those that were measured. They take the numbers that they have in the drawing."""
    if report is None or not report.layers:
        return {"measured": []}
    namesakes: dict[tuple[str, str], list[int]] = {}
    for layer in reversed(layers):
        namesakes.setdefault((layer.remark.name, layer.operator.name), []).append(layer.number)
    measured = [(numbers.pop() if (numbers := namesakes.get((x.name, x.operator))) else None, x) for x in report.layers]
    worst = report.worst_layers()
    # A layer without noise fills the chart.
    ceiling = max((x.snr for x in report.layers if x.snr < MAX_SNR), default=MAX_SNR)
    errors = [
        Point(min(x.snr, ceiling), "worst" if x in worst else "integer", f"{x.name}: {_decibels(x.snr)}", number)
        for number, x in measured
    ]
    sizes = [
        Point(x.bytes, "integer", f"{x.name}: {x.bytes:,} bytes, from {x.float_bytes:,}", number, x.float_bytes)
        for number, x in measured
    ]
    return {
        "measured": measured,
        "worst": [measured[report.layers.index(layer)] for layer in worst],
        "error_chart": bar_chart(
            "Signal to noise by layer", errors, "dB", lambda x: MAX_SNR if x.style == "worst" else -x.amount
        ),
        "size_chart": bar_chart("Size by layer", sizes, "B"),
    }


def _decibels(snr: float | None) -> str:
    return "" if snr is None else "no noise" if snr >= MAX_SNR else f"{snr:.1f} dB"
