"""Writes a listing of the graph after each pass, for `--dump`. The listings stay if the conversion fails."""

from __future__ import annotations

import re
from pathlib import Path

from tflite_exporter.base.files import PathLike, write_file
from tflite_exporter.schema.errors import ConverterError
from tflite_exporter.schema.ir.model import Model
from tflite_exporter.schema.ir.print import Printer

_HEADING = "// tflite-exporter: the graph after "


class Dump:
    def __init__(self, folder: PathLike) -> None:
        """Removes the listings of an earlier conversion, which may have had other passes."""
        self._folder, self._count, self._printer = Path(folder), 0, Printer()
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            for path in self._folder.glob("[0-9][0-9]-*.txt"):
                if path.read_bytes().startswith(_HEADING.encode()):
                    path.unlink()
        except OSError as error:
            raise ConverterError(f"{folder}: {error.strerror}; give --dump a folder that can be written") from error

    def __call__(self, stage: str, model: Model) -> None:
        self._count += 1
        lines = [_HEADING + stage, *(line for graph in model.graphs() for line in self._printer.lines(graph))]
        text = "".join(
            re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda found: ascii(found[0])[1:-1], line) + "\n" for line in lines
        )
        write_file(self._folder / f"{self._count:02}-{stage}.txt", text.encode(errors="backslashreplace"))
