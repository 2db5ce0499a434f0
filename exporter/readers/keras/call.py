"""A layer as the file describes it, and one call of it on tensors."""

from __future__ import annotations

import copy
import inspect
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

from tflite_exporter.operators.core.builder import Builder
from tflite_exporter.operators.core.source_builder import SourceBuilder
from tflite_exporter.readers.keras.kinds import Kind
from tflite_exporter.readers.keras.storage import Release
from tflite_exporter.readers.keras.values import Tensor, leaves, map_leaves
from tflite_exporter.schema.errors import MALFORMED, ConverterError, InvalidNode, Unsupported
from tflite_exporter.schema.ir import dtypes
from tflite_exporter.schema.ir.constant import Constant
from tflite_exporter.schema.ir.dims import Size, may_equal, shape_text
from tflite_exporter.schema.ir.graph import Graph, Value

if TYPE_CHECKING:
    from tflite_exporter.readers.keras.network import Network

MAX_CALLS = 100_000
_BOOKKEEPING = ("autocast", "batch_input_shape", "batch_shape", "dtype", "input_shape", "name", "trainable")
# Keras adds a low-rank adaptation to the kernel when it saves an archive.
_TRAINING = ("dropout", "lora_alpha", "lora_rank", "recurrent_dropout", "seed")
_TRAINING_SUFFIXES = ("_initializer", "_regularizer", "_constraint")
_OPTION_TYPES: dict[str, tuple[type, ...]] = {
    "bool": (bool, int),
    "float": (float, int),
    "int": (int,),
    "None": (type(None),),
    "str": (str,),
}


class Layer:
    """A layer, an operator stored as one, or a model. A model has `members`, and a wrapper has `parts`."""

    def __init__(self, class_name: str, kind: Kind) -> None:
        self.class_name = class_name
        self.name = class_name.lower()
        self.kind = kind
        self.options: dict[str, Any] = {}
        # Where a layer that several models share is first mentioned.
        self.original = self
        self.built_for: Any = None
        self.is_operation = False
        # Its class or activations, if the reader lacks them.
        self.unknown: list[str] = []
        self.parts: dict[str, Layer] = {}
        self.members: list[Layer] = []
        self.network: Network | None = None
        self.weights: dict[str, Constant] = {}

    def __str__(self) -> str:
        return f"layer {self.name!r} ({self.class_name})"


class LayerError(ConverterError):
    """It names its layer already."""


def layer_error(layer: Layer, error: Exception) -> LayerError:
    if isinstance(error, LayerError):
        return error
    if isinstance(error, Unsupported):
        return LayerError(f"{layer}: {error}")
    cause = error if isinstance(error, ConverterError) else f"{type(error).__name__}: {error}"
    if isinstance(error, InvalidNode) or not isinstance(error, ConverterError):
        return LayerError(f"{layer}: its configuration, inputs and weights do not fit ({cause}); save the model again")
    return LayerError(f"{layer}: {cause}")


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


class _Parameters(NamedTuple):
    arguments: list[str]
    options: dict[str, tuple[type, ...] | None]
    required: list[str]
    takes_any_option: bool


@cache
def _parameters(function: Callable[..., Any]) -> _Parameters:
    """Those after the `Call`. An option's annotation says what it accepts, if it names only plain types."""
    given = list(inspect.signature(function).parameters.values())[1:]
    options = [item for item in given if item.kind is item.KEYWORD_ONLY]
    types = {item.name: [_OPTION_TYPES.get(name) for name in item.annotation.split(" | ")] for item in options}
    return _Parameters(
        [item.name for item in given if item.kind is item.POSITIONAL_OR_KEYWORD],
        {name: None if None in parts else sum(filter(None, parts), ()) for name, parts in types.items()},
        [item.name for item in options if item.default is item.empty],
        any(item.kind is item.VAR_KEYWORD for item in given),
    )


def not_understood(what: str) -> Unsupported:
    return Unsupported(f"{what} is not supported; export a SavedModel from Keras and convert that")


