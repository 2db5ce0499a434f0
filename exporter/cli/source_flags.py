"""The flags that choose a part of a source and what to compare it with, shared by the commands that read one."""

from __future__ import annotations

import argparse
from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tflite_exporter.base.selection import Selection

_CHANNELS_LAST = "--channels-last"


def name_list(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def _assignment(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals or not name.strip():
        raise argparse.ArgumentTypeError(f"{text!r} must have the form NAME=VALUE")
    return name.strip(), value


def parse_shape(text: str) -> list[int | None]:
    sizes = [size.lower() for size in name_list(text.strip().strip("[]()").replace("x", ","))]
    if not all(size in ("?", "-1", "none") or (size.isascii() and size.isdigit()) for size in sizes):
        raise argparse.ArgumentTypeError(f"{text!r} is not a shape; write one such as 1,?,?,3")
    return [int(size) if size.isdigit() else None for size in sizes]


def _shape_assignment(text: str) -> tuple[str, list[int | None]]:
    name, sizes = _assignment(text)
    return name, parse_shape(sizes)


def add_source_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("choosing a part of the source").add_argument
    add("--inputs", type=name_list, metavar="A,B", help="input tensors, also in mid-graph; default: the placeholders")
    add("--outputs", type=name_list, metavar="Y,Z", help="output tensors; default: those that nothing reads")
    add("--shape", type=_shape_assignment, action="append", default=[], metavar="NAME=1,?,?,3", help="an input's shape")
    add("--set", type=_assignment, action="append", default=[], metavar="NAME=VALUE", help="make an input a constant")
    add("--signature", action="append", metavar="KEY", help="a signature to keep; default: all that serve")
    add("--tags", type=name_list, metavar="A,B", help="a SavedModel's tags; default: serve")
    add(
        _CHANNELS_LAST,
        type=name_list,
        nargs="?",
        metavar="A,B",
        help="make the images among the inputs and outputs channels-last; --channels-last=A,B names them",
    )


def with_optional_values(words: Sequence[str]) -> list[str]:
    """An optional value follows `=`, so that the bare flag does not take the model's name for one."""
    return [f"{word}=" if word == _CHANNELS_LAST else word for word in words]


def add_reference_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--sample", metavar="FILE.npz", help="verify on these inputs, and any expected outputs, saved by their names")
    add("--against-framework", action="store_true", help="also compare with the installed Keras or TensorFlow")


def selection_of(arguments: argparse.Namespace) -> Selection:
    from tflite_exporter.base.selection import Selection

    return Selection(
        arguments.inputs,
        arguments.outputs,
        dict(arguments.shape),
        dict(arguments.set),
        arguments.signature,
        arguments.tags,
        arguments.channels_last or arguments.channels_last is not None,
    )
