"""The layers of a model as its file describes them, and the errors that name one."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from tflite_exporter.readers.keras.kinds import Kind
from tflite_exporter.readers.keras.signatures import Function
from tflite_exporter.schema.errors import ConverterError, InternalError, InvalidNode, at_node
from tflite_exporter.schema.ir.constant import Constant
from tflite_exporter.schema.ir.graph import Value

# What Python raises when a file's sizes do not fit each other. Any other exception is a bug in the reader.
_MISFITS = (ArithmeticError, IndexError, MemoryError, ValueError)


class Step(NamedTuple):
    """One call of a layer. Its arguments hold `Reference`s."""

    layer: Layer
    key: tuple[str, int]
    args: list[Any]
    kwargs: dict[str, Any]


class Network(NamedTuple):
    """The steps are in execution order. `inputs` and `outputs` are nested as the model's author nested them."""

    layers: dict[str, Layer]
    inputs: Any
    outputs: Any
    steps: list[Step]


class Layer:
    """A layer, an operator stored as one, or a model. A model has `members`, and a wrapper has `parts`."""

    def __init__(self, class_name: str, kind: Kind) -> None:
        self.class_name = class_name
        self.name = class_name.lower()
        self.kind = kind
        self.options: dict[str, Any] = {}
        # For a layer that several models share, its first occurrence in the file.
        self.original = self
        # The input shape in its `build_config`, if the file has one.
        self.built_for: Any = None
        self.is_operation = False
        # The function that an operator stands for, if the reader has it.
        self.function: Function | None = None
        # The name of its dtype policy.
        self.policy = "float32"
        # Whether the file says that it occurs more than once.
        self.is_marked_shared = False
        # Descriptions of what the reader does not support in it: its class, its activations or its function.
        self.unknown: list[str] = []
        self.parts: dict[str, Layer] = {}
        self.members: list[Layer] = []
        self.network: Network | None = None
        self.weight_names: Sequence[str] = ()
        self.weights: dict[str, Constant] = {}
        # What a wrapper does to some of the weights before they are used.
        self.weight_changes: dict[str, Callable[[Value], Value]] = {}
        # The text of its vocabulary.txt, if an archive has one.
        self.vocabulary: str | None = None

    def tree(self) -> list[Layer]:
        """This layer and all inside it."""
        return [self, *(inner for child in (*self.parts.values(), *self.members) for inner in child.tree())]

    def __str__(self) -> str:
        return f"layer {self.name!r} ({self.class_name})"


class LayerError(ConverterError):
    """An error whose message already names the layer, so that `errors_of` does not add it again."""


@contextmanager
def errors_of(layer: Layer) -> Iterator[None]:
    try:
        yield
    except (LayerError, InternalError):
        raise
    except (InvalidNode, *_MISFITS) as error:
        raise LayerError(
            f"{layer}: its configuration, inputs and weights do not fit ({error}); "
            "save the model again or, if Keras does run it, export a SavedModel and convert that"
        ) from error
    except ConverterError as error:
        raise LayerError(f"{layer}: {error}") from error
    except Exception as error:
        raise at_node(layer, error) from error
