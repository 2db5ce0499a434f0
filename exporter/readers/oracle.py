"""How a format's own framework computes a source's outputs, for the verifier to compare with."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, Protocol

from tflite_exporter.schema.ir.dtypes import Array


class Session(Protocol):
    def run(self, signature: str, inputs: Mapping[str, Array], outputs: Sequence[str]) -> Sequence[Array]:
        """The names are those of the model as read."""


class Oracle(NamedTuple):
    name: str
    # It is called in a child process, so it must pickle, as a `partial` of a class does.
    start: Callable[[], Session]
