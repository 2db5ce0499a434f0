"""Reads the arrays and pictures that the user gives, and finds the input that each one is for."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from tflite_exporter.base.selection import plain_name
from tflite_exporter.base.text import counted
from tflite_exporter.quantize.calibration.sample_files import IMAGE_SUFFIXES
from tflite_exporter.readers.source import file_errors
from tflite_exporter.schema.errors import ConverterError, suggestion
from tflite_exporter.schema.ir.dtypes import Array
from tflite_exporter.verifier.sample import load_sample

_NPY_MAGIC, _ZIP_MAGIC = b"\x93NUMPY", b"PK"


class Given(NamedTuple):
    # The path of its file, or empty.
    path: str
    # None for a picture, which is read once its input is known.
    array: Array | None


def assign_inputs(arguments: Sequence[Any], names: Sequence[str]) -> list[list[Given]]:
    """What each input gets. Unnamed arguments fill, in order, the inputs that are left. A lone input takes them all."""
    found: list[list[Given]] = [[] for _ in names]
    places = {plain_name(name): place for place, name in enumerate(names)}
    unnamed: list[Given] = found[0] if len(names) == 1 else []
    for argument in arguments:
        if isinstance(argument, Mapping):
            for name, item in argument.items():
                if plain_name(str(name)) not in places:
                    raise ConverterError(
                        f"there is no input {name!r}; the inputs are {', '.join(names) or 'none'}."
                        + suggestion(str(name), names)
                    )
                found[places[plain_name(name)]].append(_one_for(plain_name(name), _read(item)))
            continue
        content = _read(argument)
        if named := [name for name in content if name and name in places]:
            for name in named:
                found[places[name]].append(content[name])
        elif len(content) == 1 or list(content) == [f"arr_{n}" for n in range(len(content))]:
            # numpy.savez names its positional arguments arr_0, arr_1 and so on.
            unnamed += content.values()
        else:
            raise ConverterError(
                f"{os.fspath(argument)} has the arrays {', '.join(content)}, but the inputs are "
                f"{', '.join(names) or 'none'}; save each array under its input's name"
            )
    if len(names) != 1:
        _fill_in_order(found, unnamed, names)
    if missing := [name for name, items in zip(names, found, strict=True) if not items]:
        raise ConverterError(f"nothing is given for {', '.join(map(repr, missing))}; add {missing[0]}=FILE")
    return found


def _fill_in_order(found: list[list[Given]], unnamed: list[Given], names: Sequence[str]) -> None:
    left = [items for items in found if not items]
    if len(unnamed) > len(left):
        raise ConverterError(
            f"it has {counted(len(names), 'input')}, but more are given; give one for each of: {', '.join(names)}"
            if names
            else "it has no inputs; give none"
        )
    for items, given in zip(left, unnamed, strict=False):
        items.append(given)
    for name, items in zip(names, found, strict=True):
        if len(items) > 1:
            raise ConverterError(f"input {name!r} is given twice; give it once")


def _one_for(name: str, content: Mapping[str, Given]) -> Given:
    if name not in content and len(content) != 1:
        raise ConverterError(
            f"the file for {name!r} has the arrays {', '.join(content) or 'none'}; save one of them as {name!r}"
        )
    return content.get(name) or next(iter(content.values()))


def _read(item: Any) -> dict[str, Given]:
    """The arrays or the picture in an argument, by name. The name is empty except in an .npz file."""
    if not isinstance(item, str | os.PathLike):
        try:
            return {"": Given("", np.asarray(item))}
        except (TypeError, ValueError, RuntimeError) as error:
            raise ConverterError(f"an input is neither a path nor an array ({error}); give a NumPy array") from error
    path = os.fsdecode(item)
    if not path:
        raise ConverterError("an input's path is empty; give FILE or NAME=FILE")
    if os.path.isdir(path):
        raise ConverterError(f"{path}: this is a folder; give the files in it, as in {os.path.join(path, '*.jpg')}")
    with file_errors(path), open(path, "rb") as file:
        head = file.read(len(_NPY_MAGIC))
        if head == _NPY_MAGIC:
            file.seek(0)
            try:
                return {"": Given(path, np.lib.format.read_array(file, allow_pickle=False))}
            except (EOFError, MemoryError, ValueError) as error:
                raise ConverterError(
                    f"{path}: this is not a whole .npy file of a plain array ({error}); write it with numpy.save"
                ) from error
    if head.startswith(_ZIP_MAGIC):
        return {name: Given(path, np.asarray(array)) for name, array in load_sample(path).items()}
    if path.lower().endswith(IMAGE_SUFFIXES):
        return {"": Given(path, None)}
    raise ConverterError(
        f"{path}: this is neither an array nor a picture; "
        f"give a file of numpy.save or numpy.savez, or a picture that ends in one of {' '.join(IMAGE_SUFFIXES)}"
    )
