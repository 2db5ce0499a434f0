"""Draws the graph in columns of a few rows each, like a newspaper, so that a large one is as legible as a small one.

An edge between two columns is cut, and each of its ends links to the other.
"""

from __future__ import annotations

import itertools
import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from tflite_exporter.base.text import byte_text, counted, printable
from tflite_exporter.readers.tflite.description import SignatureInfo
from tflite_exporter.readers.tflite.wiring import Subgraph, Tensor
from tflite_exporter.reports.page.layers import Layer, scale_text, type_text
from tflite_exporter.reports.page.layout import Box, lay_out

_MAX_ROWS, _MAX_LAYERS_IN_ROW = 9, 3
# A layer with more inputs from elsewhere, or more outputs of the graph, gets one shape for them all.
_MAX_TAGS = 3
# In pixels. The fonts are monospaced, and their sizes are in the style sheet.
_LETTER, _SMALL_LETTER, _PADDING = 7.3, 6.7, 10
_LAYER_HEIGHT, _END_HEIGHT, _LINK_HEIGHT = 52, 36, 18
_MIN_LETTERS, _MAX_LETTERS = 22, 34


class Shape(NamedTuple):
    """`kind` is `layer`, `end` for an input or output of the subgraph, or `link` for the end of a cut edge."""

    kind: str
    lines: tuple[str, ...]
    tip: str
    width: int
    height: int
    layer: Layer | None = None
    # The number of the layer that it leads to.
    target: int | None = None
    x: int = 0
    y: int = 0


class Column(NamedTuple):
    caption: str
    layers: list[Layer]
    width: int
    height: int
    shapes: list[Shape]
    edges: list[tuple[str, bool]]


def draw(subgraphs: Sequence[Subgraph], signatures: Sequence[SignatureInfo], layers: Sequence[Layer]) -> list[Column]:
    entries = {signature.subgraph: signature for signature in reversed(signatures)}
    captions = {number: f"Subgraph {number}" for number in range(len(subgraphs))}
    for layer in reversed(layers):
        for role, called in layer.operator.calls.items():
            captions[called] = f"{role} of {layer.operator.name} {layer.number}"
    captions |= {number: entry.key if len(entries) > 1 else "" for number, entry in entries.items()}
    starts = {layer.subgraph: layer.number for layer in reversed(layers)}
    return [
        column
        for number, own in itertools.groupby(layers, lambda layer: layer.subgraph)
        for column in _Drawing(subgraphs[number], entries.get(number), list(own), starts).columns(captions[number])
    ]


