"""The transforms by name, and the binding of a transform string to their parameters."""

from __future__ import annotations

import inspect
import typing
from collections.abc import Callable, Sequence
from types import NoneType
from typing import Any, NamedTuple, TypeVar

from tflite_exporter.schema.errors import ConverterError, suggestion
from tflite_exporter.schema.keywords import Keywords
from tflite_exporter.transforms.grammar import Argument, TransformCall, error_at, parse_transforms

Function = TypeVar("Function", bound=Callable[..., Any])

_IGNORE_ERRORS = "ignore_errors"
_BOOLEANS = {"true": True, "1": True, "false": False, "0": False}
_PARSERS: dict[Any, tuple[Callable[[str], Any], str]] = {
    str: (str, "text"),
    int: (int, "a whole number"),
    float: (float, "a number"),
    bool: (_BOOLEANS.__getitem__, "true or false"),
}
_ONLY_IN_TENSORFLOW = (
    "add_default_attributes",
    "backport_tensor_array_v3",
    "flatten_atrous_conv",
    "freeze_requantization_ranges",
    "fuse_pad_and_conv",
    "fuse_resize_and_conv",
    "fuse_resize_pad_and_conv",
    "inline_partitionedcall",
    "quantize_nodes",
    "sparsify_gather",
)


class _Transform(NamedTuple):
    function: Callable[..., Any]
    keywords: Keywords
    # For each argument its type, and whether it may be repeated.
    kinds: dict[str, tuple[type, bool]]


class Step(NamedTuple):
    """`problem` says why a step that ignores errors cannot run."""

    name: str
    function: Callable[..., Any]
    arguments: dict[str, Any]
    ignore_errors: bool
    problem: str = ""


_transforms: dict[str, _Transform] = {}


def register_transform(function: Function) -> Function:
    """A decorator that offers `function(graph_def, context, *, arguments...)` under its own name.

    It edits the graph in place, or returns another. Each keyword-only parameter is an argument, annotated as `str`,
    `int`, `float` or `bool`, or as a `Sequence` of one of them if it may be repeated.
    """
    name = function.__name__
    if name in _transforms:
        raise ConverterError(f"a transform named {name!r} is registered already; give this one another name")
    keywords, hints = Keywords(inspect.unwrap(function)), typing.get_type_hints(function)
    kinds = {key: _kind(f"{name}: parameter {key!r}", hints.get(key, str)) for key in keywords.names}
    _transforms[name] = _Transform(function, keywords, kinds)
    return function


def transform_names() -> list[str]:
    return sorted(_transforms)


def _kind(label: str, hint: Any) -> tuple[type, bool]:
    kinds = [kind for kind in typing.get_args(hint) or [hint] if kind is not NoneType]
    if len(kinds) != 1 or kinds[0] not in _PARSERS:
        raise ConverterError(f"{label} must be a str, int, float or bool, or a Sequence of one of them")
    return kinds[0], typing.get_origin(hint) in (list, Sequence)


def plan_steps(text: str) -> list[Step]:
    """Check the whole string before any of it runs."""
    return [_plan(text, call) for call in parse_transforms(text)]


def _plan(text: str, call: TransformCall) -> Step:
    if call.name in _ONLY_IN_TENSORFLOW:
        raise error_at(text, call.position, f"TensorFlow's transform {call.name!r} is not offered here; leave it out")
    if call.name not in _transforms:
        hint = suggestion(call.name, _transforms) or f" The transforms are: {', '.join(transform_names())}"
        raise error_at(text, call.position, f"there is no transform {call.name!r}.{hint}")
    transform = _transforms[call.name]
    known = [*transform.kinds, _IGNORE_ERRORS]
    for argument in call.arguments:
        if argument.name not in known:
            hint = suggestion(argument.name, known) or f" It takes: {', '.join(known)}"
            raise error_at(text, argument.position, f"{call.name} has no argument {argument.name!r}.{hint}")
    flags = [argument for argument in call.arguments if argument.name == _IGNORE_ERRORS]
    if len(flags) > 1 or (flags and flags[0].value.lower() not in ("true", "false")):
        raise error_at(text, flags[-1].position, f"give {_IGNORE_ERRORS} once, as true or false")
    ignore_errors = bool(flags) and flags[0].value.lower() == "true"
    try:
        return Step(call.name, transform.function, _bind(text, call, transform), ignore_errors)
    except ConverterError as error:
        if not ignore_errors:
            raise
        return Step(call.name, transform.function, {}, ignore_errors, str(error).partition("\n")[0])


def _bind(text: str, call: TransformCall, transform: _Transform) -> dict[str, Any]:
    bound = {}
    for name, (kind, repeatable) in transform.kinds.items():
        arguments = [argument for argument in call.arguments if argument.name == name]
        if name in transform.keywords.required and not arguments:
            raise error_at(text, call.position, f"{call.name} needs the argument {name}")
        if len(arguments) > 1 and not repeatable:
            raise error_at(text, arguments[1].position, f"{call.name} takes only one {name}")
        if values := [_convert(text, argument, kind) for argument in arguments]:
            bound[name] = values if repeatable else values[0]
    return bound


def _convert(text: str, argument: Argument, kind: type) -> Any:
    parse, description = _PARSERS[kind]
    try:
        return parse(argument.value)
    except (KeyError, ValueError) as error:
        problem = f"{argument.name} must be {description}, not {argument.value!r}"
        raise error_at(text, argument.position, problem) from error
