"""Parses a model's configuration into a tree of layers. It only looks names up, and never imports or runs any."""

from __future__ import annotations

from types import NoneType
from typing import Any

from tflite_exporter.readers.keras import functions, kinds, layers  # noqa: F401
from tflite_exporter.readers.keras.custom import find_custom
from tflite_exporter.readers.keras.kinds import Kind
from tflite_exporter.readers.keras.layer_tree import Layer, errors_of
from tflite_exporter.readers.keras.layers.lambda_layer import obstacle
from tflite_exporter.readers.keras.layers.registered import custom_kind
from tflite_exporter.readers.keras.network import parse_network, run_functional, run_sequential
from tflite_exporter.readers.keras.signatures import FUNCTIONS, operation_name, short_name
from tflite_exporter.readers.keras.stock import function_name, is_bytecode, is_stock_class, stock_function
from tflite_exporter.readers.keras.storage import Release
from tflite_exporter.readers.keras.values import decode, field
from tflite_exporter.schema.errors import ConverterError

MAX_LAYER_DEPTH = 32
_TF_FUNCTION_LAYERS = ("TFOpLambda", "SlicingOpLambda")
_MODELS = {
    "Functional": Kind(run_functional, casts="none"),
    "Model": Kind(run_functional, casts="none"),
    "Sequential": Kind(run_sequential, casts="none"),
}
_UNKNOWN = Kind(lambda: None, weights=None)
_OPERATION = Kind(lambda: None)
_OTHER_FLOATS = ("bfloat16", "float16", "float64", "mixed_bfloat16", "mixed_float16")


def parse_model(stored: Any, release: Release) -> tuple[Layer, list[str]]:
    """The outermost layer, and warnings."""
    parser = _Parser(release)
    root = parser.parse(stored, 0)
    return root, [f"layers with the dtype {policy} compute in float32" for policy in parser.policies]


def check_known(root: Layer) -> None:
    """Raise one error that lists every unsupported layer or function that the outputs need."""
    users: dict[str, list[str]] = {}
    needed = [root]
    seen = {root}
    for layer in needed:
        for what in layer.unknown:
            users.setdefault(what, []).append(repr(layer.name))
        members = [step.layer for step in layer.network.steps] if layer.network else layer.members
        needed += dict.fromkeys(inner for inner in (*members, *layer.parts.values()) if inner not in seen)
        seen.update(members, layer.parts.values())
    if users:
        listing = "; ".join(f"{what} in {', '.join(dict.fromkeys(names))}" for what, names in users.items())
        raise ConverterError(
            f"the model has custom or unsupported layers, and code from a file is never run: {listing}. "
            "Name the module that defines them with --custom-code, export a SavedModel from Keras and convert that, "
            "or define each with tflite_exporter.register_keras_layer"
        )


class _Parser:
    def __init__(self, release: Release) -> None:
        self._release = release
        self.policies: dict[str, None] = {}

    def parse(self, stored: Any, depth: int) -> Layer:
        if depth > MAX_LAYER_DEPTH:
            raise ConverterError(f"its layers are nested more than {MAX_LAYER_DEPTH} levels deep, which is the limit")
        if not isinstance(stored, dict) or not isinstance(stored.get("class_name"), str):
            raise ConverterError("its configuration has an entry with no class_name; name a file from model.save")
        layer = Layer(stored["class_name"], _UNKNOWN)
        with errors_of(layer):
            self._fill(layer, stored, depth)
        return layer

    def _fill(self, layer: Layer, stored: dict[str, Any], depth: int) -> None:
        # Before Keras 2.2.3 a Sequential's configuration is its list of layers.
        config = field(stored, "config", dict, list)
        config = {"layers": config} if isinstance(config, list) else config
        layer.name = str(config.get("name") or stored.get("name") or layer.name)
        layer.options = {key: decode(item) for key, item in config.items()}
        layer.built_for = decode((field(stored, "build_config", dict, NoneType) or {}).get("input_shape"))
        layer.is_marked_shared = "shared_object_id" in stored
        layer.kind = self._kind(layer, stored, config)
        if layer.kind in _MODELS.values():
            layer.members = [self.parse(member, depth + 1) for member in field(config, "layers", list)]
            if layer.kind.build is run_functional:
                layer.network = parse_network(layer, config, self._release)
        elif layer.kind.weights is not None and layer.function is None:
            layer.policy = self._policy(config.get("dtype"))
            layer.weight_names = layer.kind.weights(layer.options)
            parts = {**layer.kind.parts(layer.options), **self._activation_layers(layer)}
            layer.parts = {path: self.parse(part, depth + 1) for path, part in parts.items()}

    def _is_operation(self, stored: dict[str, Any], config: dict[str, Any]) -> bool:
        """Whether this is one of `keras.ops`, which share class names such as `Add` with layers."""
        if "module" in stored:
            return str(stored["module"]).startswith(("keras.src.ops", "keras.ops", "keras.src.activations"))
        is_known = operation_name(stored["class_name"], "") is not None
        return self._release.major >= 3 and "trainable" not in config and is_known

    def _kind(self, layer: Layer, stored: dict[str, Any], config: dict[str, Any]) -> Kind:
        name, kind = layer.class_name, None
        layer.is_operation = name in _TF_FUNCTION_LAYERS or self._is_operation(stored, config)
        if name in _TF_FUNCTION_LAYERS:
            path = field(layer.options, "function", str)
            name = path if path.startswith("keras.") else f"tf.{path}"
            layer.function, layer.options = FUNCTIONS.get(short_name(name)), {}
        elif layer.is_operation:
            layer.function = FUNCTIONS.get(operation_name(name, str(stored.get("module", ""))) or "")
            name = f"keras.ops.{name}"
        elif is_stock_class(stored, config):
            kind = _MODELS.get(name) or kinds.LAYERS.get(name)
        if layer.function is not None:
            return _OPERATION
        # An HDF5 file does not say where a class is from, so there a registered layer overrides a built-in one.
        may_be_custom = kind is None or "module" not in stored or name == "Lambda"
        if may_be_custom and (custom := find_custom(layer.name if name == "Lambda" else name)):
            return custom_kind(custom)
        if kind is None:
            layer.unknown.append(f"a {name} that is not Keras's own" if name in kinds.LAYERS else name)
        elif name == "Lambda":
            self._check_function(layer, "function")
            if layer.options.get("mask") is not None:
                self._check_function(layer, "mask")
        return kind or _UNKNOWN

    def _check_function(self, layer: Layer, option: str) -> None:
        if reason := obstacle(layer.options, option, self._release):
            layer.unknown.append(reason)

    def _activation_layers(self, layer: Layer) -> dict[str, Any]:
        """The activations that are given as layers. Those that are unknown functions are added to `layer.unknown`."""
        found = {}
        for key in ("activation", "recurrent_activation"):
            if (given := layer.options.get(key)) is None:
                continue
            name = function_name(given)
            if name is None:
                found[key] = given
            elif find_custom(name) is not None:
                continue
            elif is_bytecode(given):
                self._check_function(layer, key)
            elif stock_function(given, self._release) is None:
                layer.unknown.append(f"the activation {name}")
        return found

    def _policy(self, stored: Any) -> str:
        config = field(stored, "config", dict) if isinstance(stored, dict) else {"name": stored}
        policy = field(config, "name", str, NoneType) or "float32"
        if "_from_" in policy or config.get("mode"):
            raise ConverterError("Keras has quantized it; convert the float model, which can be quantized here")
        if policy in _OTHER_FLOATS:
            self.policies[policy] = None
        return policy
