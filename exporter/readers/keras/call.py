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
from tflite_exporter.readers.keras.storage import Release
from tflite_exporter.readers.keras.values import Tensor, check_annotated, is_numbers, leaves, map_leaves
from tflite_exporter.schema.errors import ConverterError, InvalidNode, Unsupported
from tflite_exporter.schema.ir import dtypes
from tflite_exporter.schema.ir.constant import Constant
from tflite_exporter.schema.ir.dims import Size, may_equal, shape_text
from tflite_exporter.schema.ir.dtypes import Array
from tflite_exporter.schema.ir.graph import Graph, Value
from tflite_exporter.schema.keywords import Keywords

MAX_CALLS = 100_000
_BOOKKEEPING = ("autocast", "batch_input_shape", "batch_shape", "dtype", "input_shape", "name", "trainable")
# Keras adds a low-rank adaptation to the kernel when it saves an archive.
_TRAINING = ("dropout", "lora_alpha", "lora_rank", "recurrent_dropout", "seed")
_TRAINING_SUFFIXES = ("_initializer", "_regularizer", "_constraint")
_keywords = cache(Keywords)


class Assembly:
    """What the calls of one model share."""

    def __init__(self, release: Release) -> None:
        self.release = release
        self.calls = 0
        self.warnings: dict[str, None] = {}
        self.initializer = SourceBuilder(Graph("initializer"))
        self.variable_names: dict[object, str] = {}
        # Tensors that have lost their masks, for all layers that read them later.
        self.unmasked: set[Tensor] = set()
        # The outputs of the outermost Sequential's layers, which the user may choose from.
        self.layer_outputs: dict[str, list[Tensor]] = {}


def not_understood(what: str) -> Unsupported:
    return Unsupported(f"{what} is not supported; export a SavedModel from Keras and convert that")


