"""One call of a layer on tensors, which binds the file's arguments and options to the layer's function."""

from __future__ import annotations

import copy
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np

from tflite_exporter.operators.core.builder import Builder
from tflite_exporter.operators.core.source_builder import SourceBuilder
from tflite_exporter.readers.keras.layer_tree import Layer, errors_of
from tflite_exporter.readers.keras.signatures import Function, not_understood
from tflite_exporter.readers.keras.storage import Release
from tflite_exporter.readers.keras.values import Tensor, fits, is_operand, leaves, map_leaves
from tflite_exporter.schema.errors import ConverterError, InvalidNode, Unsupported
from tflite_exporter.schema.ir import dtypes
from tflite_exporter.schema.ir.constant import Constant
from tflite_exporter.schema.ir.dims import Dim, Size, may_equal, shape_text
from tflite_exporter.schema.ir.dtypes import Array
from tflite_exporter.schema.ir.graph import Graph, Value
from tflite_exporter.schema.keywords import Keywords

MAX_CALLS = 100_000
CALLED_IN_TRAINING = "it is called with training=True; build the model without that, and save it again"
_BOOKKEEPING = ("autocast", "batch_input_shape", "batch_shape", "dtype", "input_shape", "name", "trainable")
# Keras adds a low-rank adaptation to the kernel when it saves an archive.
_TRAINING = ("dropout", "lora_alpha", "lora_rank", "recurrent_dropout", "seed")
_TRAINING_SUFFIXES = ("_initializer", "_regularizer", "_constraint")
_keywords = cache(Keywords)


class Assembly:
    """The state that all layer calls share while one model's graph is built."""

    def __init__(self, release: Release) -> None:
        self.release = release
        self.calls = 0
        self.warnings: dict[str, None] = {}
        # The formulas that were read from bytecode, each with the names of its layers.
        self.formulas: dict[str, dict[str, None]] = {}
        self.initializer = SourceBuilder(Graph("initializer"))
        self.variable_names: dict[object, str] = {}
        # Keras computes some functions of integers in float64, for which the runtime has no arithmetic. This maps each
        # such result to the same result in float32, which later operators use instead.
        self.float32_forms: dict[Value, Value] = {}
        # The outputs of the outermost Sequential's layers, which the user may choose from.
        self.layer_outputs: dict[str, list[Tensor]] = {}


