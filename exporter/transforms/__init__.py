"""Rewrites of GraphDefs, as in the Graph Transform Tool. docs/transforms.md and docs/fusing.md describe them."""

# Importing a module registers its transforms.
from tflite_exporter.transforms import folding, prints, pruning, relabel, weights  # noqa: F401
from tflite_exporter.transforms.context import TransformContext
from tflite_exporter.transforms.fusing.executors import executor_names, register_executor, unregister_executor
from tflite_exporter.transforms.fusing.placing import fuse_by_placed_arguments, is_ready_to_fuse
from tflite_exporter.transforms.registry import register_transform, transform_names
from tflite_exporter.transforms.runner import transform_graph

__all__ = [
    "TransformContext",
    "executor_names",
    "fuse_by_placed_arguments",
    "is_ready_to_fuse",
    "register_executor",
    "register_transform",
    "transform_graph",
    "transform_names",
    "unregister_executor",
]
