"""Lays out a small graph in rows from top to bottom, by Sugiyama's method."""

from __future__ import annotations

import itertools
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

_ROW_GAP, _BOX_GAP, _LINE_GAP, _MARGIN = 22, 12, 9, 4
_PORT_GAP = 18
_ORDERING_SWEEPS, _PLACING_SWEEPS = 4, 8


class Box(NamedTuple):
    width: int
    height: int
    row: int
    # The places of the boxes that it has an edge from. They are in earlier rows.
    sources: Sequence[int]


class Layout(NamedTuple):
    width: int
    height: int
    # The upper left corner of each box.
    corners: list[tuple[int, int]]
    # The data of an SVG path for each piece of an edge, and whether it ends at a box.
    edges: list[tuple[str, bool]]


@dataclass(eq=False)
class _Cell:
    """A box, or the place where an edge passes through a row, which has no size."""

    width: int = 0
    height: int = 0
    above: list[_Cell] = field(default_factory=list)
    below: list[_Cell] = field(default_factory=list)
    # The horizontal centre and the top edge.
    x: float = 0.0
    y: int = 0


def lay_out(boxes: Sequence[Box]) -> Layout:
    cells = [_Cell(box.width, box.height) for box in boxes]
    rows = _rows(boxes, cells)
    _order(rows)
    _place(rows)
    left = min(cell.x - cell.width / 2 for row in rows for cell in row) - _MARGIN
    top = _MARGIN
    bands = []
    for row in rows:
        height = max(cell.height for cell in row)
        for cell in row:
            # A short box sits at the top of its row if an edge enters it, and otherwise at the bottom.
            cell.x, cell.y = round(cell.x - left), top + (0 if cell.above else height - cell.height)
        bands.append((top, top + height))
        top += height + _ROW_GAP
    return Layout(
        round(max(cell.x + cell.width / 2 for row in rows for cell in row)) + _MARGIN,
        top - _ROW_GAP + _MARGIN,
        [(round(cell.x - cell.width / 2), cell.y) for cell in cells],
        [
            (_path(source, cell, band), bool(cell.width))
            for row, band in zip(rows, bands, strict=True)
            for cell in row
            for source in cell.above
        ],
    )


def _rows(boxes: Sequence[Box], cells: Sequence[_Cell]) -> list[list[_Cell]]:
    """Each edge joins two neighbouring rows. The long edges from one box share their way as far as they can."""
    rows: dict[int, list[_Cell]] = {row: [] for row in sorted({box.row for box in boxes})}
    passes: dict[tuple[int, int], _Cell] = {}
    for box, cell in zip(boxes, cells, strict=True):
        rows[box.row].append(cell)
        for source in box.sources:
            upper = cells[source]
            for row in (row for row in rows if boxes[source].row < row < box.row):
                if (source, row) not in passes:
                    passes[source, row] = _Cell()
                    rows[row].append(passes[source, row])
                    _join(upper, passes[source, row])
                upper = passes[source, row]
            _join(upper, cell)
    return list(rows.values())


def _join(upper: _Cell, lower: _Cell) -> None:
    upper.below.append(lower)
    lower.above.append(upper)


def _order(rows: list[list[_Cell]]) -> None:
    """Sort each row by the mean place of its cells' neighbours, down and up in turn, and keep the fewest crossings."""
    best = _crossings(rows), [list(row) for row in rows]
    for sweep in range(_ORDERING_SWEEPS if best[0] else 0):
        downward = sweep % 2 == 0
        for fixed, row in itertools.pairwise(rows if downward else rows[::-1]):
            places = {cell: place for place, cell in enumerate(fixed)}
            means, previous = {}, -1.0
            for cell in row:
                neighbours = cell.above if downward else cell.below
                means[cell] = previous = statistics.fmean(places[x] for x in neighbours) if neighbours else previous
            row.sort(key=means.__getitem__)
        if (count := _crossings(rows)) < best[0]:
            best = count, [list(row) for row in rows]
    rows[:] = best[1]


