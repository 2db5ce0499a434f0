"""The table of the functions that the reader knows, each under its names and with the parameters that it has there.

A name starts with `tf.` for TensorFlow, `ops.` for `keras.ops`, `K.` for `keras.backend`, `activations.` for
`keras.activations`, or `applications.` for `keras.applications`.
"""

from __future__ import annotations

import ast
import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

from tflite_exporter.schema.errors import InternalError, Unsupported

Build = TypeVar("Build", bound=Callable[..., Any])
_OLD_KEYWORDS = {"keep_dims": "keepdims"} | dict.fromkeys(
    ("dim", "dimension", "reduction_indices", "squeeze_dims"), "axis"
)
# The functions of `tf.compat.v1` that equal those of TensorFlow 2. Others, such as `where` and `image.resize`, differ.
_SAME_IN_VERSION_1 = (
    "argmax argmin convert_to_tensor crelu depth_to_space expand_dims floor_div gather gather_nd log_softmax norm "
    "ones_like pad reduce_all reduce_any reduce_logsumexp reduce_max reduce_mean reduce_min reduce_prod reduce_sum "
    "shape size softmax space_to_depth squeeze transpose zeros_like image.resize_bilinear image.resize_nearest_neighbor"
)
# The substitutions that `short_name` applies to the start of a path, in this order.
_MODULES = (
    (r"tensorflow\b", "tf"),
    (r"numpy\b", "np"),
    (r"(tf\.(python\.)?keras|tf_keras|keras_core|keras)(\.src|\._legacy)?\b", "keras"),
    (r"keras(\.legacy)?\.backend(\.tensorflow_backend)?\b", "K"),
    (r"keras\.ops(\.(core|linalg|math|nn|numpy))?\b", "ops"),
    (r"keras\.activations(\.activations)?\b", "activations"),
    (r"keras[._]applications\b", "applications"),
    (r"tf\.python\.ops\.(gen_)?(math_ops|nn_impl|nn_ops)\.(\w+?)(_v2)?$", r"tf.\3"),
    (r"tf(\.compat\.v1)?\.(math|nn)\.", r"tf\1."),
    (rf"tf\.compat\.v1\.({'|'.join(_SAME_IN_VERSION_1.split())})$", r"tf.\1"),
)


def not_understood(what: str) -> Unsupported:
    return Unsupported(f"{what} is not supported; export a SavedModel from Keras and convert that")


class Function(NamedTuple):
    """A function of TensorFlow or Keras, and the `build` function that makes its nodes.

    `parameters` are its names for the parameters of `build` after the `LayerCall`, in the same order. A parameter that
    `build` lacks must be left at its default. With `passes_input`, a result that is the first argument unchanged is the
    same tensor to Keras, and so still has its mask.
    """

    build: Callable[..., Any]
    parameters: Sequence[str]
    defaults: Mapping[str, Any]
    passes_input: bool
    # Whether it is from `keras.ops`, whose rules of type promotion differ from TensorFlow's.
    is_keras_op: bool

    def bind(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> dict[str, Any]:
        """The arguments under the names that `build` has for them."""
        named = {key: item for key, item in kwargs.items() if key not in _OLD_KEYWORDS}
        named |= {_OLD_KEYWORDS[key]: item for key, item in kwargs.items() if key in _OLD_KEYWORDS and item is not None}
        free = [name for name in self.parameters if name not in named]
        if len(args) > len(free):
            raise not_understood(f"a call with {len(args)} arguments")
        own_names = dict(zip(self.parameters, _parameters_of(self.build), strict=False))
        bound = {}
        for name, item in {**self.defaults, **named, **dict(zip(free, args, strict=False))}.items():
            if name in own_names:
                bound[own_names[name]] = item
            # Keras 2 also stores the defaults of arguments that were left out.
            elif name != "name" and item is not None and item is not False and not self._is_default(name, item):
                raise not_understood(f"the argument {name}={item!r:.80}")
        return bound

    def _is_default(self, name: str, given: Any) -> bool:
        return name in self.defaults and type(given) is type(self.defaults[name]) and given == self.defaults[name]


FUNCTIONS: dict[str, Function] = {}


def _parameters_of(build: Callable[..., Any]) -> list[str]:
    return inspect.getargs(build.__code__).args[1:]


def function(*signatures: str, passes_input: bool = False) -> Callable[[Build], Build]:
    """A signature is written as `tf.abs ops.abs(x, axis=-1)`. Without brackets, the parameters are those of `build`."""

    def register(build: Build) -> Build:
        for signature in signatures:
            names, has_parameters, listing = signature.removesuffix(")").partition("(")
            words = [word.partition("=") for word in listing.split(", ")]
            parameters = [name for name, _, _ in words] if has_parameters else _parameters_of(build)
            defaults = {name: ast.literal_eval(text) for name, _, text in words if text}
            for name in names.split():
                if name in FUNCTIONS:
                    raise InternalError(f"the function {name} is registered twice")
                FUNCTIONS[name] = Function(build, parameters, defaults, passes_input, name.startswith("ops."))
        return build

    return register


def short_name(path: str) -> str:
    """The table's name for a path such as `tensorflow.keras.backend.sum`."""
    for module, short in _MODULES:
        path = re.sub(f"^{module}", short, path)
    return path


def operation_name(class_name: str, module: str) -> str | None:
    """The function that a class of `keras.ops` stands for. An HDF5 file has no module for it."""
    package = "activations" if class_name in ("ReLU", "Mish") else "ops"
    homes = [short_name(module)] if module else [package, "ops.image"]
    wanted = {f"{home}.{class_name.lower()}" for home in homes}
    return next((name for name in FUNCTIONS if name.replace("_", "") in wanted), None)
