"""Transforms that fold constants and batch normalizations."""

from __future__ import annotations

import numpy as np

from tflite_exporter.readers.tensorflow.frozen import FrozenGraph
from tflite_exporter.readers.tensorflow.node_index import Endpoint, NodeIndex, parse_endpoint
from tflite_exporter.schema.ir.constant import Constant
from tflite_exporter.schema.ir.dtypes import Array
from tflite_exporter.schema.tensorflow.protos.graph_pb2 import GraphDef, NodeDef
from tflite_exporter.transforms import editing
from tflite_exporter.transforms.context import TransformContext, end_nodes, feeds_of, fetches_of, input_nodes
from tflite_exporter.transforms.registry import register_transform
from tflite_exporter.transforms.tensor_types import infer_values, output_types

_FUSED_BATCH_NORMS = ("FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3")
_WEIGHT_RANKS = {"Conv2D": 4, "DepthwiseConv2dNative": 4, "MatMul": 2}
_DEFAULT_EPSILON = 0.0001


@register_transform
def fold_constants(graph: GraphDef, context: TransformContext, *, clear_output_shapes: bool = True) -> None:
    _drop_unused(graph, context)
    reader = FrozenGraph(graph)
    index, fed = reader.index, input_nodes(context)
    variable = editing.downstream(
        index, lambda node: node.name in fed or not editing.is_pure(node) or bool(editing.control_inputs(node))
    )
    counts = {
        name: len(output_types(node)) for name, node in index.nodes.items() if name not in variable and node.input
    }
    values = infer_values(reader, {}, [Endpoint(name, port) for name, count in counts.items() for port in range(count)])
    known = {endpoint: value.constant for endpoint, value in values.items() if value.constant is not None}
    # Only the last constants of each chain are computed. A fetched node with several outputs is not folded.
    fetches = fetches_of(context, index)
    stays = {edge for edge in fetches if counts.get(edge.node) != 1}
    needed = index.needed([*fetches, *feeds_of(context, index)], known.keys() - stays)
    wanted = [*(edge for name in needed for edge in index.edges(name)), *fetches]
    names = editing.Names(index.nodes)
    moved = {}
    for edge in dict.fromkeys(edge for edge in wanted if edge in known and edge not in stays):
        node, value = index.nodes[edge.node], known[edge]
        if counts[edge.node] == 1:
            editing.become(node, "Const", (), {"dtype": value.dtype, "value": value})
        else:
            name = names.new(f"{edge.node}/folded_{edge.port}")
            moved[edge] = Endpoint(editing.add_constant(graph, name, value, node.device).name)
    editing.redirect(graph.node, moved.get)
    _drop_unused(graph, context)
    for node in graph.node:
        if clear_output_shapes and "_output_shapes" in node.attr:
            del node.attr["_output_shapes"]


def _drop_unused(graph: GraphDef, context: TransformContext) -> None:
    index = NodeIndex(graph.node)
    editing.keep_nodes(graph, index.needed([*fetches_of(context, index), *feeds_of(context, index)], ()))


@register_transform
def fold_batch_norms(graph: GraphDef, context: TransformContext) -> None:
    folder = _WeightFolder(graph, context)
    for node in folder.nodes("Mul"):
        inputs = editing.data_inputs(node)
        for product, factor in (inputs, inputs[::-1]) if len(inputs) == 2 else ():
            layer, scale = folder.layer(product), folder.constant(factor)
            if layer is not None and scale is not None and _is_per_channel(layer, scale) and folder.scale(layer, scale):
                folder.release(factor, product)
                name, controls = node.name, editing.control_inputs(node)
                node.CopyFrom(layer)
                node.name = name
                node.input.extend(controls)
                break
    folder.finish()


def _is_per_channel(layer: NodeDef, scale: Array) -> bool:
    rank = _WEIGHT_RANKS[layer.op]
    sizes = (1,) * (rank - scale.ndim) + scale.shape
    return len(sizes) == rank and scale.size == sizes[1 if _data_format(layer) == "NCHW" else -1]


@register_transform
def fold_old_batch_norms(graph: GraphDef, context: TransformContext) -> None:
    folder = _WeightFolder(graph, context)
    for node in folder.nodes("BatchNormWithGlobalNormalization", *_FUSED_BATCH_NORMS):
        inputs = editing.data_inputs(node)
        layer = folder.layer(inputs[0]) if len(inputs) == 5 else None
        statistics = [array for array in map(folder.constant, inputs[1:]) if array is not None and array.ndim == 1]
        if layer is None or len(statistics) != 4 or len({array.size for array in statistics}) != 1:
            continue
        if not _is_inference(node) or folder.has_other_results(node) or _data_format(node) != _data_format(layer):
            continue
        scale, offset = _scale_and_offset(node, [array.astype(np.float64) for array in statistics])
        dtype = editing.attr_of(layer, "T")
        if dtype is not None and folder.scale(layer, scale):
            bias = folder.add(f"{layer.name}_bn_offset", Constant.of(offset, dtype), inputs[1:])
            folder.release(*inputs[1:])
            attrs = {"T": dtype, "data_format": _data_format(node)}
            editing.become(node, "BiasAdd", [inputs[0], bias, *editing.control_inputs(node)], attrs)
    folder.finish()


