"""The table of the layers that the reader knows.

A layer is a function of a `LayerCall`. Its positional parameters are the arguments of the layer's `call` in Keras, and
its keyword-only parameters are the options in its configuration. Any other argument or option is an error, and so is
one that does not fit its annotation.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal, NamedTuple, TypeAlias, TypeVar

from tflite_exporter.readers.keras.values import field

Function = TypeVar("Function", bound=Callable[..., Any])
Options: TypeAlias = Mapping[str, Any]


class Kind(NamedTuple):
    """What is known of a class of layers.

    `weights` names a layer's weights in Keras's order; `cell/kernel` is a weight of the attribute `cell`. It is None
    where a layer takes whatever the file has for it. `parts` gives the configurations of the layers inside it, by
    the path of their weights. `casts` says which inputs become float32. `ignores` lists options that do not matter
    at inference, and `renames` gives the parameter for an option of another name. `trains` tells whether the layer
    behaves differently in training. With `passes_input`, a result that is an input unchanged is the same `Tensor`.
    With `stores_seed`, a file may have the state of a random generator for it.
    With `names_weights`, the layer has whichever weights an HDF5 file lists under its name.
    """

    build: Callable[..., Any]
    weights: Callable[[Options], Sequence[str]] | None = lambda options: ()
    parts: Callable[[Options], Mapping[str, Any]] = lambda options: {}
    keeps_mask: bool = False
    passes_input: bool = False
    casts: Literal["all", "floats", "none"] = "all"
    ignores: Sequence[str] = ()
    renames: Mapping[str, str] = {}
    stores_seed: bool = False
    names_weights: bool = False
    trains: Callable[[Options], Any] = lambda options: options.get("dropout") or options.get("recurrent_dropout")


LAYERS: dict[str, Kind] = {}


def layer(*class_names: str, **facts: Any) -> Callable[[Function], Function]:
    def register(build: Function) -> Function:
        LAYERS.update(dict.fromkeys(class_names, Kind(build, **facts)))
        return build

    return register


def ranks(pattern: str) -> list[str]:
    """`Conv{}D` for one, two and three dimensions."""
    return [pattern.format(rank) for rank in (1, 2, 3)]


def with_bias(*names: str) -> Callable[[Options], Sequence[str]]:
    """These weights, of which those named `bias` exist only with the option `use_bias`."""
    return lambda options: [name for name in names if options.get("use_bias", True) or not name.endswith("bias")]


def numbered_paths(container: str, class_names: Iterable[str]) -> list[str]:
    """Where an archive keeps the members of a list: under their classes, as `dense`, `dense_1` and so on."""
    counts: dict[str, int] = {}
    paths = []
    for class_name in class_names:
        words = re.sub(r"(.)([A-Z][a-z]+)", r"\1_\2", class_name.rpartition(">")[2].lstrip("_"))
        stem = re.sub(r"([a-z])([A-Z])", r"\1_\2", words).lower()
        count = counts[stem] = counts.get(stem, -1) + 1
        paths.append(f"{container}/{stem}_{count}" if count else f"{container}/{stem}")
    return paths


def named_part(option: str) -> Callable[[Options], Mapping[str, Any]]:
    """For a layer that has another layer in this option."""
    return lambda options: {option: field(options, option, dict)}


def listed_parts(option: str) -> Callable[[Options], Mapping[str, Any]]:
    """For a layer that has a list of layers in this option."""

    def parts(options: Options) -> dict[str, Any]:
        entries = field(options, option, list)
        paths = numbered_paths(option, (field(entry, "class_name", str) for entry in entries))
        return dict(zip(paths, entries, strict=True))

    return parts
