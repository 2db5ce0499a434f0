"""The report as one HTML page that loads nothing else and runs no script."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from html import escape

from tflite_exporter.quantize.report import MAX_SNR, POOR_SNR, LayerError, QuantizationReport

_STYLE = """
:root { color-scheme: light dark; --ink: #1c2330; --soft: #5b6575; --line: #dde1e8; --paper: #fff; --main: #2563c9;
  --pale: #b9c6dc; --bad: #c2410c }
@media (prefers-color-scheme: dark) { :root { --ink: #e6e9ef; --soft: #9aa4b5; --line: #333b49; --paper: #14181f;
  --main: #6ea3f7; --pale: #46536b; --bad: #fb923c } }
body { font: 15px/1.5 system-ui, sans-serif; color: var(--ink); background: var(--paper); max-width: 62rem;
  margin: 2rem auto; padding: 0 1rem }
h1 { font-size: 1.6rem; margin-bottom: 0 } h2 { font-size: 1.15rem; margin: 2rem 0 .2rem }
p { color: var(--soft); margin: .2rem 0 .8rem }
.warning { color: var(--ink); border-left: 4px solid var(--bad); padding: .3rem .8rem; overflow-wrap: anywhere }
.wide { overflow-x: auto } svg { width: 100%; min-width: 36rem } svg text { fill: var(--soft); font-size: 13px }
svg line { stroke: var(--line) } .main { fill: var(--main) } .pale { fill: var(--pale) } .bad { fill: var(--bad) }
table { border-collapse: collapse; width: 100%; font-variant-numeric: tabular-nums }
th, td { text-align: left; padding: .25rem .8rem .25rem 0; border-bottom: 1px solid var(--line) }
td:first-child { overflow-wrap: anywhere; min-width: 10rem } .number { text-align: right; white-space: nowrap }
"""
_WIDTH, _HEIGHT, _LEFT, _TOP = 960, 180, 70, 10


def render_page(report: QuantizationReport, size: int, warnings: Sequence[str]) -> str:
    methods = f" Made with {', '.join(report.methods)}." if report.methods else ""
    outputs = [
        (x.name, _decibels(x.snr), "" if x.top1_agreement is None else f"{x.top1_agreement:.1%}")
        for x in report.outputs
    ]
    parts = [
        '<!DOCTYPE html><html lang="en"><meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<title>Quantization report</title><style>{_STYLE}</style><h1>Quantization to {report.mode}</h1>",
        f"<p>{size:,} bytes, which is {size / report.float_size:.0%} of the float model.{methods}</p>",
        *(f'<p class="warning">{escape(warning[0].upper() + warning[1:])}</p>' for warning in warnings),
        f"<h2>Outputs</h2><p>Against the float model, on {escape(report.measured_on)}. Higher is better: "
        f"6 dB more is half the error, and below {POOR_SNR:g} dB is poor.</p>",
        _table(("Output", "Signal to noise", "Top-1 agreement"), outputs, numbers=2),
        *(_layer_sections(report) if report.layers else ()),
    ]
    if report.float_operators:
        parts += ["<h2>Left in float</h2>", _table(("Layer", "Operator", "Reason"), report.float_operators, numbers=0)]
    return "\n".join([*parts, "</html>\n"])


def _layer_sections(report: QuantizationReport) -> list[str]:
    layers, worst = report.layers, report.worst_layers()
    noisy = [layer.snr for layer in layers if layer.snr < MAX_SNR]
    top_snr = 20 * (max([0.0, *noisy]) // 20 + 1)
    errors = [[(x.snr, "bad" if x in worst else "main", _decibels(x.snr))] for x in layers]
    sizes = [
        [(n / 1000, style, f"{n:,} bytes") for n, style in ((x.float_bytes, "pale"), (x.bytes, "main"))] for x in layers
    ]
    rows = [
        (
            f"{number}. {x.name}",
            x.operator,
            _decibels(x.snr),
            _decibels(x.own_snr),
            f"{x.float_bytes:,}",
            f"{x.bytes:,}",
        )
        for number, x in enumerate(layers, 1)
    ]
    headings = ("Layer", "Operator", "Signal to noise", "Own noise only", "Float bytes", "Bytes")
    return [
        "<h2>Error by layer</h2><p>The signal-to-noise ratio after each layer. The layers that add the most noise are "
        "orange.</p>",
        _chart("Signal-to-noise ratio by layer", layers, errors, top_snr, "dB"),
        _table(headings, [rows[layers.index(layer)] for layer in worst], numbers=4) if worst else "",
        "<h2>Size by layer</h2><p>The weights of each layer: pale in float, and blue after quantization.</p>",
        _chart("Size by layer", layers, sizes, _round_up(max(layer.float_bytes for layer in layers)) / 1000, "kB"),
        "<h2>All layers</h2>",
        _table(headings, rows, numbers=4),
    ]


def _round_up(number: int) -> int:
    """The next number whose quarters are round."""
    power: int = 10 ** (len(str(number)) - 1)
    return next(step * power for step in (2, 4, 6, 8, 10) if step * power >= number)


def _decibels(snr: float | None) -> str:
    return "" if snr is None else "none" if snr >= MAX_SNR else f"{snr:.1f} dB"


def _chart(
    title: str, layers: Sequence[LayerError], bars: Sequence[Sequence[tuple[float, str, str]]], top: float, unit: str
) -> str:
    """For each layer, bars of (height, style, label) that are drawn over each other."""
    step, base = (_WIDTH - _LEFT) / len(layers), _TOP + _HEIGHT
    parts = [f'<div class="wide"><svg viewBox="0 0 {_WIDTH} {base + 24}" role="img" aria-label="{title}">']
    for quarter in range(5):
        y = base - _HEIGHT * quarter / 4
        parts.append(f'<line x1="{_LEFT}" x2="{_WIDTH}" y1="{y}" y2="{y}"/>')
        parts.append(f'<text x="{_LEFT - 6}" y="{y + 4}" text-anchor="end">{top * quarter / 4:g} {unit}</text>')
    for index, (layer, stack) in enumerate(zip(layers, bars, strict=True)):
        middle, width = _LEFT + (index + 0.5) * step, min(0.8 * step, 60)
        for amount, style, label in stack:
            height = max(_HEIGHT * min(amount / top, 1), 1 if amount else 0)
            parts.append(
                f'<rect class="{style}" x="{middle - width / 2:.2f}" y="{base - height:.1f}" width="{width:.2f}" '
                f'height="{height:.1f}"><title>{escape(layer.name)}: {label}</title></rect>'
            )
        if index % (len(layers) // 25 + 1) == 0:
            parts.append(f'<text x="{middle:.1f}" y="{base + 18}" text-anchor="middle">{index + 1}</text>')
    return "".join([*parts, "</svg></div>"])


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]], numbers: int) -> str:
    """The last `numbers` columns are aligned on the right."""
    styles = [""] * (len(headings) - numbers) + [' class="number"'] * numbers

    def line(tag: str, cells: Sequence[str]) -> str:
        return (
            "<tr>" + "".join(f"<{tag}{s}>{escape(c)}</{tag}>" for s, c in zip(styles, cells, strict=True)) + "</tr>\n"
        )

    return f'<div class="wide"><table>{line("th", headings)}{"".join(line("td", row) for row in rows)}</table></div>'
