"""What the structure of a source says: how outputs depend on inputs, and what the inputs are for."""

from __future__ import annotations

import enum
from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from tflite_exporter.operators.core.builtin import Product, traits
from tflite_exporter.operators.tf.control.calls import CALLS
from tflite_exporter.schema.ir import dtypes
from tflite_exporter.schema.ir.dims import known_sizes, static_size
from tflite_exporter.schema.ir.graph import Graph, Node, Value
from tflite_exporter.schema.ir.model import Signature
from tflite_exporter.schema.tflite.detection import DETECTION, is_detection

Fact = TypeVar("Fact")
_SIZE_READERS = (
    *("tf.Shape", "tf.ShapeN", "tf.Size", "tf.Rank", "tf.TensorListLength", "tf.ZerosLike", "tf.OnesLike"),
    *("tfl.SHAPE", "tfl.RANK", "tfl.ZEROS_LIKE"),
)
_KEEP_ELEMENTS = (
    *("tf.Identity", "tf.Cast", "tf.Reshape", "tf.ExpandDims", "tf.Squeeze", "tf.ReadVariableOp"),
    *("tfl.CAST", "tfl.RESHAPE", "tfl.EXPAND_DIMS", "tfl.SQUEEZE"),
)
_MAX_CHOICES = 64
_SAMPLE_RATES = (16_000, 44_100)
_GATHERS = ("tf.Gather", "tf.GatherV2", "tf.ResourceGather", "tfl.GATHER")


def _propagate(
    graph: Graph,
    given: Sequence[Fact],
    rule: Callable[[Node, list[Fact]], list[Fact]],
    constant: Callable[[Value], Fact],
) -> list[Fact]:
    """Carry a fact about each tensor from the inputs to the outputs, through function calls too."""
    facts = dict(zip(graph.inputs, given, strict=True))

    def facts_of(values: Sequence[Value]) -> list[Fact]:
        return [facts[value] if value in facts else constant(value) for value in values]

    for node in graph:
        inputs = facts_of(node.inputs)
        results = _propagate(node.attrs["f"], inputs, rule, constant) if node.op in CALLS else rule(node, inputs)
        facts.update(zip(node.outputs, results, strict=True))
    return facts_of(graph.outputs)


class Dependence(enum.IntEnum):
    NONE = 0
    # On the sizes of the inputs, or on the model's state.
    INDIRECT = 1
    VALUES = 2


def dependence(graph: Graph, stateful: bool) -> tuple[list[Dependence], set[Value]]:
    """That of each output, and the inner tensors that are computed from the values of the inputs."""
    computed: set[Value] = set()

    def rule(node: Node, inputs: list[Dependence]) -> list[Dependence]:
        found = max(inputs, default=Dependence.INDIRECT if stateful else Dependence.NONE)
        if node.op in _SIZE_READERS:
            found = min(found, Dependence.INDIRECT)
        if found is Dependence.VALUES:
            computed.update(node.outputs)
        return [found] * len(node.outputs)

    return _propagate(graph, [Dependence.VALUES] * len(graph.inputs), rule, lambda _: Dependence.NONE), computed


class Cover(enum.IntEnum):
    """Whether a wrong weight on the way to a tensor would have been seen."""

    CONSTANT = 0
    NO_WEIGHTS = 1
    # A lively tensor lies after the last weights.
    SEEN = 2
    UNSEEN = 3


def cover(graph: Graph, lively: Collection[Value]) -> list[Cover]:
    """That of each output, given the tensors that have agreed and responded to the inputs."""

    def rule(node: Node, inputs: list[Cover]) -> list[Cover]:
        found = Cover.CONSTANT if node.op in _SIZE_READERS else max(inputs, default=Cover.CONSTANT)
        constants = (value for value, given in zip(node.inputs, inputs, strict=True) if given is Cover.CONSTANT)
        if found is not Cover.CONSTANT and any(map(_may_be_weights, constants)):
            found = Cover.UNSEEN
        return [Cover.SEEN if value in lively else found for value in node.outputs]

    return _propagate(graph, [Cover.NO_WEIGHTS] * len(graph.inputs), rule, lambda _: Cover.CONSTANT)


def _may_be_weights(value: Value) -> bool:
    is_real = value.dtype.is_float or value.quantization is not None
    return value.dtype is dtypes.RESOURCE or (is_real and static_size(value.shape) != 1)


