"""Every result is loaded in the interpreter before anyone gets it."""

from __future__ import annotations

from tflite_exporter.readers.tflite.description import Description, SignatureInfo
from tflite_exporter.runtime.isolation import InterpreterError, Isolated
from tflite_exporter.runtime.runner import TOO_LARGE, Runner
from tflite_exporter.schema.errors import InternalError
from tflite_exporter.schema.ir import dtypes
from tflite_exporter.schema.ir.dims import fresh_shape
from tflite_exporter.schema.ir.graph import Value
from tflite_exporter.verifier.shapes import candidate_shapes


def lacks_kernel(error: InterpreterError) -> bool:
    """Whether the interpreter stopped at a custom or Flex operator that it does not have."""
    return any(words in str(error) for words in ("unresolved custom op", "Select TensorFlow op", "Flex delegate"))


def validate(path: str, description: Description, package: str = "ai_edge_litert") -> list[str]:
    """Load the model, and prepare each signature. Returns warnings."""
    warnings = []
    try:
        with Isolated(Runner, path, False, False, package) as runner:
            runner.receive()
            for signature in description.signatures:
                warnings += _prepare(runner, signature)
    except InterpreterError as error:
        raise InternalError(f"the interpreter rejects the converted model: {error}") from error
    return warnings


def _prepare(runner: Isolated[Runner], signature: SignatureInfo) -> list[str]:
    inputs = [Value(dtypes.from_name(info.dtype), fresh_shape(info.shape)) for info in signature.inputs]
    fixed = all(info.shape is not None and None not in info.shape for info in signature.inputs)
    first_error = None
    for shapes in (*candidate_shapes(inputs), *candidate_shapes(inputs, second=True)):
        try:
            runner.call(Runner.allocate, signature, shapes)
            return []
        except InterpreterError as error:
            if lacks_kernel(error):
                return []
            if str(error).startswith(TOO_LARGE):
                return [f"the interpreter loads {signature.key!r}, but {error}"]
            if fixed:
                raise
            first_error = first_error or error
    if first_error is None:
        return []
    return [
        f"the interpreter loads {signature.key!r}, but none of the input sizes tried suits it ({first_error}); "
        "check it with --sample or --shape"
    ]
