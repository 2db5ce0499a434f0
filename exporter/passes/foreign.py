"""Turns nodes that have no builtin into Flex or custom operators, or else raises one error that lists them all."""

from __future__ import annotations

from typing import NamedTuple

from tflite_exporter.operators.core.key import OperatorKey, key_of
from tflite_exporter.schema.errors import ConverterError, name_nodes
from tflite_exporter.schema.ir.graph import Node
from tflite_exporter.schema.ir.model import Model
from tflite_exporter.schema.tensorflow.signatures import tensorflow_signature
from tflite_exporter.schema.tflite.detection import DETECTION

FLEX_FLAG, _CUSTOM_FLAG = "--allow-flex-ops", "--allow-custom-ops"
_NEEDS = {FLEX_FLAG: "for an app that links the Flex delegate", _CUSTOM_FLAG: "for a runtime that has its kernel"}
# Nodes of these dialects are left over only because another node did not convert. Errors name that node if they can.
_LEFTOVER_DIALECTS = ("list", "unread")
_FROM_JAX = (
    "it holds a program from JAX as StableHLO, which is not read. Export the function to ONNX instead, with "
    '`jax2onnx.to_onnx(function, [input_shape], return_mode="file", output_path="model.onnx")`, and convert that'
)


class Obstacle(NamedTuple):
    """An operator that needs more than builtins. `flag` is empty unless the flags lead to a file that can run."""

    op: str
    reason: str
    nodes: tuple[str, ...]
    flag: str


class ForeignOperators(ConverterError):
    def __init__(self, obstacles: list[Obstacle]) -> None:
        lines = "".join(f"\n  {describe_obstacle(obstacle)}" for obstacle in obstacles)
        super().__init__(f"some operators cannot be converted to TFLite builtins:{lines}")
        self.obstacles = obstacles

    def without_flag(self, flag: str) -> ForeignOperators:
        """The same error, not suggesting `flag`. If the model needs that flag, no other flag would help either."""
        is_needed = any(obstacle.flag == flag for obstacle in self.obstacles)
        return ForeignOperators(_without_flags(self.obstacles)) if is_needed else self


def find_obstacles(model: Model) -> list[Obstacle]:
    return _group(_foreign_nodes(model))


def admit_foreign_ops(model: Model, *, allow_custom_ops: bool, allow_flex_ops: bool) -> None:
    refused = []
    for node in _foreign_nodes(model):
        key = node.attrs["key"] if node.op == "tfl.CUSTOM" else None
        key = key or OperatorKey.for_tensorflow_op(node.kind, allow_flex_ops=allow_flex_ops and node.dialect == "tf")
        if key.is_unsupported_flex_op or (key.is_custom_op and not allow_custom_ops) or _cannot_be_kept(node):
            refused.append(node)
        elif node.op != "tfl.CUSTOM":
            node.op, node.attrs = "tfl.CUSTOM", {"key": key, "options": node.attrs}
            node.unsupported, node.effect = "", True
    if refused:
        raise ForeignOperators(_group(refused))


def describe_obstacle(obstacle: Obstacle) -> str:
    way_out = f" {obstacle.flag} keeps it, {_NEEDS[obstacle.flag]}." if obstacle.flag else ""
    return f"{obstacle.op} ({name_nodes(obstacle.nodes)}): {obstacle.reason}.{way_out}"


def _foreign_nodes(model: Model) -> list[Node]:
    """Nodes inside an unsupported node's subgraphs are not listed, because they were never lowered and marked."""
    return [node for node in model.nodes() if node.unsupported or _needs_users_kernel(node)]


def _needs_users_kernel(node: Node) -> bool:
    return node.op == "tfl.CUSTOM" and key_of(node).name != DETECTION


def _cannot_be_kept(node: Node) -> bool:
    """No runtime could run a node with subgraphs, one of ONNX's own operators, or a node that stands for a list."""
    return bool(node.subgraphs()) or node.dialect in ("onnx", *_LEFTOVER_DIALECTS)


def _group(nodes: list[Node]) -> list[Obstacle]:
    groups: dict[tuple[str, str, str], list[str]] = {}
    for node in [node for node in nodes if node.dialect not in _LEFTOVER_DIALECTS] or nodes:
        groups.setdefault(_explain(node), []).append(node.name)
    obstacles = [Obstacle(op, reason, tuple(names), flag) for (op, reason, flag), names in sorted(groups.items())]
    return obstacles if all(_explain(node)[2] for node in nodes) else _without_flags(obstacles)


def _without_flags(obstacles: list[Obstacle]) -> list[Obstacle]:
    return [obstacle._replace(flag="") for obstacle in obstacles]


def _explain(node: Node) -> tuple[str, str, str]:
    """The operator's name, why it does not convert, and the flag that would keep it, if any."""
    if node.op == "tfl.CUSTOM":
        return node.attrs["key"].name, "it is a custom operator", _CUSTOM_FLAG
    if node.dialect == "list":
        return node.kind, "a list is an output, or is read by an operator that no builtin does", ""
    reason = _FROM_JAX if node.op == "tf.XlaCallModule" else node.unsupported
    key = OperatorKey.for_tensorflow_op(node.kind, allow_flex_ops=node.dialect == "tf")
    # No runtime has a kernel for one of TensorFlow's own operators under its bare name.
    is_tensorflows = node.dialect == "tf" and tensorflow_signature(node.kind) is not None
    flag = FLEX_FLAG if key.is_flex_op else "" if is_tensorflows else _CUSTOM_FLAG
    return node.kind, reason, "" if key.is_unsupported_flex_op or _cannot_be_kept(node) else flag
