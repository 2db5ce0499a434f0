"""Parses a model's configuration into a tree of layers. It only looks names up, and never imports or runs any."""

from __future__ import annotations

from types import NoneType
from typing import Any

from tflite_exporter.readers.keras import kinds
from tflite_exporter.readers.keras.custom import find_custom
from tflite_exporter.readers.keras.kinds import Kind
from tflite_exporter.readers.keras.layer_tree import Layer, errors_of
from tflite_exporter.readers.keras.layers.activations import activation_name, find_activation
from tflite_exporter.readers.keras.layers.registered import custom_kind
from tflite_exporter.readers.keras.network import parse_network, run_functional, run_sequential
from tflite_exporter.readers.keras.storage import Release
from tflite_exporter.readers.keras.values import decode, field
from tflite_exporter.schema.errors import ConverterError

MAX_LAYER_DEPTH = 32
_KERAS_PACKAGES = ("keras", "keras_core", "tensorflow", "tf_keras")
_TF_FUNCTION_LAYERS = ("TFOpLambda", "SlicingOpLambda")
_TF_MODULES = ("", "__operators__", "image", "linalg", "math", "nn")
# Keras stores some functions under their TensorFlow 1 names. Others of those, such as `where`, meant something else.
_SAME_IN_VERSION_1 = ("floor_div", "gather", "gather_nd", "norm", "pad", "shape", "size", "squeeze", "transpose")
_MODELS = {
    "Functional": Kind(run_functional, casts="none"),
    "Model": Kind(run_functional, casts="none"),
    "Sequential": Kind(run_sequential, casts="none"),
}
_UNKNOWN = Kind(lambda: None, weights=None)
_OTHER_FLOATS = ("bfloat16", "float16", "float64", "mixed_bfloat16", "mixed_float16")


def parse_model(stored: Any, release: Release) -> tuple[Layer, list[str]]:
    """The outermost layer, and warnings."""
    parser = _Parser(release)
    root = parser.parse(stored, 0)
    return root, [f"layers with the dtype {policy} compute in float32" for policy in parser.policies]


def check_known(root: Layer) -> None:
    """Name at once all that the outputs need and the reader lacks."""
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
            f"the model has custom, Lambda or unsupported layers, and code from a file is never run: {listing}. "
            "Export a SavedModel from Keras and convert that, or define each with tflite_exporter.register_keras_layer"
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
        layer.is_operation = self._is_operation(stored, config)
        layer.kind = self._kind(layer, stored)
        if layer.kind in _MODELS.values():
            layer.members = [self.parse(member, depth + 1) for member in field(config, "layers", list)]
            if layer.kind.build is run_functional:
                layer.network = parse_network(layer, config, self._release)
        elif layer.kind.weights is not None and not layer.is_operation:
            self._check_policy(config.get("dtype"))
            layer.weight_names = layer.kind.weights(layer.options)
            parts = {**layer.kind.parts(layer.options), **self._activation_layers(layer)}
            layer.parts = {path: self.parse(part, depth + 1) for path, part in parts.items()}

    def _is_operation(self, stored: dict[str, Any], config: dict[str, Any]) -> bool:
        """Whether this is one of `keras.ops`, which share class names such as `Add` with layers."""
        if "module" in stored:
            return str(stored["module"]).startswith(("keras.src.ops", "keras.ops", "keras.src.activations"))
        return self._release.major >= 3 and "trainable" not in config and stored["class_name"] in kinds.OPERATIONS

    def _kind(self, layer: Layer, stored: dict[str, Any]) -> Kind:
        name = layer.class_name
        is_built_in = str(stored.get("module", "keras")).partition(".")[0] in _KERAS_PACKAGES
        kind = None
        if name in _TF_FUNCTION_LAYERS:
            function = field(layer.options, "function", str)
            module, _, short_name = function.removeprefix("compat.v1.").rpartition(".")
            is_current = not function.startswith("compat.v1.") or short_name in _SAME_IN_VERSION_1
            build = kinds.OPERATIONS.get(short_name) if module in _TF_MODULES and is_current else None
            name = f"tf.{function}"
            kind = Kind(build, casts="none") if build else None
            layer.is_operation, layer.options = True, {}
        elif layer.is_operation:
            kind = Kind(kinds.OPERATIONS[name], casts="none") if name in kinds.OPERATIONS else None
            name = f"keras.ops.{name}"
        elif is_built_in:
            kind = _MODELS.get(name) or kinds.LAYERS.get(name)
        # An HDF5 file does not say where a class is from, so there the user's word counts for more than ours.
        may_be_custom = kind is None or "module" not in stored
        if may_be_custom and (custom := find_custom(layer.name if name == "Lambda" else name)):
            return custom_kind(custom)
        if kind is None:
            layer.unknown.append(name)
        return kind or _UNKNOWN

    def _activation_layers(self, layer: Layer) -> dict[str, Any]:
        """An activation is the name of a function, or a layer."""
        found = {}
        for key in ("activation", "recurrent_activation"):
            if (given := layer.options.get(key)) is None:
                continue
            name = activation_name(given)
            if name is None:
                found[key] = given
            elif find_activation(name, self._release) is None:
                layer.unknown.append(f"the activation {name}")
        return found

    def _check_policy(self, stored: Any) -> None:
        config = field(stored, "config", dict) if isinstance(stored, dict) else {"name": stored}
        policy = field(config, "name", str, NoneType) or ""
        if "_from_" in policy or config.get("mode"):
            raise ConverterError("Keras has quantized it; convert the float model, which can be quantized here")
        if policy in _OTHER_FLOATS:
            self.policies[policy] = None
