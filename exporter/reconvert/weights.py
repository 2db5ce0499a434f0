"""Makes plain float32 of weights that a source stores in less space, for quantization and for TFLite Micro."""

from __future__ import annotations

from tflite_exporter.graph.prune import remove_unused
from tflite_exporter.operators.core.builtin import traits
from tflite_exporter.quantize.kernels import ACTIVATION_TYPES
from tflite_exporter.schema.errors import ConverterError
from tflite_exporter.schema.ir.constant import Constant
from tflite_exporter.schema.ir.dtypes import FLOAT32, INT8, UINT8, Array
from tflite_exporter.schema.ir.graph import Node, Value
from tflite_exporter.schema.ir.model import Model
from tflite_exporter.schema.tflite.stored import Encoded

_CONVERSIONS = ("QUANTIZE", "DEQUANTIZE", "DENSIFY")


def unpack_weights(model: Model, mode: str | None) -> None:
    """`mode` is the quantization that follows."""
    _check_mode(model, mode)
    unpacker = _Unpacker()
    for node in model.nodes():
        unpacker.unpack(node)
    if mode is None and unpacker.unpacked:
        model.warnings.append(
            "TFLite Micro cannot run the source's weights as they are stored, so they are now unpacked and the file is "
            "larger; --quantize int8 makes it small again"
        )
    stored = [value for value, _ in unpacker.unpacked] if mode else []
    if any(value.quantization for value in stored):
        model.warnings.append(
            "the source's weights are quantized already, so their error adds to the one that is reported; "
            "for the best result, convert the float model"
        )
    if any(map(_is_sparse, stored)) and not model.sparse_weights:
        model.warnings.append("the source's sparse weights are now dense; add --sparse to keep them sparse")


def _is_sparse(value: Value) -> bool:
    return isinstance(value.constant, Encoded) and value.constant.sparsity is not None


def _check_mode(model: Model, mode: str | None) -> None:
    """Operators that already compute on integers stay as they are, so `mode` must use the same activation type."""
    if mode is None:
        return
    for node in model.nodes():
        moves_only = traits(node).selects or node.kind in _CONVERSIONS or node.subgraphs()
        result = next((value for value in node.outputs if value.quantization and not moves_only), None)
        if result and result.dtype is not ACTIVATION_TYPES.get(mode):
            raise ConverterError(
                f"it is quantized already: {node} computes in {result.dtype}, so it cannot become {mode}; "
                "leave out --quantize, or convert the float model"
            )


class _Unpacker:
    def __init__(self) -> None:
        # Layers that share their weights go on sharing them.
        self.unpacked: dict[tuple[Value, bool], Value] = {}

    def unpack(self, node: Node) -> None:
        stored = node.inputs[0] if node.inputs else None
        if node.kind == "DENSIFY" and stored and _is_sparse(stored):
            self._replace(node, self._plain(stored, in_float=False))
        elif node.op == "tfl.DEQUANTIZE" and stored and stored.constant:
            self._replace(node, self._plain(stored, in_float=True))
        elif (places := traits(node).weights) and (weights := node.inputs[places.position]).constant:
            in_float = node.output.dtype is FLOAT32 and weights.dtype is not FLOAT32
            if in_float or _is_sparse(weights):
                node.set_input(places.position, self._plain(weights, in_float))
                node.version = 0
            if in_float and "asymmetric_quantize_inputs" in node.attrs:
                node.attrs["asymmetric_quantize_inputs"] = False

    @staticmethod
    def _replace(node: Node, constant: Value) -> None:
        node.output.replace_uses(constant)
        remove_unused([node])

    def _plain(self, value: Value, in_float: bool) -> Value:
        is_hybrid = any(traits(user).weights for user, _ in value.uses)

        def load() -> Array:
            if not in_float:
                return value.array
            if value.quantization is None:
                return value.array.astype(FLOAT32.numpy)
            if is_hybrid and value.dtype is UINT8:
                # The oldest files call such weights uint8, but the kernels read them as int8 around zero.
                return value.quantization._replace(zero_points=(0,)).dequantize(value.array.view(INT8.numpy))
            return value.quantization.dequantize(value.array)

        if (value, in_float) not in self.unpacked:
            constant = Constant(FLOAT32 if in_float else value.dtype, tuple(map(int, value.dims)), load)
            quantization = None if in_float else value.quantization
            self.unpacked[value, in_float] = Value.of(constant.named(value.source_name), value.name, quantization)
        return self.unpacked[value, in_float]
