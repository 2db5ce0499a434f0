"""A .tflite file that the user wants to run, and the errors that name it."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from typing import Any, NamedTuple

from tflite_exporter.base.scratch import scratch_file
from tflite_exporter.readers.formats import open_tflite
from tflite_exporter.readers.source import errors_in
from tflite_exporter.readers.tflite.description import Description, SignatureInfo, TensorInfo, describe
from tflite_exporter.reports.result import Conversion
from tflite_exporter.runtime.isolation import InterpreterError
from tflite_exporter.schema.errors import ConverterError
from tflite_exporter.schema.ir import dtypes
from tflite_exporter.schema.ir.model import DEFAULT_SIGNATURE
from tflite_exporter.verifier.validate import lacks_kernel


class ModelFile(NamedTuple):
    label: str
    path: str
    description: Description
    # The signature to run.
    signature: SignatureInfo

    @contextlib.contextmanager
    def errors(self, advice: str) -> Iterator[None]:
        """Name the file in each error. `advice` follows a failure of the interpreter that has no plainer cause."""
        with errors_in(self.label):
            try:
                yield
            except InterpreterError as error:
                if lacks_kernel(error):
                    names = ", ".join(key.name for key in self.description.operators if key.custom_code)
                    raise ConverterError(
                        f"LiteRT for Python lacks a kernel for its custom or Flex operators ({names}); "
                        "run it in an app that has them, or convert it to builtins alone"
                    ) from error
                raise ConverterError(f"the interpreter failed: {str(error).rstrip('.')}; {advice}") from error


@contextlib.contextmanager
def open_model(model: Any, signature_key: str | None) -> Iterator[ModelFile]:
    """`model` is a path, bytes or a `Conversion`."""
    model = model.data if isinstance(model, Conversion) else model
    if not isinstance(model, str | os.PathLike | bytes | bytearray | memoryview):
        raise ConverterError(f"a .tflite model is a path, bytes or a Conversion, not a {type(model).__name__}")
    source = open_tflite(model)
    description = describe(source.content(), source.label)
    with errors_in(source.label):
        signature = _chosen(description.signatures, signature_key)
    signature = signature._replace(
        inputs=tuple(map(_without_ignored_scale, signature.inputs)),
        outputs=tuple(map(_without_ignored_scale, signature.outputs)),
    )
    with contextlib.ExitStack() as cleanup:
        path = source.path or cleanup.enter_context(scratch_file("model.tflite", source.read_bytes()))
        yield ModelFile(source.label, path, description, signature)


def _chosen(signatures: tuple[SignatureInfo, ...], key: str | None) -> SignatureInfo:
    by_key = {signature.key: signature for signature in signatures}
    if key is None:
        return by_key.get(DEFAULT_SIGNATURE, signatures[0])
    if key not in by_key:
        fix = f"its signatures are {', '.join(by_key)}" if any(by_key) else "it has none, so leave out --signature"
        raise ConverterError(f"there is no signature {key!r}; {fix}")
    return by_key[key]


def _without_ignored_scale(info: TensorInfo) -> TensorInfo:
    """Old converters leave a scale on float tensors, which the runtime ignores."""
    return (
        info if info.scale and dtypes.from_name(info.dtype).is_integer else info._replace(scale=None, zero_point=None)
    )
