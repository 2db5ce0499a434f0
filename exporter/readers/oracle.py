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
    """An independent reference: the source's own framework, which `start` loads the model into."""

    name: str
    # It is called in a child process, so it must pickle, as a `partial` of a class does.
    start: Callable[[], Session]
    # The coarsest float type that the framework computes in, where the graph as read does not show it.
    precision: DType = FLOAT32
    # Whether to run it in this process, because it is a live object that cannot be sent to a child.
    in_process: bool = False
    # Whether the child must be a new Python: if the caller started the framework, a fork would lose its threads.
    fresh_process: bool = False


class NoOracle(NamedTuple):
    """Why no framework can compute a source's outputs, and what the user can do about it."""

    reason: str


class LiveReader:
    """The `read` of a source that is an object of a running framework, which can be called itself."""

    def __init__(self, read: Callable[[], Model], oracle: Callable[[], Oracle]) -> None:
        self.read, self.oracle = read, oracle

    def __call__(self) -> Model:
        return self.read()