def _crossings(rows: Sequence[Sequence[_Cell]]) -> int:
    count = 0
    for upper, lower in itertools.pairwise(rows):
        places = {cell: place for place, cell in enumerate(lower)}
        ends = [end for cell in upper for end in sorted(places[other] for other in cell.below)]
        count += sum(first > second for first, second in itertools.combinations(ends, 2))
    return count


def _place(rows: Sequence[Sequence[_Cell]]) -> None:
    """Move each cell towards its neighbours, up and down in turn. The last sweep straightens the edges from above."""
    for row in rows:
        _spread(row, [0.0] * len(row))
    for sweep in range(_PLACING_SWEEPS):
        downward = sweep % 2 == 1
        for row in rows if downward else rows[::-1]:
            _spread(row, [_wanted_x(cell, downward) for cell in row])
    for row in rows[::-1]:
        _spread(row, [cell.x if cell.above else _wanted_x(cell, downward=False) for cell in row])


def _wanted_x(cell: _Cell, downward: bool) -> float:
    """A box lines up with the tallest of its neighbours, so that the main path is straight and the others bend."""
    neighbours = (cell.above or cell.below) if downward else (cell.below or cell.above)
    if not neighbours:
        return cell.x
    tallest = max(other.height for other in neighbours)
    return statistics.fmean(other.x for other in neighbours if other.height == tallest)


def _spread(row: Sequence[_Cell], wanted: Sequence[float]) -> None:
    """Put the cells as near to these places as their order and widths allow. Tall boxes give way least."""
    gaps = [
        (a.width + b.width) / 2 + (_BOX_GAP if a.width and b.width else _LINE_GAP) for a, b in itertools.pairwise(row)
    ]
    offsets = list(itertools.accumulate(gaps, initial=0.0))
    # Cells that would overlap move as one group, which has a place, a weight and a number of cells.
    groups: list[tuple[float, float, int]] = []
    for cell, x, offset in zip(row, wanted, offsets, strict=True):
        place, weight, count = x - offset, float(1 + cell.height) ** 4, 1
        while groups and groups[-1][0] > place:
            other_place, other_weight, other_count = groups.pop()
            place = (place * weight + other_place * other_weight) / (weight + other_weight)
            weight, count = weight + other_weight, count + other_count
        groups.append((place, weight, count))
    places = [place for place, _, count in groups for _ in range(count)]
    for cell, place, offset in zip(row, places, offsets, strict=True):
        cell.x = place + offset


def _path(source: _Cell, cell: _Cell, band: tuple[int, int]) -> str:
    """From `source` to `cell`, whose row spans `band`. It bends only between the rows, where there are no boxes."""
    top, bottom = band
    start, end = _port(source, cell, source.below), _port(cell, source, cell.above)
    start_y, middle = source.y + source.height if source.width else top - _ROW_GAP, top - _ROW_GAP // 2
    bend = f"V{top - _ROW_GAP}C{start} {middle} {end} {middle - 4} {end} {top - 4}" if start != end else ""
    return f"M{start} {start_y}{bend}V{top if cell.width else bottom}"


def _port(cell: _Cell, other: _Cell, neighbours: Sequence[_Cell]) -> int:
    """Where the edge to `other` meets the cell: as near to it as the edges beside it allow."""
    ordered = sorted(neighbours, key=lambda neighbour: neighbour.x)
    before, after = ordered.index(other), len(ordered) - 1 - ordered.index(other)
    reach = max(cell.width / 2 - _PORT_GAP, 0)
    if len(ordered) == 1 and cell.height <= other.height:
        return round(cell.x)
    step = min(_PORT_GAP, 2 * reach / len(ordered))
    return round(min(max(other.x, cell.x - reach + before * step), cell.x + reach - after * step))
