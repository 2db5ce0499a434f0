"""Tells Keras's built-in ("stock") classes and functions from custom ones that have the same name."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from tflite_exporter.readers.keras.signatures import FUNCTIONS, short_name
from tflite_exporter.readers.keras.storage import Release
from tflite_exporter.readers.keras.values import field

_PACKAGES = ("keras", "keras_core", "tensorflow", "tensorflow_model_optimization", "tf_keras")
_RECURRENT = "return_sequences go_backwards stateful"
# The options that every release stores for a class. An HDF5 file has no other sign of whose class it is.
_ALWAYS_STORED = {
    r"Dense": "units activation use_bias kernel_initializer",
    r"EinsumDense": "equation output_shape bias_axes activation",
    r"Embedding": "input_dim output_dim mask_zero embeddings_initializer",
    r"Lambda": "function",
    r"LayerScale": "init_values projection_dim",
    r"Masking": "mask_value",
    r"(Depthwise|Separable)?Conv(olution)?\dD(Transpose)?|LocallyConnected\dD": "kernel_size strides padding use_bias",
    r"(Max|Average)Pooling\dD": "pool_size strides padding",
    r"Global\w+Pooling[23]D|Adaptive\w+": "data_format",
    r"(Sync)?BatchNormalization(V\d)?": "axis momentum epsilon center scale",
    r"LayerNormalization": "axis epsilon center scale gamma_initializer",
    r"GroupNormalization": "groups axis epsilon center scale gamma_initializer",
    r"RMSNormalization": "axis epsilon",
    r"SpectralNormalization": "layer power_iterations",
    r"Concatenate|Normalization|Softmax|UnitNormalization": "axis",
    r"Dot": "axes normalize",
    r"(Additive)?Attention": "use_scale",
    r"MultiHeadAttention": "num_heads key_dim value_dim use_bias output_shape attention_axes",
    r"GroupedQueryAttention": "head_dim num_query_heads num_key_value_heads use_bias",
    r"SimpleRNN|GRU|LSTM": f"{_RECURRENT} units activation use_bias",
    r"RNN|ConvLSTM\dD": _RECURRENT,
    r"(SimpleRNN|GRU|LSTM)Cell": "units activation use_bias recurrent_initializer",
    r"Bidirectional": "layer merge_mode",
    r"ReLU": "max_value",
    r"LeakyReLU": "alpha|negative_slope",
    r"ELU": "alpha",
    r"PReLU": "shared_axes alpha_initializer",
    r"ThresholdedReLU": "theta",
    r"\w*Dropout(\dD)?": "rate",
    r"GaussianNoise": "stddev",
    r"ActivityRegularization": "l1 l2",
    r"Rescaling": "scale offset",
    r"Resizing": "height width interpolation",
    r"Random(?!Crop)\w+|AugMix|CutMix|MixUp|RandAugment|Solarization": "seed",
}
# The first release that has each activation. In a file from an earlier release, the name is a custom function's.
_ACTIVATIONS_OF_KERAS_2 = dict.fromkeys(
    (
        "elu",
        "exponential",
        "hard_sigmoid",
        "linear",
        "relu",
        "selu",
        "sigmoid",
        "softmax",
        "softplus",
        "softsign",
        "tanh",
    ),
    (2, 0),
) | {"swish": (2, 2), "gelu": (2, 4), "mish": (2, 12)}
# Keras 2 stores these functions of `tf.nn` by name alone.
_ACTIVATIONS_OF_TENSORFLOW = ("leaky_relu", "log_sigmoid", "log_softmax", "relu6", "silu", "softmax")


def is_stock_class(stored: Mapping[str, Any], config: Mapping[str, Any]) -> bool:
    if "module" in stored:
        return str(stored["module"]).partition(".")[0] in _PACKAGES
    rows = (keys for classes, keys in _ALWAYS_STORED.items() if re.fullmatch(classes, stored["class_name"]))
    return all(not config.keys().isdisjoint(key.split("|")) for key in next(rows, "").split())


def function_name(stored: Any) -> str | None:
    """The name under which a file stores a function, without its module. It is None for a layer."""
    if not isinstance(stored, dict):
        return str(stored)
    kind, config = field(stored, "class_name", str), stored.get("config")
    if kind == "function":
        return str(config.get("value") if isinstance(config, dict) else config)
    return "<lambda>" if kind == "__lambda__" else None


def is_bytecode(stored: Any) -> bool:
    return isinstance(stored, dict) and stored.get("class_name") == "__lambda__"


def stock_function(stored: Any, release: Release) -> str | None:
    """The table's name for a stored function, or None if it is the author's own or one that the table lacks."""
    name = function_name(stored) or ""
    # Older releases record the module of the class `function`, which is `builtins`, and not the function's own.
    module = stored.get("module", "builtins") if isinstance(stored, dict) else "builtins"
    if module != "builtins":
        # An author's module may well be called `ops` or `activations`.
        is_stock = str(module).partition(".")[0] in (*_PACKAGES, "keras_applications")
        path = short_name(f"{module}.{name}") if is_stock else ""
    elif release.major >= 3 or (release.major, release.minor) >= _ACTIVATIONS_OF_KERAS_2.get(name, (3, 0)):
        path = f"activations.{name}"
    else:
        path = f"tf.{name.removesuffix('_v2')}" if name.removesuffix("_v2") in _ACTIVATIONS_OF_TENSORFLOW else ""
    return path if path in FUNCTIONS else None
