"""Every result is loaded in the interpreter before anyone gets it."""

from __future__ import annotations

from collections.abc import Sequence

from tflite_exporter.readers.tflite.description import Description, SignatureInfo
from tflite_exporter.runtime.isolation import InterpreterError, Isolated
from tflite_exporter.runtime.pool import Pooled
from tflite_exporter.runtime.runner import LITERT, TOO_LARGE, Runner
from tflite_exporter.schema.errors import InternalError
from tflite_exporter.schema.ir import dtypes
from tflite_exporter.schema.ir.dims import fresh_shape
from tflite_exporter.schema.ir.graph import Value
from tflite_exporter.verifier.shapes import candidate_shapes

NO_KERNEL = "the interpreter has no kernel for the model's custom or Flex operators"


def lacks_kernel(error: InterpreterError) -> bool:
    """Whether the interpreter stopped at a custom or Flex operator that it does not have."""
    return any(words in str(error) for words in ("unresolved custom op", "Select TensorFlow op", "Flex delegate"))


def lacks_builtin(error: InterpreterError) -> bool:
    """Whether the file has a builtin, or a version of one, that the interpreter does not have."""
    return any(words in str(error) for words in ("Didn't find op for builtin opcode", "builtin_code out of range"))


def too_new(path: str) -> str:
    """Why the interpreter cannot load the file, if that is for want of a builtin."""
    try:
        prepare_all(path, [])
    except InterpreterError as error:
        if lacks_builtin(error):
            return f"the installed interpreter lacks one of the model's builtins ({error_text(error)})"
    return ""


def error_text(error: InterpreterError) -> str:
    """On one line, to stand inside a sentence."""
    return " ".join(str(error).split()).rstrip(".")


def validate(path: str, description: Description, package: str = LITERT) -> list[str]:
    """Returns warnings."""
    try:
        return prepare_all(path, description.signatures, package)
    except InterpreterError as error:
        raise InternalError(f"the interpreter rejects the converted model: {error}") from error


def prepare_all(
    path: str, signatures: Sequence[SignatureInfo], package: str = LITERT, xnnpack: bool = False
) -> list[str]:
    """Load the model, and prepare each signature. Returns warnings."""
    # Two packages of the interpreter may not get along in one process.
    with (Pooled if package == LITERT else Isolated)(Runner, path, xnnpack, False, package) as runner:
        runner.receive()
        return [warning for signature in signatures for warning in _prepare(runner, signature)]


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
