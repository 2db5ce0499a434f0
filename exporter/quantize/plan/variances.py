"""Finds the variances that integers would round to nothing, so that a normalization would divide by noise."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from tflite_exporter.operators.core.builtin import traits
from tflite_exporter.passes.matching import is_square
from tflite_exporter.quantize.calibration.statistics import Spread
from tflite_exporter.schema.ir.dtypes import DType
from tflite_exporter.schema.ir.graph import Node, Value
from tflite_exporter.schema.ir.model import Model

# A variance is lost if this share of its values is below so many steps. Rounding moves their roots by over a tenth.
_LOST_SHARE, _LEAST_STEPS = 0.02, 2


def lost_variances(model: Model, dtype: DType, spreads: Mapping[Value, Spread]) -> set[Node]:
    """For each such variance, the nodes from the squares to the reciprocal root.

    A few tiny variances, as of rows of padding, have such large reciprocal roots that integers lose those of all the
    other rows. Then the nodes that read the roots count too.
    """
    found: set[Node] = set()
    for root in model.nodes():
        if root.kind != "RSQRT":
            continue
        is_root_lost = _is_lost(spreads.get(root.output), dtype)
        if is_root_lost or _is_lost(spreads.get(root.inputs[0]), dtype):
            found.add(root)
            found.update(reader for reader, _ in root.output.uses if is_root_lost)
            node = root.inputs[0].producer
            while node is not None and _leads_to_variance(node):
                found.add(node)
                node = node.inputs[0].producer
            found.update([node] if node is not None and _squares(node) else ())
    return found


def _is_lost(spread: Spread | None, dtype: DType) -> bool:
    if spread is None or not spread.rows.size:
        return False
    step = spread.highs.max() / np.iinfo(dtype.numpy).max / 2
    return bool(np.mean(spread.rows < _LEAST_STEPS * step) > _LOST_SHARE)


def _leads_to_variance(node: Node) -> bool:
    """A mean, a reshape, or the step that adds an epsilon or divides by a count."""
    with_constant = traits(node).elementwise and len(node.inputs) == 2 and node.inputs[1].constant is not None
    return node.kind in ("MEAN", "SUM") or traits(node).reshapes or with_constant


def _squares(node: Node) -> bool:
    return node.kind == "SQUARED_DIFFERENCE" or is_square(node.output)
