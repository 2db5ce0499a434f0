"""Bar charts with one bar for each layer."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

# With more, a bar would be less than two pixels wide on a phone.
_MAX_BARS = 130
# Labels of three or more digits need more room.
_MAX_LABELS, _MAX_LONG_LABELS = 12, 6


class Point(NamedTuple):
    amount: float
    # A class of the style sheet.
    style: str
    tip: str
    # The number of its layer in the drawing, if it has one.
    layer: int | None
    # The amount of a second, pale bar behind this one.
    behind: float = 0.0


class Bar(NamedTuple):
    """The figures are percentages of the chart's width and height."""

    point: Point
    left: float
    width: float
    height: float
    height_behind: float
    label: str


class Chart(NamedTuple):
    title: str
    bars: list[Bar]
    # The labels of the top, the middle and the base.
    ticks: list[str]
    # How many neighbouring layers share a bar.
    group: int


def bar_chart(
    title: str,
    points: Sequence[Point],
    unit: str,
    priority: Callable[[Point], float] = lambda x: max(x.amount, x.behind),
) -> Chart:
    """Where several points share a bar, it shows the point for which `priority` is largest."""
    group = math.ceil(len(points) / _MAX_BARS)
    shown = [max(points[start : start + group], key=priority) for start in range(0, len(points), group)]
    top = _round_up(max(max(point.amount, point.behind) for point in shown))
    step = 100 / len(shown)
    width = min(0.8 * step, 8.0)
    label_every = math.ceil(len(shown) / (_MAX_LABELS if len(points) < 100 else _MAX_LONG_LABELS))

    def height(amount: float) -> float:
        return round(max(100 * amount / top, 1.0), 1) if amount > 0 else 0.0

    bars = [
        Bar(
            point,
            round((place + 0.5) * step - width / 2, 2),
            round(width, 2),
            height(point.amount),
            height(point.behind),
            str(point.layer or "") if place % label_every == 0 else "",
        )
        for place, point in enumerate(shown)
    ]
    return Chart(title, bars, [short_number(amount, unit) for amount in (top, top / 2, 0)], group)


def short_number(amount: float, unit: str = "") -> str:
    """With three digits, such as `12.3 M` or `400 kB`."""
    rounded = float(f"{amount:.3g}")
    prefixes = (("T", 1e12), ("G", 1e9), ("M", 1e6), ("k", 1e3))
    prefix, size = next((pair for pair in prefixes if rounded >= pair[1]), ("", 1.0))
    return f"{rounded / size:g} {prefix}{unit}".strip()


def _round_up(amount: float) -> float:
    """The top of the axis: the next round number whose half is round too."""
    power = 10.0 ** math.floor(math.log10(max(amount, 2.0)))
    return next(step * power for step in (1, 1.2, 1.6, 2, 3, 4, 5, 6, 8, 10) if step * power >= max(amount, 2.0))
