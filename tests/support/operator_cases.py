"""Tables of one-operator cases: testdata/operators/cases_NAME.py, with TensorFlow's outputs in NAME.npz."""

import runpy
from collections import Counter
from typing import Any, NamedTuple

import numpy as np

from support import TESTDATA, Net, as_array

FOLDER = TESTDATA / "operators"


class const:
    """A constant input whose type a Python list cannot give."""

    def __init__(self, data, dtype=None):
        self.array = as_array(data) if dtype is None else np.asarray(data, dtype)


class fixed(const):
    """An input that is fed at run time, and keeps its shape where other dimensions are unknown."""


def fed(data, dtype=None):
    """An input that is fed at run time. Python's numbers become float32 or int32."""
    return const(data, dtype).array


class Case(NamedTuple):
    op: str
    inputs: tuple
    attrs: dict[str, Any]
    unknown: str | None
    emits: dict[str, int] | None
    tolerance: float
    converts: bool

    def build(self, unknown=None):
        """The graph, and the names of its outputs."""
        net = Net()
        node = net.op(self.op, *(self._input(net, item, unknown) for item in self.inputs), name="y", **self.attrs)
        return net, [name for name in net.types if name.startswith(f"{node}:")]

    @staticmethod
    def _input(net, item, unknown):
        if isinstance(item, fixed):
            return net.input(item.array)
        if not isinstance(item, np.ndarray | np.generic):
            return net.const(item.array if isinstance(item, const) else item)
        hidden = {None: 0, "batch": 1, "all": item.ndim}[unknown]
        return net.input(item, shape=tuple(None if axis < hidden else size for axis, size in enumerate(item.shape)))


def case(op, *inputs, unknown="all", emits=None, tolerance=1e-3, converts=True, **attrs):
    """NumPy arrays are fed at run time; numbers, lists and `const`s are constants.

    The case converts a second time with `unknown` dimensions: "all", the "batch" alone, or None for no second time.
    `emits` is the exact count of builtins with static shapes. With `converts=False` it must be refused.
    """
    return Case(op, inputs, attrs, unknown, emits, tolerance, converts)


def table_names():
    return sorted(path.stem.removeprefix("cases_") for path in FOLDER.glob("cases_*.py"))


def load_table(name):
    """The cases by their keys, such as `Pad-2`."""
    seen, cases = Counter(), {}
    for item in runpy.run_path(str(FOLDER / f"cases_{name}.py"))["CASES"]:
        cases[f"{item.op}-{seen[item.op]}"] = item
        seen[item.op] += 1
    return cases


def storable(array):
    """In a type that an .npz file holds without pickling."""
    array = np.asarray(array)
    if array.dtype.kind in "OS":
        return array.astype("S")
    return array.astype(np.float32) if array.dtype.name == "bfloat16" else array
