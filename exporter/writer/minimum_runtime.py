"""The first release that runs a model, from its operators' versions and from the limits that no version marks."""

from __future__ import annotations

from typing import NamedTuple

from tflite_exporter.operators.composites.lstm import LSTM, LSTM_TESTED_FROM, starts_state
from tflite_exporter.operators.core.builtin import traits
from tflite_exporter.operators.core.key import key_of
from tflite_exporter.schema.ir.dims import is_static
from tflite_exporter.schema.ir.dtypes import FLOAT32, INT4, INT16, UINT16
from tflite_exporter.schema.ir.graph import Node, Value
from tflite_exporter.schema.ir.model import Model
from tflite_exporter.schema.tflite.int4 import is_blockwise
from tflite_exporter.schema.tflite.releases import latest, minimum_release, old_broadcast_rank
from tflite_exporter.schema.tflite.stored import OPAQUE

# Release 2.14 has each of the limits below, and this one has lifted most. Those in between are not trusted.
LIFTED_IN = "2.17.0"
# Only sums and products broadcast further there. The other kernels still abort in 2.20.
_ARITHMETIC_RANK, _ANY_RANK_FROM = 6, "2.23.0"
_ARITHMETIC = ("tfl.ADD", "tfl.SUB", "tfl.MUL")
_SLOW_KERNEL_RANK = 4
# Earlier releases load these layers and compute garbage: XNNPACK for blocks, and the builtin kernel for channels.
INT4_FROM, _INT4_CHANNELS_FROM = "2.21.0", "2.23.0"


class Need(NamedTuple):
    use: str
    release: str = LIFTED_IN


def minimum_runtime(model: Model) -> str:
    """It is empty if any release will do."""
    builtins = [node for node in model.nodes() if traits(node).name or node.dialect == OPAQUE]
    by_version = minimum_release((node.kind, key_of(node).version) for node in builtins)
    needs = (*map(unversioned_use, builtins), *(unversioned_input(value) for _, value in model.inputs()))
    return latest(by_version, *{need.release for need in needs if need})


def unversioned_input(value: Value) -> Need | None:
    """What an input of the model needs of the runtime."""
    return Need("feeding uint16 from Python") if value.dtype is UINT16 else None


def unversioned_use(node: Node) -> Need | None:
    """What a builtin needs of the runtime, although its version is older."""
    if (rank := _exceeded_rank(node)) is not None:
        early = node.op in _ARITHMETIC and node.output.rank <= _ARITHMETIC_RANK
        return Need(f"broadcasting over more than {rank} dimensions", LIFTED_IN if early else _ANY_RANK_FROM)
    if node.op == "tfl.SUM" and node.output.dtype is INT16 and node.output.quantization:
        return Need("rescaling int16")
    if len(node.inputs) > 1 and node.inputs[1].dtype is INT4 and any(y.dtype is FLOAT32 for y in node.outputs):
        if is_blockwise(node.inputs[1]):
            return Need("int4 in blocks", INT4_FROM)
        if traits(node).weights:
            return Need("int4 with a scale for each channel", _INT4_CHANNELS_FROM)
    if starts_state(node) or (node.op == LSTM and node.output.quantization):
        return Need("this use of the fused LSTM", LSTM_TESTED_FROM)
    if resizes_delegated_subgraph(node):
        return Need("resizing a loop or a conditional that has run")
    return None


def resizes_delegated_subgraph(node: Node) -> bool:
    """Once a subgraph has run, an old release no longer resizes the parts of it that XNNPACK has taken.

    XNNPACK takes nothing from the first subgraph that has a result of a run-time size, or from those after it.
    """
    subgraphs = node.subgraphs()
    if not subgraphs or all(is_static(value.shape) for value in node.inputs):
        return False
    results = (value for graph in subgraphs for inner in graph for value in inner.outputs)
    delegable = any((v.dtype is FLOAT32 or v.quantization) and not is_static(v.shape) for v in results)
    return delegable and not any(inner.op == "tfl.UNIQUE" for inner in subgraphs[0])


def _exceeded_rank(node: Node) -> int | None:
    broadcasts, shape = traits(node).broadcasts, node.outputs[0].shape if node.outputs else None
    if broadcasts is None or shape is None or len(shape) <= _SLOW_KERNEL_RANK:
        return None
    stretched = [value.shape for value in node.inputs[broadcasts] if value.shape != shape]
    limit = old_broadcast_rank(node.kind)
    if node.op == "tfl.MUL" and node.output.dtype is FLOAT32 and len(stretched) == 1 and len(stretched[0] or ()) <= 1:
        return None
    if node.op == "tfl.MUL" or (node.op in _ARITHMETIC and node.output.quantization):
        limit = _SLOW_KERNEL_RANK
    # The sum of plain int16 always takes the way of broadcasting.
    broadcasting = stretched or (node.op == "tfl.ADD" and node.output.dtype is INT16 and not node.output.quantization)
    return limit if broadcasting and len(shape) > limit else None