class _Drawing:
    """The drawing of one subgraph. A layer's step is its index in `layers`."""

    def __init__(
        self, subgraph: Subgraph, signature: SignatureInfo | None, layers: list[Layer], starts: Mapping[int, int]
    ) -> None:
        """`starts` has the number of each subgraph's first layer."""
        self._subgraph, self._layers, self._starts = subgraph, layers, starts
        self._inputs = {tensor: f"input {place}" for place, tensor in enumerate(subgraph.inputs)}
        self._outputs = {tensor: f"output {place}" for place, tensor in enumerate(subgraph.outputs)}
        if signature:
            self._inputs |= {info.tensor or 0: info.name for info in signature.inputs}
            self._outputs |= {info.tensor or 0: info.name for info in signature.outputs}
        producers: dict[int, int] = {}
        self._sources: list[list[int]] = []
        self._readers: list[list[int]] = [[] for _ in layers]
        for step, layer in enumerate(layers):
            self._sources.append(list(dict.fromkeys(producers[x] for x in layer.operator.inputs if x in producers)))
            for source in self._sources[step]:
                self._readers[source].append(step)
            producers |= dict.fromkeys(layer.operator.outputs, step)

    def columns(self, caption: str) -> Iterator[Column]:
        # How many layers' results a cut after each step would sever.
        last_reads = Counter(readers[-1] for readers in self._readers if readers)
        severed = list(itertools.accumulate(bool(x) - last_reads[step] for step, x in enumerate(self._readers)))
        start = 0
        while start < len(self._layers):
            steps = range(start, min(start + _MAX_ROWS * _MAX_LAYERS_IN_ROW, len(self._layers)))
            depths = itertools.accumulate(self._earliest_rows(steps).values(), max)
            fitting = [step for step, depth in zip(steps, depths, strict=True) if depth <= _MAX_ROWS]
            late = fitting[-1:] if fitting[-1] == len(self._layers) - 1 else fitting[len(fitting) * 2 // 3 :]
            stop = min(reversed(late), key=severed.__getitem__) + 1
            yield self._column(caption, range(start, stop))
            start = stop

    def _earliest_rows(self, steps: range) -> dict[int, int]:
        """The highest row that each layer can take. Rows start at 1, which leaves row 0 for the inputs."""
        rows: dict[int, int] = {}
        filled: Counter[int] = Counter()
        for step in steps:
            row = 1 + max((rows.get(source, 0) for source in self._sources[step]), default=0)
            rows[step] = next(free for free in itertools.count(row) if filled[free] < _MAX_LAYERS_IN_ROW)
            filled[rows[step]] += 1
        return rows

    def _rows(self, steps: range) -> dict[int, int]:
        """A layer sinks towards its readers where that shortens more edges than it lengthens."""
        rows = self._earliest_rows(steps)
        filled = Counter(rows.values())
        for step in reversed(steps):
            below = [rows[reader] for reader in self._readers[step] if reader in rows]
            if len(below) > sum(source in rows for source in self._sources[step]):
                filled[rows[step]] -= 1
                rows[step] = next(row for row in range(min(below) - 1, 0, -1) if filled[row] < _MAX_LAYERS_IN_ROW)
                filled[rows[step]] += 1
        return rows

    def _column(self, caption: str, steps: range) -> Column:
        rows = self._rows(steps)
        layers = self._layers[steps.start : steps.stop]
        # The layers come first, and then the shapes before and after them.
        shapes = [self._layer_shape(layer) for layer in layers]
        shape_rows = list(rows.values())
        sources = [[source - steps.start for source in self._sources[step] if source in rows] for step in steps]
        tag_places: dict[object, int] = {}
        for place, step in enumerate(steps):
            for key, shape in self._before(step, steps):
                if key not in tag_places:
                    tag_places[key] = len(shapes)
                    shapes.append(shape)
                    shape_rows.append(rows[step] - 1)
                    sources.append([])
                shape_rows[tag_places[key]] = min(shape_rows[tag_places[key]], rows[step] - 1)
                sources[place].append(tag_places[key])
            for shape in self._after(step, steps):
                shapes.append(shape)
                shape_rows.append(rows[step] + 1)
                sources.append([place])
        wired = zip(shapes, shape_rows, sources, strict=True)
        layout = lay_out([Box(shape.width, shape.height, row, above) for shape, row, above in wired])
        placed = [shape._replace(x=x, y=y) for shape, (x, y) in zip(shapes, layout.corners, strict=True)]
        return Column(caption, layers, layout.width, layout.height, placed, layout.edges)

    def _before(self, step: int, steps: range) -> list[tuple[object, Shape]]:
        """The inputs and links above a layer. Layers share those with the same key."""
        tensors = [x for x in dict.fromkeys(self._layers[step].operator.inputs) if x in self._inputs]
        earlier = [self._layers[source].number for source in self._sources[step] if source not in steps]
        return [
            *((("input", *group), self._end_shape(group, self._inputs, "input")) for group in _grouped(tensors)),
            *((("link", *group), _link_shape("from", group)) for group in _grouped(earlier)),
        ]

    def _after(self, step: int, steps: range) -> list[Shape]:
        tensors = [x for x in self._layers[step].operator.outputs if x in self._outputs]
        later = [self._layers[reader].number for reader in self._readers[step] if reader not in steps]
        ends = [self._end_shape(group, self._outputs, "output") for group in _grouped(tensors)]
        return [*ends, _link_shape("to", later)] if later else ends

    def _end_shape(self, tensors: Sequence[int], names: Mapping[int, str], role: str) -> Shape:
        described = [(names[tensor], type_text(self._subgraph.tensors[tensor])) for tensor in tensors]
        texts = described[0] if len(tensors) == 1 else (counted(len(tensors), role), f"{described[0][0]}, ...")
        lines = tuple(_shortened(text, _MIN_LETTERS + 4) for text in texts)
        width = max(_letters(lines[0]) * _LETTER, _letters(lines[1]) * _SMALL_LETTER) + 3 * _PADDING
        return Shape("end", lines, "\n".join(map(": ".join, described)), round(width), _END_HEIGHT)

    def _layer_shape(self, layer: Layer) -> Shape:
        outputs = [self._subgraph.tensors[tensor] for tensor in layer.operator.outputs]
        calls = {role: self._starts[called] for role, called in layer.operator.calls.items() if called in self._starts}
        title = _shortened(layer.title, _MAX_LETTERS)
        detail = ", ".join(f"{role} at {start}" for role, start in calls.items())
        detail = detail or layer.output_type + (f" +{len(outputs) - 1}" if len(outputs) > 1 else "")
        detail = _shortened(detail, _MAX_LETTERS)
        width = max(_letters(f"{title} {layer.number}") * _LETTER, max(_letters(detail), _MIN_LETTERS) * _SMALL_LETTER)
        flag = layer.remark.flag or (f"{layer.weight_type} weights" if layer.precision == "hybrid" else "")
        name = _shortened(layer.remark.name, int(width / _SMALL_LETTER))
        lines, size = (title, detail, name, flag), (round(width) + 2 * _PADDING, _LAYER_HEIGHT)
        return Shape("layer", lines, _tip(layer, outputs), *size, layer, max(calls.values(), default=None))


def _tip(layer: Layer, outputs: Sequence[Tensor]) -> str:
    """What a browser shows under the pointer."""
    lines = [f"{layer.number}. {layer.title}", layer.remark.name]
    for tensor in outputs[:_MAX_TAGS]:
        lines.append(", ".join(filter(None, [type_text(tensor), scale_text(tensor.info)])))
    if layer.macs:
        lines.append(counted(layer.macs, "multiply-accumulate"))
    if layer.weight_bytes:
        lines.append(f"{byte_text(layer.weight_bytes)} of {layer.weight_type or 'constant'} weights")
    return "\n".join(filter(None, [*lines, layer.remark.reason]))


def _grouped(items: list[int]) -> list[list[int]]:
    return [items] if len(items) > _MAX_TAGS else [[item] for item in items]


def _link_shape(direction: str, numbers: Sequence[int]) -> Shape:
    text = f"{direction} {numbers[0]}" + (f" +{len(numbers) - 1}" if len(numbers) > 1 else "")
    tip = f"{direction} {', '.join(map(str, numbers))}"
    return Shape("link", (text,), tip, round(len(text) * _SMALL_LETTER) + _PADDING + 4, _LINK_HEIGHT, target=numbers[0])


def _letters(text: str) -> int:
    """The width of `text` in monospaced letters. Characters outside ASCII may come from a wider font."""
    return sum(1 if char.isascii() or char == "…" else 2 + (unicodedata.category(char) == "So") for char in text)


def _shortened(name: str, letters: int) -> str:
    """Shorten from the left, because the end of a layer's name says more than its start."""
    text = printable(name).replace("\n", "\\n")
    if _letters(text) <= letters:
        return text
    text = text[-letters:]
    while _letters(text) >= letters:
        text = text[1:]
    return "…" + text