class Call:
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

    def on(self, b: Builder) -> Call:
        """The same call, building in a subgraph."""
        other = copy.copy(self)
        other.b, other.tf = b, b.tf
        return other

    def inside(self, layer: Layer) -> Call:
        scope = f"{self.scope}/{layer.name}" if self.scope else layer.name
        return Call(self.assembly, self.b, layer, scope, self.training)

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
        weight = self.layer.weights[name]
        sizes = zip(weight.shape, shape, strict=False)
        if len(weight.shape) != len(shape) or not all(size is None or may_equal(own, size) for own, size in sizes):
            raise InvalidNode(f"its {name} has the shape {shape_text(weight.shape)}, but {shape_text(shape)} is needed")
        return weight

    def weight(self, name: str, shape: Sequence[Size | None], reshaped: Sequence[int] | None = None) -> Value:
        """The same as a value, perhaps in another shape."""
        weight = stored = self.stored(name, shape)
        if reshaped is not None and tuple(reshaped) != stored.shape:
            weight = Constant(stored.dtype, tuple(reshaped), lambda: stored.array.reshape(tuple(reshaped)))
        value = self.b.constant(weight.named(f"{self.scope}/{name}"))
        value.name = value.name or weight.name
        return value

    def with_options(self, function: Callable[..., Any], options: Mapping[str, Any], /, *args: Any, **more: Any) -> Any:
        """Call a function with the options that it names. Any other that could matter is an error."""
        parameters = _parameters(function)
        for name, given in options.items():
            if name in parameters.options:
                accepted = parameters.options[name]
                if accepted is not None and type(given) not in accepted:
                    raise InvalidNode(f"its option {name} cannot be {given!r}")
            elif not parameters.takes_any_option:
                harmless = name in (*_BOOKKEEPING, *_TRAINING, *self.layer.kind.ignores)
                if not harmless and not name.endswith(_TRAINING_SUFFIXES) and given is not None:
                    raise not_understood(f"the option {name}={given!r}")
                continue
            more[name] = given
        if missing := [name for name in parameters.required if name not in more]:
            raise InvalidNode(f"its option {missing[0]} is missing")
        return function(self, *args, **more)

    def invoke(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> list[Tensor]:
        self.b.scope = self.scope
        self.assembly.calls += 1
        try:
            if self.assembly.calls > MAX_CALLS:
                raise ConverterError(f"the model is past the limit of {MAX_CALLS} layer calls")
            is_registered = self.layer.kind.weights is None
            build = self._operation if self.layer.is_operation and not is_registered else self._layer
            results = leaves(build(list(args), dict(kwargs)))
        except (ConverterError, *MALFORMED) as error:
            raise layer_error(self.layer, error) from error
        mask = leaves(self.mask)[0] if self.layer.kind.keeps_mask else None
        return [result if type(result) is Tensor else Tensor(result, mask) for result in results]

    def _operation(self, args: list[Any], kwargs: dict[str, Any]) -> Any:
        build = self.layer.kind.build
        given = map_leaves(self._unwrapped, {**self.layer.options, **kwargs})
        parameters = _parameters(build)
        known = given if parameters.takes_any_option else [*parameters.arguments, *parameters.options]
        for name, item in given.items():
            # Keras 2 also stores the defaults of arguments that were left out.
            if name not in known and name != "name" and item is not None and item is not False:
                raise not_understood(f"the argument {name}={item!r}")
        named = {name: item for name, item in given.items() if name in known}
        return build(self, *map_leaves(self._unwrapped, args), **named)

    def _layer(self, args: list[Any], kwargs: dict[str, Any]) -> Any:
        kind, options = self.layer.kind, self.layer.options
        if (training := kwargs.pop("training", None)) is not None:
            self.training = bool(training)
        if self.training and kind.trains(options):
            raise Unsupported("it is called with training=True; build the model without that, and save it again")
        names = _parameters(kind.build).arguments
        declines_mask = not self.keras3 and kwargs.get("mask", True) is None
        given_mask = map_leaves(lambda leaf: leaf.value if type(leaf) is Tensor else leaf, kwargs.pop("mask", None))
        if kind.weights is None:
            args, kwargs = [[*args, *kwargs.values()]], {}
        if len(args) > len(names):
            raise InvalidNode(f"it is called with {len(args)} arguments")
        arguments = {**dict(zip(names, args, strict=False)), **kwargs}
        for name, item in arguments.items():
            if name not in names and item is not None:
                raise not_understood(f"the argument {name}")
        self.masks = map_leaves(self._mask_of, arguments)
        self.mask_is_argument = any(leaves(given_mask))
        self.mask = given_mask if self.mask_is_argument else self.masks[names[0]]
        if declines_mask:
            self.mask = map_leaves(lambda mask: None, self.mask)
        values = {name: map_leaves(self._unwrapped, item) for name, item in arguments.items() if name in names}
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
