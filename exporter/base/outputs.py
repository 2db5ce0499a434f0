"""The files of one conversion, which appear all together or not at all."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterable

from tflite_exporter.base.files import PathLike, replacing, writing_to
from tflite_exporter.schema.errors import ConverterError


class Outputs(contextlib.ExitStack):
    """Each file is written as a draft beside its place. The drafts move there when the `with` block ends well."""

    def __init__(self) -> None:
        super().__init__()
        # The place of each draft.
        self._places: dict[str, str] = {}

    def reserve(self, path: PathLike) -> str:
        """Returns the draft. Reserve early, so that a place that cannot be written fails before the work."""
        if any(_is_same(path, other) for other in self._places.values()):
            raise ConverterError(f"{os.fspath(path)}: two outputs would be written there; name another file for one")
        draft = self.enter_context(replacing(path))
        self._places[draft] = os.fspath(path)
        return draft

    def writing(self, draft: str) -> contextlib.AbstractContextManager[None]:
        """A failed write inside this block is blamed on the draft's place, and elsewhere on the last one reserved."""
        return writing_to(self._places[draft])

    def write(self, draft: str, data: bytes) -> None:
        with self.writing(draft), open(draft, "wb") as file:
            file.write(data)

    def spare(self, inputs: Iterable[object]) -> None:
        """Refuse to replace any of these that is a path."""
        for given in inputs:
            for path in self._places.values():
                if isinstance(given, str | os.PathLike) and _is_same(given, path):
                    raise ConverterError(f"{path}: the output would replace the source; name another file")


def _is_same(a: PathLike, b: PathLike) -> bool:
    if os.path.exists(a) and os.path.exists(b):
        return os.path.samefile(a, b)
    return os.path.realpath(a) == os.path.realpath(b)