class LayerCall:
    """The context that is passed to the function which builds a layer.

    `b` and `tf` add nodes to the graph. `tensors` has the call's arguments with their masks, by parameter name.
    """

    def __init__(self, assembly: Assembly, b: Builder, layer: Layer, scope: str, training: bool = False) -> None:
        self.assembly = assembly
        self.release = assembly.release
        self.keras3 = assembly.release.major >= 3
        self.b = b
        self.tf = b.tf
        self.layer = layer
        self.scope = scope
        self.training = training
        self.tensors: dict[str, Any] = {}
        # The mask that was given, or else that of the first argument, which has that argument's structure.
        self.mask: Any = None
        self.mask_is_argument = False
        # Inside TimeDistributed: the number of time steps that were merged into the batch axis.
        self.merged_steps: Size | None = None
        # The function that `apply` is building, if any.
        self.function: Function | None = None
        self._has_float64 = False

    def in_subgraph(self, b: Builder) -> LayerCall:
        """The same call, building in a subgraph."""
        other = copy.copy(self)
        other.b, other.tf = b, b.tf
        return other

    def inside(self, layer: Layer) -> LayerCall:
        """The context for a call of `layer` from within this one."""
        scope = f"{self.scope}/{layer.name}" if self.scope else layer.name
        inner = LayerCall(self.assembly, self.b, layer, scope, self.training)
        inner.merged_steps = self.merged_steps
        return inner

    def run(self, layer: Layer, /, *args: Any, **kwargs: Any) -> list[Tensor]:
        """Call another layer on `Tensor`s."""
        try:
            return self.inside(layer).invoke(args, kwargs)
        finally:
            self.b.scope = self.scope

    def warn_of_change(self, what: str) -> None:
        """Warn that `what` follows the current Keras, and that the release which saved the file may have differed."""
        advice = f"Keras {self.release.text}, which saved the file, may differ, so compare the results with it"
        self.assembly.warnings[f"{what}, as in the current Keras; {advice}"] = None

    def tensor(self, item: Any, dtype: dtypes.DType | None = None) -> Value:
        """An operand as a value. Numbers are cast as a tensor would be, and are never float64 unless `dtype` is."""
        if any(isinstance(leaf, Value | Dim) for leaf in leaves(item)):
            value = self.b.value(item)
            return self.b.cast(value, dtype or value.dtype)
        array = np.asarray(item)
        if array.dtype.kind not in "biuf" or (dtype is not None and dtype.numpy.hasobject):
            raise InvalidNode(f"{item!r:.80} cannot be a tensor of {dtype or 'numbers'}")
        if dtype is None and array.dtype == np.float64:
            dtype = dtypes.FLOAT32
        elif dtype is None and array.dtype == np.int64 and not isinstance(item, np.ndarray):
            dtype = dtypes.INT32 if np.array_equal(array, array.astype(np.int32)) else dtypes.INT64
        with np.errstate(all="ignore"):
            return self.b.constant(array.astype(dtype.numpy) if dtype else array)

    def real(self, x: Value) -> Value:
        """Cast integers to float32. For 64-bit ones Keras 3 returns float64, so the call's results are cast to that."""
        if x.dtype.is_float or x.dtype.is_complex:
            return x
        self._has_float64 |= self.keras3 and x.dtype in (dtypes.INT64, dtypes.UINT64)
        return self.b.cast(x, dtypes.FLOAT32)

    def with_float32_form(self, x: Value, form: Value) -> Value:
        """Record `form` as the float32 equivalent of the float64 `x`, and return `x`."""
        self.assembly.float32_forms[x] = form
        return x

    def float32_form(self, x: Value) -> Value:
        """The float32 equivalent that was recorded for `x`, or else `x` itself."""
        if x in self.assembly.float32_forms:
            self.assembly.warnings["float64 results of integer arithmetic are computed in float32"] = None
        return self.assembly.float32_forms.get(x, x)

    def stored(self, name: str, shape: Sequence[Size | None]) -> Constant:
        """A weight, which must have this shape. None stands for any size."""
        if name not in self.layer.weights:
            raise InvalidNode(f"it has no weight {name}")
        weight = self.layer.weights[name]
        sizes = zip(weight.shape, shape, strict=False)
        if len(weight.shape) != len(shape) or not all(size is None or may_equal(own, size) for own, size in sizes):
            raise InvalidNode(f"its {name} has the shape {shape_text(weight.shape)}, but {shape_text(shape)} is needed")
        return weight.named(f"{self.scope}/{name}")

    def derived(self, name: str, array: Array) -> Constant:
        """Weights that were computed from the layer's own, under a name in its scope."""
        return Constant.of(array, dtypes.FLOAT32).named(f"{self.scope}/{name}")

    def weight(self, name: str, shape: Sequence[Size | None], reshaped: Sequence[int] | None = None) -> Value:
        """The `stored` weight as a value of the graph, reshaped if `reshaped` is given."""
        weight = stored = self.stored(name, shape)
        if reshaped is not None and tuple(reshaped) != stored.shape:
            weight = Constant(stored.dtype, tuple(reshaped), lambda: stored.array.reshape(tuple(reshaped)))
        value = self.b.constant(weight.named(stored.name))
        value.name = value.name or weight.name
        return self.layer.weight_changes[name](value) if name in self.layer.weight_changes else value

    def with_options(self, function: Callable[..., Any], options: Mapping[str, Any], /, *args: Any, **more: Any) -> Any:
        """Call `function` with the options that it declares. Any other option that may matter is an error."""
        keywords = _keywords(function)
        for name, given in options.items():
            if name in keywords.names:
                if not fits(function.__annotations__[name], given):
                    raise InvalidNode(f"its option {name} cannot be {given!r:.80}")
            elif not keywords.takes_any and given is not None:
                harmless = name in (*_BOOKKEEPING, *_TRAINING, *self.layer.kind.ignores)
                if not harmless and not name.endswith(_TRAINING_SUFFIXES):
                    raise not_understood(f"the option {name}={given!r}")
        return function(self, *args, **{**more, **keywords.bind(options, "its option")})

    def invoke(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> list[Tensor]:
        """Build this call's layer on these arguments, and return its outputs as a flat list."""
        self.b.scope = self.scope
        self.assembly.calls += 1
        with errors_of(self.layer):
            if self.assembly.calls > MAX_CALLS:
                raise ConverterError(f"the model is past the limit of {MAX_CALLS} layer calls")
            if self.layer.function is None:
                return self._build_layer(list(args), dict(kwargs))
            results = leaves(self.apply(self.layer.function, args, {**self.layer.options, **kwargs}))
            if not all(type(result) is Tensor for result in results):
                raise InvalidNode("its result is not a tensor")
            return results

    def apply(self, function: Function, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        """Call a function on `Tensor`s and plain values."""
        arguments = function.bind(args, kwargs)
        self._has_float64 = False
        values = {}
        for name, item in arguments.items():
            is_exact = function.build.__annotations__[name] == "Exact"
            values[name] = map_leaves(_value_of if is_exact else self._float32_argument, item)
        self.function = function
        result = function.build(self, **self._checked(function.build, values))
        self.function = None
        results = map_leaves(self._float64_result, result) if self._has_float64 else result
        return map_leaves(lambda leaf: _as_tensor(leaf, leaves(arguments) if function.passes_input else []), results)

    def _float32_argument(self, leaf: Any) -> Any:
        value = _value_of(leaf)
        self._has_float64 |= isinstance(value, Value) and value in self.assembly.float32_forms
        return self.float32_form(value) if isinstance(value, Value) else value

    def _float64_result(self, leaf: Any) -> Any:
        if isinstance(leaf, Value) and leaf.dtype is dtypes.FLOAT32:
            return self.with_float32_form(self.b.cast(leaf, dtypes.FLOAT64), leaf)
        return leaf

    def _checked(self, build: Callable[..., Any], arguments: Mapping[str, Any]) -> dict[str, Any]:
        """The arguments in the forms that the annotations ask for. None stands for a parameter's default."""
        checked = {}
        for name, item in arguments.items():
            annotation = build.__annotations__[name]
            if annotation.split(" | ")[0] in ("Value", "Real") and is_operand(item):
                item = self.real(self.tensor(item)) if annotation == "Real" else self.tensor(item)
            elif isinstance(item, np.ndarray) and not fits(annotation, item):
                item = item.tolist()
            if fits(annotation, item):
                checked[name] = item
            elif any(isinstance(leaf, Value | Dim) for leaf in leaves(item)):
                raise not_understood(f"a tensor or an unknown size as its argument {name}")
            elif item is not None:
                raise InvalidNode(f"its argument {name} cannot be {item!r:.80}")
        names = _keywords(build).positional[1:]
        for name in names[: len(names) - len(build.__defaults__ or ())]:
            if checked.get(name) is None:
                raise InvalidNode(f"its argument {name} is missing")
        return checked

    def _build_layer(self, args: list[Any], kwargs: dict[str, Any]) -> list[Tensor]:
        kind, options = self.layer.kind, self.layer.options
        if (training := kwargs.pop("training", None)) is not None:
            self.training = bool(training)
        if self.training and kind.trains(options):
            raise Unsupported(CALLED_IN_TRAINING)
        names = _keywords(kind.build).positional[1:]
        declines_mask = not self.keras3 and kwargs.get("mask", True) is None
        given_mask = map_leaves(_value_of, kwargs.pop("mask", None))
        if kind.weights is None:
            args, kwargs = [[*args, *kwargs.values()]], {}
        if len(args) > len(names):
            raise not_understood(f"a call with {len(args)} arguments")
        for name, item in kwargs.items():
            if name not in names and item is not None:
                raise not_understood(f"the argument {name}")
        self.tensors = dict(zip(names, args, strict=False)) | {name: kwargs[name] for name in names if name in kwargs}
        self.mask_is_argument = any(mask is not None for mask in leaves(given_mask))
        self.mask = given_mask if self.mask_is_argument else self.mask_of(names[0])
        if declines_mask:
            self.mask = map_leaves(lambda mask: None, self.mask)
        values = self._checked(kind.build, map_leaves(self._unwrapped, self.tensors))
        options = {kind.renames.get(name, name): given for name, given in options.items()}
        results = leaves(self.with_options(kind.build, options, **values))
        tensors = [_as_tensor(result, leaves(self.tensors) if kind.passes_input else []) for result in results]
        for tensor in tensors if self._has_float64 else ():
            tensor.value = self._float64_result(tensor.value)
        for tensor in tensors if kind.keeps_mask else ():
            tensor.mask = tensor.mask or leaves(self.mask)[0]
        return tensors

    def mask_of(self, parameter: str) -> Any:
        return map_leaves(lambda leaf: leaf.mask if type(leaf) is Tensor else None, self.tensors.get(parameter))

    def _unwrapped(self, leaf: Any) -> Any:
        """The value of a `Tensor`, cast to float32 if the layer casts its inputs."""
        if type(leaf) is not Tensor:
            return leaf
        casts, value = self.layer.kind.casts, self.float32_form(leaf.value)
        if casts == "all" or (casts == "floats" and value.dtype.is_float):
            # Early releases store the type of a model's input as that of its first layer.
            if "float" not in self.layer.policy and not self.release.is_early and (self.keras3 or casts == "all"):
                raise not_understood(f"the option dtype={self.layer.policy!r}")
            return self.b.cast(value, dtypes.FLOAT32)
        return value


def _value_of(leaf: Any) -> Any:
    return leaf.value if type(leaf) is Tensor else leaf


def _as_tensor(result: Any, inputs: Sequence[Any]) -> Any:
    """Wrap a `Value` in a `Tensor`. If one of `inputs` holds that value, return it instead, with its mask."""
    if not isinstance(result, Value):
        return result
    return next((item for item in inputs if type(item) is Tensor and item.value is result), None) or Tensor(result)
