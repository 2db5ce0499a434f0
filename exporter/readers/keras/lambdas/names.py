"""What the globals of a Lambda's formula stand for. The file has only their names, so these are the usual imports."""

from __future__ import annotations

import ast
import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from tflite_exporter.readers.keras.lambdas.decompile import Formula
from tflite_exporter.readers.keras.signatures import FUNCTIONS, short_name

_MODULES = {name: name for name in ("activations", "keras", "math", "np", "numpy", "ops", "tensorflow", "tf", "K")}
_MODULES |= {"backend": "K", "tf_keras": "keras"}
_TYPES = ("bool", "float16", "float32", "float64", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32")
_METHODS = ("Area", "Bicubic", "Bilinear", "Gaussian", "Lanczos3", "Lanczos5", "Mitchellcubic")
CONSTANTS: dict[str, Any] = {
    **{f"{module}.{name}": getattr(math, name) for module in ("math", "np") for name in ("e", "inf", "pi")},
    **{f"tf.{name}": name for name in _TYPES},
    **{f"tf.image.ResizeMethod.{name.upper()}": name.lower() for name in _METHODS},
    "tf.image.ResizeMethod.NEAREST_NEIGHBOR": "nearest",
    "np.newaxis": None,
    "tf.newaxis": None,
}
NUMPY_TYPES = {f"np.{name}": name for name in _TYPES}
_ARRAY_FUNCTIONS = "abs array asarray ceil cos exp floor log log2 maximum minimum power prod sin sqrt square sum tanh"
# These are applied to numbers that the file holds, never to tensors.
ON_NUMBERS: dict[str, Callable[..., Any]] = {
    **{f"np.{name}": getattr(np, name) for name in _ARRAY_FUNCTIONS.split()},
    **{f"math.{name}": getattr(math, name) for name in ("ceil", "cos", "exp", "floor", "log", "pow", "sin", "sqrt")},
    **{function.__name__: function for function in (max, min, round)},
}
BUILTINS = ("abs", "float", "int", "len", "list", "sum", "tuple")
ATTRIBUTES = ("as_list", "dtype", "get_shape", "ndim", "rank", "shape")


class Named(NamedTuple):
    """A function, by its name in a table."""

    name: str


def global_path(node: ast.expr, formula: Formula) -> str | None:
    """The table's name for an expression such as `tf.math.abs`, or None if it does not start with a global."""
    attributes: list[str] = []
    while isinstance(node, ast.Attribute):
        attributes.insert(0, node.attr)
        node = node.value
    if not isinstance(node, ast.Name) or node.id not in formula.globals:
        return None
    path = ".".join([_MODULES.get(node.id, node.id), *attributes])
    return short_name(path) if node.id in _MODULES else path if not attributes else f"?.{path}"


def unknown_names(formula: Formula) -> Iterator[str]:
    """The globals and attributes that the reader lacks, each as a phrase that can follow "its function has"."""
    pending: list[ast.AST] = [formula.result, *(step.value for step in reversed(formula.assignments))]
    while pending:
        node = pending.pop()
        path = global_path(node, formula) if isinstance(node, ast.expr) else None
        if path is None:
            if isinstance(node, ast.Attribute) and node.attr not in ATTRIBUTES:
                yield f"the attribute {node.attr}"
            pending += reversed(list(ast.iter_child_nodes(node)))
        elif not any(path in table for table in (FUNCTIONS, CONSTANTS, NUMPY_TYPES, ON_NUMBERS, BUILTINS)):
            yield f"the unknown global {ast.unparse(node)}"