class LayerCall:
    """What a layer's function builds with. `masks` has the masks of the arguments, by parameter."""

    def __init__(self, assembly: Assembly, b: Builder, layer: Layer, scope: str, training: bool = False) -> None:
        self.assembly = assembly
        self.release = assembly.release
        self.keras3 = assembly.release.major >= 3
        self.b = b
        self.tf = b.tf
        self.layer = layer
        self.scope = scope
        self.training = training
        self.masks: dict[str, Any] = {}
        # The mask that was given, or else that of the first argument, which has that argument's structure.
        self.mask: Any = None
        self.mask_is_argument = False

    def on(self, b: Builder) -> LayerCall:
        """The same call, building in a subgraph."""
        other = copy.copy(self)
        other.b, other.tf = b, b.tf
        return other

    def inside(self, layer: Layer) -> LayerCall:
        scope = f"{self.scope}/{layer.name}" if self.scope else layer.name
        return LayerCall(self.assembly, self.b, layer, scope, self.training)

    def run(self, layer: Layer, /, *args: Any, **kwargs: Any) -> list[Tensor]:
        """Call another layer on `Tensor`s."""
        try:
            return self.inside(layer).invoke(args, kwargs)
        finally:
            self.b.scope = self.scope

    def warn_of_change(self, what: str) -> None:
        """The layer computes what today's Keras makes of the file, which is not what its author may have seen."""
        advice = f"Keras {self.release.text}, which saved the file, may differ, so compare the results with it"
        self.assembly.warnings[f"{what}, as in the current Keras; {advice}"] = None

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
        """The same as a value, perhaps in another shape."""
        weight = stored = self.stored(name, shape)
        if reshaped is not None and tuple(reshaped) != stored.shape:
            weight = Constant(stored.dtype, tuple(reshaped), lambda: stored.array.reshape(tuple(reshaped)))
        value = self.b.constant(weight.named(stored.name))
        value.name = value.name or weight.name
        return value

    def with_options(self, function: Callable[..., Any], options: Mapping[str, Any], /, *args: Any, **more: Any) -> Any:
        """Call a function with the options that it names. Any other that could matter is an error."""
        keywords = _keywords(function)
        for name, given in options.items():
            if name in keywords.names:
                check_annotated(function, "option", name, given)
            elif not keywords.takes_any and given is not None:
                harmless = name in (*_BOOKKEEPING, *_TRAINING, *self.layer.kind.ignores)
                if not harmless and not name.endswith(_TRAINING_SUFFIXES):
                    raise not_understood(f"the option {name}={given!r}")
        return function(self, *args, **{**more, **keywords.bind(options, "its option")})

    def invoke(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> list[Tensor]:
        self.b.scope = self.scope
        self.assembly.calls += 1
        with errors_of(self.layer):
            if self.assembly.calls > MAX_CALLS:
                raise ConverterError(f"the model is past the limit of {MAX_CALLS} layer calls")
            is_registered = self.layer.kind.weights is None
            build = self._operation if self.layer.is_operation and not is_registered else self._layer
            results = leaves(build(list(args), dict(kwargs)))
        mask = leaves(self.mask)[0] if self.layer.kind.keeps_mask else None
        return [result if type(result) is Tensor else Tensor(result, mask) for result in results]

    def _bound(self, args: Sequence[Any], named: Mapping[str, Any]) -> dict[str, Any]:
        """Arguments by position and by name, all under the names of the function's parameters."""
        names = _keywords(self.layer.kind.build).positional[1:]
        if len(args) > len(names):
            raise not_understood(f"a call with {len(args)} arguments")
        return {**dict(zip(names, args, strict=False)), **named}

    def _checked(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        """The arguments with values for `Tensor`s, and for numbers where the function needs a tensor."""
        build = self.layer.kind.build
        names = _keywords(build).positional[1:]
        for name in names[: len(names) - len(build.__defaults__ or ())]:
            if arguments.get(name) is None:
                raise InvalidNode(f"its argument {name} is missing")
        values = {name: map_leaves(self._unwrapped, item) for name, item in arguments.items()}
        for name, item in values.items():
            if build.__annotations__.get(name) == "Value" and is_numbers(item):
                values[name] = self.b.value(item)
            # TensorFlow takes a tensor for nearly every number, and None for every default.
            elif item is not None and not isinstance(item, Value | np.ndarray):
                check_annotated(build, "argument", name, item)
        return values

    def _operation(self, args: list[Any], kwargs: dict[str, Any]) -> Any:
        keywords = _keywords(self.layer.kind.build)
        given = self._bound(args, {**self.layer.options, **kwargs})
        known = given if keywords.takes_any else [*keywords.positional[1:], *keywords.names]
        for name, item in given.items():
            # Keras 2 also stores the defaults of arguments that were left out.
            if name not in known and name != "name" and item is not None and item is not False:
                raise not_understood(f"the argument {name}={item!r}")
            if name in keywords.positional and isinstance(item, dict):
                raise InvalidNode(f"its argument {name} cannot be {item!r:.80}")
        keywords.bind(given, "its argument")
        return self.layer.kind.build(self, **self._checked({name: given[name] for name in given if name in known}))

    def _layer(self, args: list[Any], kwargs: dict[str, Any]) -> Any:
        kind, options = self.layer.kind, self.layer.options
        if (training := kwargs.pop("training", None)) is not None:
            self.training = bool(training)
        if self.training and kind.trains(options):
            raise Unsupported("it is called with training=True; build the model without that, and save it again")
        names = _keywords(kind.build).positional[1:]
        declines_mask = not self.keras3 and kwargs.get("mask", True) is None
        given_mask = map_leaves(lambda leaf: leaf.value if type(leaf) is Tensor else leaf, kwargs.pop("mask", None))
        if kind.weights is None:
            args, kwargs = [[*args, *kwargs.values()]], {}
        arguments = self._bound(args, kwargs)
        for name, item in arguments.items():
            if name not in names and item is not None:
                raise not_understood(f"the argument {name}")
        self.masks = map_leaves(self._mask_of, arguments)
        self.mask_is_argument = any(leaves(given_mask))
        self.mask = given_mask if self.mask_is_argument else self.masks.get(names[0])
        if declines_mask:
            self.mask = map_leaves(lambda mask: None, self.mask)
        values = self._checked({name: item for name, item in arguments.items() if name in names})
        options = {kind.renames.get(name, name): given for name, given in options.items()}
        return self.with_options(kind.build, options, **values)

    def _mask_of(self, leaf: Any) -> Value | None:
        return leaf.mask if type(leaf) is Tensor and leaf not in self.assembly.unmasked else None

    def _unwrapped(self, leaf: Any) -> Any:
        if type(leaf) is not Tensor:
            return leaf
        casts = self.layer.kind.casts
        if casts == "all" or (casts == "floats" and leaf.value.dtype.is_float):
            return self.b.cast(leaf.value, dtypes.FLOAT32)
        return leaf.value
