"""Lets users teach the converter an operator of their own."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tflite_exporter.operators.core import registry
from tflite_exporter.operators.core.registry import Function


def register_lowering(op: str, *, kernel: Callable[..., Any] | None = None) -> Callable[[Function], Function]:
    """Decorate `function(b, *inputs, **attributes)`, which spells `op` in TensorFlow's operators with `b.tf`.

    `kernel(*arrays, **attributes)` computes the operator with NumPy. Without one, what depends on it is not verified.
    """
    if kernel is not None:
        registry.kernel(op)(kernel)
    return registry.decomposition(op)