def _is_inference(node: NodeDef) -> bool:
    return node.op not in _FUSED_BATCH_NORMS or not editing.attr_of(node, "is_training", True)


def _data_format(node: NodeDef) -> str:
    return str(editing.attr_of(node, "data_format", "NHWC"))


def _scale_and_offset(node: NodeDef, statistics: list[Array]) -> tuple[Array, Array]:
    if node.op in _FUSED_BATCH_NORMS:
        gamma, beta, mean, variance = statistics
        epsilon = editing.attr_of(node, "epsilon", _DEFAULT_EPSILON)
    else:
        mean, variance, beta, gamma = statistics
        epsilon = editing.attr_of(node, "variance_epsilon", 0.0)
        gamma = gamma if editing.attr_of(node, "scale_after_normalization") else np.ones_like(gamma)
    with np.errstate(all="ignore"):
        scale = gamma / np.sqrt(variance + epsilon)
        return scale, beta - mean * scale


class _WeightFolder:
    """Scales the output channels of layers with constant weights. Shared weights are copied first."""

    def __init__(self, graph: GraphDef, context: TransformContext) -> None:
        self._graph = graph
        self._index = NodeIndex(graph.node)
        self._nodes = dict(self._index.nodes)
        self._readers = self._index.readers()
        self._names = editing.Names(self._nodes)
        self._fed, self._ends = input_nodes(context), end_nodes(context)
        self._fetches = list(map(parse_endpoint, context.outputs))
        self._released: set[str] = set()

    def nodes(self, *ops: str) -> list[NodeDef]:
        order = editing.execution_order(self._index)
        return [self._nodes[name] for name in order if self._nodes[name].op in ops and name not in self._fed]

    def constant(self, text: str) -> Array | None:
        node = self._nodes.get(parse_endpoint(text).node)
        value = None if node is None or node.name in self._fed else editing.constant_of(node)
        return value.array if value is not None and value.dtype.is_float else None

    def layer(self, text: str) -> NodeDef | None:
        """The convolution or matrix product that makes this tensor, if nothing else reads it."""
        node = self._nodes.get(parse_endpoint(text).node)
        is_layer = node is not None and node.op in _WEIGHT_RANKS and len(editing.data_inputs(node)) == 2
        return node if node is not None and is_layer and self._is_private(node.name) else None

    def has_other_results(self, node: NodeDef) -> bool:
        fetched = any(edge.node == node.name and edge.port for edge in self._fetches)
        return fetched or any(port > 0 for _, port in self._readers[node.name])

    def scale(self, layer: NodeDef, scale: Array) -> bool:
        """False if the weights are not constant, or have another number of channels."""
        weights = self.constant(layer.input[1])
        if weights is None or weights.ndim != _WEIGHT_RANKS[layer.op]:
            return False
        channels = weights.shape[2:] if layer.op == "DepthwiseConv2dNative" else weights.shape[-1:]
        channels = (weights.shape[0], 1) if editing.attr_of(layer, "transpose_b") else channels
        if scale.size not in (1, np.prod(channels)):
            return False
        with np.errstate(all="ignore"):
            scaled = Constant.of((weights * scale.reshape(channels if scale.size != 1 else ())).astype(weights.dtype))
        source = parse_endpoint(layer.input[1]).node
        if self._is_private(source):
            editing.set_attrs(self._nodes[source], {"value": scaled})
        else:
            self.release(source)
            layer.input[1] = self.add(f"{layer.name}_weights", scaled, [source])
        return True

    def add(self, name: str, value: Constant, sources: list[str]) -> str:
        """Add a constant for one reader. It gets the control inputs of `sources`, to stay in their loop or branch."""
        node = editing.add_constant(self._graph, self._names.new(name), value)
        node.input.extend(dict.fromkeys(text for s in sources for text in self._nodes[parse_endpoint(s).node].input))
        self._nodes[node.name], self._readers[node.name] = node, []
        return node.name

    def release(self, *texts: str) -> None:
        """Mark these nodes for `finish` to remove, if nothing reads them by then."""
        self._released.update(parse_endpoint(text).node for text in texts)

    def finish(self) -> None:
        # A released layer may be the last reader of released weights, so this takes two rounds.
        for _ in range(2):
            read = {parse_endpoint(text).node for node in self._graph.node for text in node.input}
            editing.drop_nodes(self._graph, self._released - read - self._ends)

    def _is_private(self, name: str) -> bool:
        return len(self._readers[name]) <= 1 and name not in self._ends
