"""Builds graphs of TFLite builtins. A TensorFlow operator that is built here is lowered at once."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

from tflite_exporter.operators.core import registry
from tflite_exporter.operators.core.builder import Builder
from tflite_exporter.operators.core.builtin import Builtin, Scale, builtin_named
from tflite_exporter.operators.core.key import OperatorKey
from tflite_exporter.schema.errors import UnknownSize, Unsupported
from tflite_exporter.schema.ir import dtypes as t
from tflite_exporter.schema.ir.dims import as_size, fit_int32, have_formulas
from tflite_exporter.schema.ir.dtypes import DType
from tflite_exporter.schema.ir.graph import Graph, Node, TensorType, Value, as_values
from tflite_exporter.schema.keywords import check_names
from tflite_exporter.schema.tflite.options import option_defaults

Like: TypeAlias = Value | TensorType

# Computing in a wider type and casting back gives the same result, also where integers wrap around.
_WIDER: Mapping[DType, Sequence[DType]] = {
    t.FLOAT16: [t.FLOAT32],
    t.BFLOAT16: [t.FLOAT32],
    **{narrow: [t.INT32, t.INT64] for narrow in (t.INT8, t.UINT8, t.INT16, t.UINT16)},
    t.INT32: [t.INT64],
    t.UINT32: [t.INT64],
}
# These hold every element exactly, which is enough for a builtin that computes nothing.
_HOLDS: Mapping[DType, Sequence[DType]] = {
    t.BOOL: [t.INT32, t.FLOAT32],
    **{narrow: [t.FLOAT32] for narrow in (t.INT8, t.UINT8, t.INT16, t.UINT16)},
}


class Lowerer(Builder):
    def __init__(self, graph: Graph) -> None:
        super().__init__(graph)
        # The inferred outputs of the operator that is being lowered or rewritten.
        self.expected: Sequence[Value] = ()
        self._is_filling = False

    def move_before(self, node: Node) -> None:
        super().move_before(node)
        self.expected = node.outputs

    def builtin(self, name: str, /, *inputs: Any, like: Like | None = None, **options: Any) -> Value:
        """Build a builtin with one output. Its type is `like`, or else that of the operator being lowered.

        Data of a type that the builtin lacks is widened, and the result is cast back.
        """
        return self.builtin_outputs(name, *inputs, like=[like or self.expected[0]], **options)[0]

    def builtin_outputs(
        self, name: str, /, *inputs: Any, like: Sequence[Like] | None = None, **options: Any
    ) -> list[Value]:
        """The same for any number of outputs."""
        declared = builtin_named(name)
        defaults = option_defaults(declared.options)
        check_names(options, defaults, f"an option of {name}")
        values = list(inputs) if set(map(type, inputs)) == {Value} else self._builtin_inputs(declared, inputs)
        outputs = self._new_values(like)
        if declared.scale is Scale.SHARED and (quantization := values[declared.data][0].quantization):
            for output in outputs[declared.data_outputs]:
                output.quantization = quantization
        wanted = [output.dtype for output in outputs]
        for index in range(len(values))[declared.data]:
            dtype = values[index].dtype
            if declared.types and dtype not in declared.types and values[index].quantization is None:
                values[index] = self.cast(values[index], _wider(declared, dtype))
                for output in outputs[declared.data_outputs]:
                    output.dtype = values[index].dtype if output.dtype is dtype else output.dtype
        if declared.max_rank is not None:
            rank = max((len(value.shape or ()) for value in (*values[declared.data], *outputs)), default=0)
            if rank > declared.max_rank:
                raise Unsupported(f"{name} takes at most {declared.max_rank} dimensions, not {rank}")
        attrs = defaults | {key: tuple(option) if type(option) is list else option for key, option in options.items()}
        results = self.emit(f"tfl.{name}", values, outputs, attrs, pure=not (declared.stateful or declared.effect))
        return [self._narrow(result, dtype) for result, dtype in zip(results, wanted, strict=True)]

    def custom(self, code: str, /, *inputs: Value, like: Sequence[Like] | None = None, **options: Any) -> list[Value]:
        """Build a custom operator whose options are a FlexBuffer map. It needs custom operators to be allowed."""
        attrs = {"key": OperatorKey.for_tensorflow_op(code), "options": options}
        return self.emit("tfl.CUSTOM", inputs, self._new_values(like), attrs, pure=False)

    def finish(
        self, name: str, inputs: Sequence[Value], outputs: Sequence[Value], attrs: dict[str, Any]
    ) -> list[Value]:
        operator = registry.find(registry.full_name(name))
        if operator is None or operator.lowering is None:
            raise Unsupported(f"no builtin does {name.rpartition('.')[2]} with these inputs and attributes")
        self.sizes.note(inputs)
        if not operator.effect and (empty := self._empty_results(inputs, outputs)):
            return empty
        outer, self.expected = self.expected, outputs
        try:
            results = operator.lowering(attrs, self, *inputs)
        finally:
            self.expected = outer
        return as_values(results)

    def prepare_inputs(self, node: Node, inputs: list[Value]) -> list[Value]:
        """Compute shape vectors afresh from what is known of them. The source's own arithmetic is then unused."""
        if node.outputs and node.output.partial is not None and _holds_sizes(node.output):
            return inputs
        for index, value in enumerate(inputs):
            if value.partial is not None and value.partial.ndim <= 1 and _holds_sizes(value):
                with contextlib.suppress(UnknownSize):
                    inputs[index] = self.value(value.partial.tolist(), value.dtype)
        return inputs

    def _empty_results(self, inputs: Sequence[Value], outputs: Sequence[Value]) -> list[Value]:
        """The outputs, if they are empty at every size. Some kernels refuse such tensors, or divide by their sizes."""
        if self._is_filling or not any(map(_is_always_empty, inputs)) or not all(map(_is_always_empty, outputs)):
            return []
        # Filling may itself take operators on empty tensors.
        self._is_filling = True
        try:
            return [self.tf.Fill(list(value.dims), self.constant(0, value.dtype)) for value in outputs]
        except Unsupported:
            return []
        finally:
            self._is_filling = False

    def _builtin_inputs(self, declared: Builtin, inputs: Sequence[Any]) -> list[Value]:
        """Plain numbers among the data take the type of the data."""
        data_type = next((item.dtype for item in inputs[declared.data] if isinstance(item, Value)), None)
        positions = range(len(inputs))[declared.data]
        return [self.value(item, data_type if index in positions else None) for index, item in enumerate(inputs)]

    def _new_values(self, like: Sequence[Like] | None) -> list[Value]:
        return [
            Value(
                model.dtype, None if model.shape is None else tuple(map(as_size, model.shape)), "", model.quantization
            )
            for model in (self.expected if like is None else like)
        ]

    def _narrow(self, value: Value, dtype: DType) -> Value:
        narrowed = self.cast(value, dtype)
        if narrowed is not value and dtype.is_float and narrowed.producer is not None and not narrowed.uses:
            narrowed.producer.incidental = True
        return narrowed


def _wider(declared: Builtin, dtype: DType) -> DType:
    for candidate in (*_WIDER.get(dtype, ()), *(_HOLDS.get(dtype, ()) if declared.selects else ())):
        if candidate in declared.types:
            return candidate
    raise Unsupported(f"{declared.name} does not take {dtype}")


def _is_always_empty(value: Value) -> bool:
    return 0 in (value.shape or ()) and not value.dtype.numpy.hasobject


def _holds_sizes(value: Value) -> bool:
    """They are computed in int32, which must not overflow where the source does not."""
    return (have_formulas if value.dtype is t.INT32 else fit_int32)(value.known_elements() or ())
