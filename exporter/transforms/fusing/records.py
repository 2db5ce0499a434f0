"""The attributes that record the types and shapes of a node's outputs."""

from __future__ import annotations

from collections.abc import Sequence

from tflite_exporter.readers.tensorflow.frozen import FrozenGraph
from tflite_exporter.readers.tensorflow.node_index import PLACEHOLDERS, Endpoint
from tflite_exporter.schema.errors import ConverterError
from tflite_exporter.schema.ir.dims import known_sizes
from tflite_exporter.schema.ir.graph import Value
from tflite_exporter.schema.tensorflow.protos.graph_pb2 import GraphDef, NodeDef
from tflite_exporter.transforms import editing
from tflite_exporter.transforms.context import TransformContext, feeds_of, fetches_of
from tflite_exporter.transforms.tensor_types import (
    SCALAR,
    TensorSpec,
    infer_values,
    output_types,
    parse_shape,
    parse_type,
    spec_of,
    type_of,
)

_TYPES, _SHAPES = "_default_remote_graph_output_data_types", "_default_remote_output_shapes"


def record(node: NodeDef, specs: Sequence[TensorSpec]) -> None:
    editing.set_attrs(node, {_TYPES: [spec.dtype for spec in specs], _SHAPES: [spec.shape for spec in specs]})


def recorded_spec(node: NodeDef, port: int) -> TensorSpec | None:
    types, shapes = editing.attr_of(node, _TYPES, ()), editing.attr_of(node, _SHAPES, ())
    return TensorSpec(types[port], shapes[port]) if port < min(len(types), len(shapes)) else None


def default_spec(node: NodeDef, port: int) -> TensorSpec:
    """Without a record, a tensor is taken for a scalar of the type that its node declares."""
    return recorded_spec(node, port) or TensorSpec(type_of(node, port), SCALAR)


def record_types(graph: GraphDef, context: TransformContext, input_types: str, input_shapes: str | None) -> None:
    """Infer the outputs of every node from those of the inputs. Nothing happens if none are given."""
    if not input_types and input_shapes is None:
        return
    types = [parse_type(text) for text in input_types.split(",")] if input_types else []
    shapes = [] if input_shapes is None else [parse_shape(text) for text in input_shapes.split(":")]
    if not len(types) == len(shapes) == len(context.inputs):
        raise ConverterError(
            f"input_types has {len(types)} entries and input_shapes has {len(shapes)}; "
            f"give each one for each input ({', '.join(context.inputs) or 'there are none'})"
        )
    reader = FrozenGraph(graph)
    index = reader.index
    feeds = {}
    for feed, dtype, shape in zip(feeds_of(context, index), types, shapes, strict=True):
        node = index.nodes[feed.node]
        if dtype is not type_of(node, feed.port):
            raise ConverterError(f"input {str(feed)!r} is {type_of(node, feed.port)}, not {dtype}; correct input_types")
        if node.op in PLACEHOLDERS:
            editing.set_attrs(node, {"shape": shape})
        feeds[feed] = Value(dtype, shape.fresh())
    readers = index.readers()
    declared = {
        name: output_types(node, max((port + 1 for _, port in readers[name]), default=0))
        for name, node in index.nodes.items()
    }
    # Tensors in TensorFlow 1's branches and loops cannot be fetched, so their shapes stay unknown.
    conditional = editing.downstream(index, editing.is_control_flow, feeds)
    needed = [name for name in index.needed(fetches_of(context, index), feeds) if name not in conditional]
    fetches = [Endpoint(name, port) for name in needed for port in range(len(declared[name]))]
    values = {**infer_values(reader, feeds, fetches), **feeds}
    for name, node in index.nodes.items():
        outputs = [values.get(Endpoint(name, port), Value(dtype, None)) for port, dtype in enumerate(declared[name])]
        record(node, [spec_of(value.dtype, known_sizes(value.shape)) for value in outputs])
