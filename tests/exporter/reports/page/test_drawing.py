import itertools
import re

from hypothesis import given, settings
from hypothesis import strategies as st

from tflite_exporter.readers.tflite.description import TensorInfo
from tflite_exporter.readers.tflite.wiring import Operator, Subgraph, Tensor
from tflite_exporter.reports.page.charts import Point, bar_chart
from tflite_exporter.reports.page.drawing import draw
from tflite_exporter.reports.page.layers import find_layers


def drawing_of(distances):
    """Tensor 0 is the input, and layer n writes tensor n. It reads those that are so far back."""
    reads = [tuple(max(number - back, 0) for back in own) for number, own in enumerate(distances, 1)]
    tensors = [Tensor(TensorInfo(f"t{n}", "float32", (1,)), 0, 0, False, False) for n in range(len(reads) + 1)]
    operators = [Operator("ADD_N", inputs, (number,), {}) for number, inputs in enumerate(reads, 1)]
    subgraphs = [Subgraph("", tensors, (0,), (len(reads),), operators)]
    edges = {(source, number) for number, inputs in enumerate(reads, 1) for source in inputs}
    return draw(subgraphs, [], find_layers(subgraphs, [0], [[(1,)] * len(tensors)], {})), edges


def traced_edges(column):
    """The pairs of shapes that the paths join, found by their coordinates alone."""
    pieces = []
    for path, _ in column.edges:
        numbers = list(map(int, re.findall(r"-?\d+", path)))
        pieces.append((tuple(numbers[:2]), (numbers[-3] if "C" in path else numbers[0], numbers[-1])))

    def shape_at(x, y, at_bottom):
        return next((s for s in column.shapes if s.x <= x <= s.x + s.width and y == s.y + s.height * at_bottom), None)

    starts = {end: start for start, end in pieces}
    for start, end in pieces:
        if reader := shape_at(*end, at_bottom=False):
            while not (source := shape_at(*start, at_bottom=True)):
                start = starts[start]
            yield source, reader


def layer_numbers(shape):
    if shape.kind == "link":
        return list(map(int, re.findall(r"\d+", shape.tip)))
    return [shape.layer.number] if shape.layer else [0] * shape.lines[0].startswith("input")


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(st.lists(st.integers(1, 3) | st.integers(1, 40), max_size=5), min_size=25, max_size=60))
def test_the_drawing_has_the_graphs_edges_and_no_overlap(distances):
    columns, edges = drawing_of(distances)
    assert [s.layer.number for c in columns for s in c.shapes if s.layer] == list(range(1, len(distances) + 1))
    into, out_of = set(), set()
    for column in columns:
        for a, b in itertools.combinations(column.shapes, 2):
            assert a.x + a.width < b.x or b.x + b.width < a.x or a.y + a.height < b.y or b.y + b.height < a.y
        assert all(0 <= s.x <= column.width - s.width and 0 <= s.y <= column.height - s.height for s in column.shapes)
        for source, reader in traced_edges(column):
            pairs = set(itertools.product(layer_numbers(source), layer_numbers(reader)))
            into |= pairs if reader.layer else set()
            out_of |= pairs if source.layer else set()
    assert into == edges
    assert out_of == {edge for edge in edges if edge[0]}


def test_a_chart_of_many_layers_keeps_a_lone_peak():
    chart = bar_chart("", [Point(9000 if n == 777 else 10, "", "", n) for n in range(1, 1001)], "B")
    assert len(chart.bars) <= 130 and chart.ticks == ["10 kB", "5 kB", "0 B"]
    assert [(bar.point.layer, bar.height) for bar in chart.bars if bar.height > 1] == [(777, 90)]
