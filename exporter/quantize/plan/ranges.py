"""Chooses the scale and zero point of each activation."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

import numpy as np

from tflite_exporter.base.quantization import Range
from tflite_exporter.operators.core.builtin import traits
from tflite_exporter.quantize import kernels
from tflite_exporter.quantize.affine import covering
from tflite_exporter.quantize.calibration.statistics import Spread
from tflite_exporter.quantize.plan.plan import Group, Plan
from tflite_exporter.schema.ir.dtypes import INT8, INT16, Array, DType
from tflite_exporter.schema.ir.graph import Node, Quantization, Value

_SHARES = np.linspace(1, 0.2, 33)
# With 16 bits, rounding costs little beside that of the weights, but new inputs that leave the range cost much.
_INT16_HEADROOM = 2.0
# Their int16 kernels interpolate in a table of 512 steps over the whole range, so they get no headroom.
_TABULATED = ("EXP", "LOG", "RSQRT")


def choose_ranges(
    plan: Plan,
    spreads: Mapping[Value, Spread],
    gains: Mapping[Value, Array],
    by_error: bool,
    weight_scales: Mapping[Node, float],
) -> dict[Value, Quantization]:
    """`gains` multiply the channels of some tensors. `weight_scales` has the largest of each layer."""
    ends = {value for signature in plan.model.signatures for value in signature.graph.inputs}
    ends.update(value for signature in plan.model.signatures for value in signature.graph.outputs)
    spans: dict[Group, Range] = {}
    chosen: dict[Group, Quantization] = {}
    for group in dict.fromkeys(plan.groups.values()):
        if group.pinned is None:
            seen = [value for value in group.members if value in spreads]
            seen = [value for value in seen if by_error and plan.is_read(value)] or seen
            scaled = [_scaled(spreads[value], gains.get(value)) for value in seen]
            # Callers rely on the whole range of inputs and outputs.
            spans[group] = _span(plan, group, scaled, by_error, ends.isdisjoint(group.members))
        chosen[group] = group.pinned or covering(spans[group], plan.dtype)
    for node in plan.nodes:
        for group in (plan.groups[value] for value in kernels.data_outputs(node)):
            if group.pinned is None and not kernels.shares_scale(node):
                scales = _input_scales(node, plan, chosen) + ([weight_scales[node]] if node in weight_scales else [])
                least = kernels.least_output_scale(node, scales)
                if least > chosen[group].scales[0]:
                    chosen[group] = covering(spans[group], plan.dtype, least_scale=least)
    return {value: chosen[group] for value, group in plan.groups.items()}


def saturating(plan: Plan) -> set[Value]:
    """The tensors that may leave their range without harm, because what reads them saturates too."""
    found = {value for value in plan.groups if not plan.is_read(value)}
    for group in dict.fromkeys(plan.groups.values()):
        if all(_saturation(node) or node.kind in ("SOFTMAX", "QUANTIZE") for node in plan.readers(group)):
            found.update(group.members)
    return found


def constant_quantization(value: Value, dtype: DType, symmetric: bool = False) -> Quantization:
    array = value.array
    is_finite = np.isfinite(array)
    finite = array if is_finite.all() else array[is_finite]
    return covering((float(finite.min(initial=0)), float(finite.max(initial=0))), dtype, symmetric)


def _input_scales(node: Node, plan: Plan, chosen: Mapping[Group, Quantization]) -> list[float]:
    return [
        (constant_quantization(x, plan.dtype) if x.constant else chosen[plan.groups[x]]).scales[0]
        for x in kernels.data_inputs(node)
    ]


def _scaled(spread: Spread, gain: Array | None) -> Spread:
    if gain is None:
        return spread
    return spread._replace(lows=spread.lows * gain, highs=spread.highs * gain, rows=spread.rows * gain)


def _span(plan: Plan, group: Group, spreads: Sequence[Spread], by_error: bool, may_clip: bool) -> Range:
    spans = [(float(spread.lows.min()), float(spread.highs.max())) for spread in spreads]
    spans = spans or [span for value in plan.roots(group) if (span := plan.assumed_range(value))]
    low, high = _union(spans)
    if by_error and spreads and plan.dtype is INT16:
        headroom = 1 if any(node.kind in _TABULATED for node in plan.readers(group)) else _INT16_HEADROOM
        low, high = low * headroom, high * headroom
    elif by_error and spreads and may_clip:
        low, high = _least_error(spreads, low, high)
    low, high = _union([(low, high), *group.covers])
    if by_error and spreads and may_clip and plan.dtype is INT8:
        floor, ceiling = _union([_telling_span(node, spreads) for node in plan.readers(group)])
        low, high = max(low, floor), min(high, ceiling)
    return low, high


def _union(spans: Sequence[Range]) -> Range:
    return min([0.0, *(low for low, _ in spans)]), max([0.0, *(high for _, high in spans)])


def _telling_span(reader: Node, spreads: Sequence[Spread]) -> Range:
    """Beyond this, the reader's result changes by less than half a step of int8."""
    if reader.kind == "SOFTMAX" and isinstance(classes := (reader.output.shape or (None,))[-1], int):
        # Unseen rows may peak lower than any that was seen, hence the margin.
        reach = (math.log(512 * classes) + 2) / reader.attrs.get("beta", 1.0)
        return min(spread.least_peak for spread in spreads) - reach, math.inf
    return _saturation(reader) or (-math.inf, math.inf)


def _saturation(node: Node) -> Range | None:
    return traits(node).saturation or traits(node).clamp


def _least_error(spreads: Sequence[Spread], low: float, high: float) -> Range:
    """The range with the least squared error of rounding and clipping together."""
    below, above, rounded = np.zeros(len(_SHARES)), np.zeros(len(_SHARES)), 0.0
    for spread in spreads:
        if spread.lows.min() < 0:
            below += _clipping_errors(-spread.rows, -spread.lows, spread.seen, -low * _SHARES)
        above += _clipping_errors(spread.rows, spread.highs, spread.seen, high * _SHARES)
        # Zero is exact.
        rounded += np.count_nonzero(spread.rows != 0) / spread.rows.size if spread.rows.size else 1.0
    steps = (high * _SHARES - low * _SHARES[:, None]) / 255
    errors = rounded * steps**2 / 12 + below[:, None] + above
    best_low, best_high = np.unravel_index(errors.argmin(), errors.shape)
    return low * float(_SHARES[best_low]), high * float(_SHARES[best_high])


def _clipping_errors(rows: Array, extremes: Array, count: int, limits: Array) -> Array:
    """The mean squared excess over each limit. The rows that were kept may miss the extremes, which count too."""

    def excess(values: Array) -> Array:
        tail = np.sort(np.compress((values > limits[-1]).ravel(), values)).astype(np.float64)[::-1]
        beyond = np.searchsorted(-tail, -limits)
        sums, squares = (np.concatenate([[0], power.cumsum()])[beyond] for power in (tail, tail**2))
        total: Array = squares - 2 * limits * sums + beyond * limits**2
        return total

    return np.asarray(np.maximum(excess(rows) / max(rows.size, 1), excess(extremes) / (count * extremes.size)))
