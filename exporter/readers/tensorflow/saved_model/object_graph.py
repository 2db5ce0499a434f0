"""Finds variables in the checkpoint as `tf.saved_model.load` does, by their paths from the root object.

The restore operator of a Keras 3 model that `tf.saved_model.save` wrote fills copies, and not the variables in use.
"""

from __future__ import annotations

from google.protobuf.message import DecodeError

from tflite_exporter.readers.tensorflow.node_index import NodeIndex
from tflite_exporter.readers.tensorflow.resources import resource_name
from tflite_exporter.readers.tensorflow.saved_model.checkpoint import Checkpoint
from tflite_exporter.schema.errors import ConverterError
from tflite_exporter.schema.tensorflow.protos.saved_model_pb2 import SavedObjectGraph, TrackableObjectGraph

_SAVED_OBJECTS = b"_CHECKPOINTABLE_OBJECT_GRAPH"


def captured_variables(objects: SavedObjectGraph, index: NodeIndex) -> dict[str, int]:
    """The object behind each variable that is handed to a function. These come last among its inputs."""
    found = {}
    for name, node in index.nodes.items():
        if "f" in node.attr and node.attr["f"].func.name in objects.concrete_functions:
            captures = objects.concrete_functions[node.attr["f"].func.name].bound_inputs
            inputs = [index.nodes.get(edge.node) for edge in index.data_edges(name)]
            for source, number in zip(reversed(inputs), reversed(captures), strict=False):
                if source is not None and source.op == "VarHandleOp":
                    found[resource_name(source)] = number
    return found


def checkpoint_keys(objects: SavedObjectGraph, checkpoint: Checkpoint) -> dict[int, bytes]:
    """The key of each variable's object. The checkpoint has a graph of its own, which is walked in step."""
    keys = {}
    pairs, seen = [(0, 0)], {0}
    try:
        saved = TrackableObjectGraph.FromString(checkpoint.tensor(_SAVED_OBJECTS).array.item())
        for ours, theirs in pairs:
            for attribute in saved.nodes[theirs].attributes:
                if attribute.name == "VARIABLE_VALUE":
                    keys[ours] = attribute.checkpoint_key.encode()
            stored = {child.local_name: child.node_id for child in saved.nodes[theirs].children}
            for child in objects.nodes[ours].children:
                if child.node_id not in seen and child.local_name in stored:
                    seen.add(child.node_id)
                    pairs.append((child.node_id, stored[child.local_name]))
    except (DecodeError, IndexError, TypeError, ValueError) as error:
        raise ConverterError("the object graph of the model or its checkpoint is damaged; export it again") from error
    return keys
