"""Live Keras models and TensorFlow functions as their own oracles. Calling them leaves their variables as they were."""

from __future__ import annotations

import importlib
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from tflite_exporter.readers.keras_calls import call_model, flattened, input_specs, precision_of_policies
from tflite_exporter.readers.oracle import Oracle
from tflite_exporter.schema.ir.dtypes import Array
from tflite_exporter.schema.ir.model import DEFAULT_SIGNATURE


class OwnState:
    """Keeps a separate set of values for some variables, so that running the model does not change the user's.

    Inside a `with` block the variables hold our values, which are kept for the next block. Outside, they hold the
    user's.
    """

    def __init__(self, variables: Sequence[Any], zeroed: Sequence[Any] = ()) -> None:
        """Our values start as the user's, or as zeros for those in `zeroed`."""
        start = {id(variable): (variable, variable.numpy()) for variable in variables}
        start.update((id(variable), (variable, np.zeros_like(variable.numpy()))) for variable in zeroed)
        self._set_aside = list(start.values())

    def __enter__(self) -> None:
        self._swap()

    def __exit__(self, *details: object) -> None:
        self._swap()

    def _swap(self) -> None:
        present = [(variable, variable.numpy()) for variable, _ in self._set_aside]
        for (variable, wanted), (_, held) in zip(self._set_aside, present, strict=True):
            if not np.array_equal(wanted, held):
                variable.assign(wanted)
        self._set_aside = present


def starting_state(keras_model: Any) -> OwnState:
    """The state in which a converted model starts: stateful recurrent layers hold zeros."""
    layers = keras_model._flatten_layers()
    states = [getattr(layer, "states", None) for layer in layers if getattr(layer, "stateful", False)]
    return OwnState(keras_model.non_trainable_variables, flattened(states))


def keras_model_oracle(keras_model: Any) -> Oracle:
    precision = precision_of_policies([layer.dtype_policy.name for layer in keras_model._flatten_layers()])
    return Oracle("the Keras model itself", partial(KerasSession, keras_model), precision, in_process=True)


def functions_oracle(functions: Sequence[Any]) -> Oracle:
    by_key = dict(zip(function_keys(functions), functions, strict=True))
    return Oracle("the TensorFlow function itself", partial(_FunctionSession, by_key), in_process=True)


def function_keys(functions: Sequence[Any]) -> list[str]:
    """One function is `serving_default`; several keep their names."""
    return [DEFAULT_SIGNATURE] if len(functions) == 1 else [function.graph.name for function in functions]


class KerasSession:
    def __init__(self, keras_model: Any) -> None:
        self._model, self._state = keras_model, starting_state(keras_model)
        # A model of the user's own class has a Keras class among its bases.
        packages = (kind.__module__.partition(".")[0] for kind in reversed(type(keras_model).__mro__))
        self._keras = importlib.import_module(next(name for name in packages if name in ("keras", "tf_keras")))

    def run(self, signature: str, inputs: Mapping[str, Array], outputs: Sequence[str]) -> list[Array]:
        """Inputs and outputs are matched by position, not by name."""
        is_keras_3 = hasattr(self._keras, "ops")
        backend = self._keras.ops if is_keras_3 else importlib.import_module("tensorflow")
        pairs = zip(inputs.values(), input_specs(self._model), strict=True)
        tensors = [backend.cast(backend.convert_to_tensor(array), spec.dtype) for array, spec in pairs]
        with self._state:
            results = flattened(call_model(self._model, tensors))
        return [backend.convert_to_numpy(result) if is_keras_3 else result.numpy() for result in results]


class _FunctionSession:
    def __init__(self, functions: Mapping[str, Any]) -> None:
        self._functions = functions
        self._state = OwnState([variable for function in functions.values() for variable in function.variables])

    def run(self, signature: str, inputs: Mapping[str, Array], outputs: Sequence[str]) -> list[Array]:
        tf, function = importlib.import_module("tensorflow"), self._functions[signature]
        tensors = [
            tf.constant(array, inner.dtype) for array, inner in zip(inputs.values(), function.inputs, strict=False)
        ]
        with self._state:
            # The public call wants the nested arguments, which only the function's author knows.
            results = function._call_flat(tensors, function.captured_inputs)
        return [result.numpy() for result in tf.nest.flatten(results, expand_composites=True) if result is not None]