def witnesses(graph: Graph) -> list[int]:
    """For each output, the position of one whose response counts for it too. Most have only their own.

    A detector's count is often at its limit, and it may have one class. Its scores show any fault before them.
    """
    if len(graph.outputs) == 1:
        return [0]
    scores: dict[Value, Value] = {}

    def rule(node: Node, origins: list[Value]) -> list[Value]:
        if node.op == f"tf.{DETECTION}" or is_detection(node):
            scores.update(dict.fromkeys(node.outputs[1::2], node.outputs[2]))
        return origins if node.op in ("tf.Identity", "tf.IdentityN") else node.outputs

    ends = _propagate(graph, graph.inputs, rule, lambda value: value)
    positions = {value: index for index, value in enumerate(ends)}
    return [positions.get(scores[value], index) if value in scores else index for index, value in enumerate(ends)]


class Role(NamedTuple):
    """What an input is for. Most have no special role."""

    # For token ids and other indices, the rows of the smallest table that they index.
    rows: int | None = None
    is_mask: bool = False
    # For the keys of lookup tables, and for sample rates: the values to draw from.
    choices: tuple[bytes | int, ...] = ()


def input_roles(signature: Signature, table_keys: Sequence[bytes | int]) -> list[Role]:
    """A mask is known by its name, or as integers that have the shape of token ids."""
    inputs = signature.graph.inputs
    rows: dict[Value, int] = {}
    looked_up: set[Value] = set()
    sample_rates: set[Value] = set()

    def rule(node: Node, origins: list[Value]) -> list[Value]:
        if node.op in _KEEP_ELEMENTS:
            return origins[:1]
        if node.op == "tf.SelectV2" and node.inputs[0].made_by("tf.Less") and node.inputs[2].dtype.is_integer:
            # An index that counts from the end where it is negative.
            return origins[2:]
        if node.op == "tf.LookupTableFindV2":
            looked_up.add(origins[1])
        if node.op == "tf.Mfcc":
            sample_rates.add(origins[1])
        indices, count = _indexed(node, origins)
        if indices is not None and count:
            rows[indices] = min(count, rows.get(indices, count))
        return node.outputs

    _propagate(signature.graph, inputs, rule, lambda value: value)
    id_shapes = [known_sizes(value.shape) for value in inputs if value in rows and len(value.shape or ()) == 2]
    roles = []
    for name, value in zip(signature.input_names, inputs, strict=True):
        is_mask = "mask" in name.lower() or (value.dtype.is_integer and known_sizes(value.shape) in id_shapes)
        is_key = value in looked_up or (bool(looked_up) and value.dtype is dtypes.STRING)
        choices = _choices(value.dtype, table_keys) if is_key else _SAMPLE_RATES if value in sample_rates else ()
        roles.append(Role(rows.get(value), is_mask and value not in rows, choices))
    return roles


def _choices(dtype: dtypes.DType, table_keys: Sequence[bytes | int]) -> tuple[bytes | int, ...]:
    """Keys of the model's tables, and a few values that they may lack."""
    if dtype is dtypes.STRING:
        return (*_spread([key for key in table_keys if isinstance(key, bytes)]), b"a", b"the")
    limits = np.iinfo(dtype.numpy if dtype.is_integer else np.int16)
    return (*_spread([key for key in table_keys if isinstance(key, int) and limits.min <= key <= limits.max]), 1)


def _spread(keys: list[Any]) -> list[Any]:
    return keys[:: len(keys) // _MAX_CHOICES + 1]


def _indexed(node: Node, origins: list[Value]) -> tuple[Value | None, int | None]:
    """The tensor that the node takes as indices, and how many there are to choose from."""
    if node.op == "tf.OneHot" and origins[1].constant is not None and origins[1].constant.size == 1:
        return origins[0], int(origins[1].item())
    is_by_rows = not node.attrs.get("batch_dims") and not node.attrs.get("axis")
    if node.op not in _GATHERS or not is_by_rows or not all(axis.is_all(0) for axis in origins[2:]):
        return None, None
    variable = origins[0].made_by("tf.VarHandleOp")
    sizes = variable.attrs["shape"].sizes if variable else known_sizes(origins[0].shape)
    return origins[1], sizes[0] if sizes and sizes[0] and sizes[0] > 0 else None


def first_filter_depth(graphs: Sequence[Graph]) -> int | None:
    """The channels that the first convolution reads: 1 if its filter has no known shape, and None without any."""
    for graph in graphs:
        for node in graph:
            if node.op in ("tf.Conv2D", "tf.Conv3D", "tf.DepthwiseConv2dNative"):
                sizes = known_sizes(node.inputs[1].shape) or ()
                return (sizes[-2] if len(sizes) > 2 else None) or 1
            if (weights := traits(node).weights) and weights.product is Product.CONVOLUTION:
                return (known_sizes(node.inputs[1].shape) or (1,))[-1] or 1
    return None
