"""The true classes of evaluation samples: one more array beside the inputs, or the folder that a file is in."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tflite_exporter.quantize.calibration.sample_files import StoredArray
from tflite_exporter.schema.errors import ConverterError, suggestion

# The key of labels that were given by position. No input can have it.
LABELS = -1
_USUAL_NAMES = (str(LABELS), "y", "label", "labels", "target", "targets", "class", "classes")


def labels_among(spare: Mapping[Any, Any], origin: str) -> list[int] | None:
    """A class for each row. `spare` has the arrays that no input takes."""
    named = {name: given for name, given in spare.items() if str(name).lower() in _USUAL_NAMES}
    found = {name: _classes(given, is_named=bool(named)) for name, given in (named or spare).items()}
    found = {name: classes for name, classes in found.items() if classes is not None}
    if len(found) > 1:
        raise ConverterError(f"{origin}: any of {', '.join(map(str, found))} may be the labels; call the right one y")
    return next(iter(found.values()), None)


def _classes(given: Any, is_named: bool) -> list[int] | None:
    """Numbers of classes, or one-hot rows. Without a telling name, floats and lone numbers are not taken for them."""
    rank = len(given.shape) if isinstance(given, StoredArray) else np.ndim(given)
    if rank > 2 or not (rank or is_named):
        return None
    array = next(given.pieces(given.shape, 1)) if isinstance(given, StoredArray) else np.asarray(given)
    if array.dtype.kind not in ("biuf" if is_named else "biu") or not np.isfinite(array).all():
        return None
    if rank == 2 and array.shape[1] != 1:
        is_one_hot = np.isin(array, (0, 1)).all() and (array.sum(1) == 1).all()
        return list(array.argmax(1).tolist()) if is_one_hot and array.size else None
    return [int(number) for number in array.flat] if (array == array.astype(np.int64)).all() else None


def labels_by_sample(labels: list[int] | None, rows: int, per_sample: int, origin: str) -> list[tuple[int, ...]]:
    """`rows` is the length of the inputs' arrays, of which each sample takes `per_sample`."""
    if labels is None:
        return []
    if len(labels) == 1 and rows == per_sample:
        # The first axis of this one sample is not a batch.
        return [tuple(labels)]
    if len(labels) != rows:
        raise ConverterError(f"{origin}: there are {len(labels)} labels for {rows} samples; give one for each")
    return [tuple(labels[start : start + per_sample]) for start in range(0, rows, per_sample)]


class ClassFolders:
    """A folder's subfolders are classes, if they hold all its files."""

    def __init__(self, path: str, files: Sequence[str], class_names: Sequence[str]) -> None:
        self._path = path
        self._numbers: dict[str, int] = {}
        # How many classes the model must have, where only the folders' order numbers them.
        self.count: int | None = None
        used = {self._folder(file) for file in files}
        if len(used) < 2 or "" in used:
            return
        known = {name.casefold(): number for number, name in reversed(list(enumerate(class_names)))}
        unknown = sorted(name for name in used if name.casefold() not in known)
        if not unknown:
            self._numbers = {name: known[name.casefold()] for name in used}
        elif all(name.isdecimal() for name in used):
            self._numbers = {name: int(name) for name in used}
        elif len(unknown) < len(used):
            raise ConverterError(
                f"{os.path.join(path, unknown[0])}: --labels has no such class; "
                f"rename or remove the folder.{suggestion(unknown[0], class_names)}"
            )
        else:
            # As Keras and torchvision number them. An archive from macOS brings a folder called __MACOSX.
            names = [entry.name for entry in os.scandir(path) if entry.is_dir()]
            names = sorted(name for name in names if name in used or not name.startswith((".", "__")))
            self._numbers, self.count = {name: number for number, name in enumerate(names)}, len(names)

    def label_of(self, file: str) -> int | None:
        return self._numbers.get(self._folder(file))

    def _folder(self, file: str) -> str:
        first, *rest = os.path.relpath(file, self._path).split(os.sep)
        return first if rest else ""
