"""The executors that can run fused nodes, and what each of them wants fused."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from tflite_exporter.schema.tensorflow.protos.graph_pb2 import GraphDef
from tflite_exporter.transforms.context import TransformContext


class Executor(NamedTuple):
    op_types: tuple[str, ...]
    rewrite: Callable[[GraphDef, TransformContext], Any] | None
    enabled: bool


_executors: dict[str, Executor] = {}


def register_executor(
    name: str,
    *,
    op_types: Sequence[str] = (),
    rewrite: Callable[[GraphDef, TransformContext], Any] | None = None,
    enabled: bool = True,
) -> None:
    """Add or replace an executor. `fuse_by_executor` calls `rewrite` like a transform, and then fuses `op_types`."""
    _executors[name] = Executor((op_types,) if isinstance(op_types, str) else tuple(op_types), rewrite, enabled)


def unregister_executor(name: str) -> None:
    _executors.pop(name, None)


def executor_names() -> list[str]:
    return sorted(_executors)


def find_executor(name: str) -> Executor | None:
    return _executors.get(name)
