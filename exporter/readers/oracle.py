"""How a format's own framework computes a source's outputs, for the verifier to compare with."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, Protocol

from tflite_exporter.schema.ir.dtypes import FLOAT32, Array, DType
from tflite_exporter.schema.ir.model import Model

USE_A_SAMPLE = "give a --sample that holds the expected outputs"


class Session(Protocol):
    def run(self, signature: str, inputs: Mapping[str, Array], outputs: Sequence[str]) -> Sequence[Array]:
        """The names are those of the model as read."""


class Oracle(NamedTuple):
    name: str
    # It is called in a child process, so it must pickle, as a `partial` of a class does.
    start: Callable[[], Session]
    # The coarsest float type that the framework computes in, where the graph as read does not show it.
    precision: DType = FLOAT32
    # An object of the caller's cannot leave the process, so it is called here.
    in_process: bool = False
    # The caller may have started this framework, and its threads would be missing from a forked child.
    fresh_process: bool = False


class NoOracle(NamedTuple):
    """Why nothing but our reader computes a source's outputs, and how to change that."""

    reason: str


class LiveReader:
    """The `read` of a source that is an object of a running framework, which can be called itself."""

    def __init__(self, read: Callable[[], Model], oracle: Callable[[], Oracle]) -> None:
        self.read, self.oracle = read, oracle

    def __call__(self) -> Model:
        return self.read()
