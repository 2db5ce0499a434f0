"""What a conversion returns."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

from tflite_exporter.base.files import PathLike, write_file
from tflite_exporter.operators.core.key import OperatorKey
from tflite_exporter.readers.tflite.description import SignatureInfo, TensorInfo
from tflite_exporter.verifier.verdict import Verification

if TYPE_CHECKING:
    from tflite_exporter.quantize.report import QuantizationReport
    from tflite_exporter.targets.report import TargetReport


class Report(NamedTuple):
    source_format: str
    signatures: tuple[SignatureInfo, ...]
    operators: dict[OperatorKey, int]
    size: int
    min_runtime: str
    verification: Verification
    warnings: tuple[str, ...]
    quantization: QuantizationReport | None = None
    target: TargetReport | None = None

    @property
    def inputs(self) -> tuple[TensorInfo, ...]:
        """The inputs of the first signature."""
        return self.signatures[0].inputs

    @property
    def outputs(self) -> tuple[TensorInfo, ...]:
        return self.signatures[0].outputs

    def to_dict(self) -> dict[str, Any]:
        """What `convert --json` prints."""
        return {"inputs": plain(self.inputs), "outputs": plain(self.outputs), **plain(self)}


class Conversion(NamedTuple):
    data: bytes
    report: Report

    def save(self, path: PathLike) -> None:
        """Write the .tflite file. If that fails, an existing file stays as it was."""
        write_file(path, self.data)

    def __bytes__(self) -> bytes:
        return self.data

    def __repr__(self) -> str:
        return f"Conversion({len(self.data)} bytes, {self.report})"


def plain(item: Any) -> Any:
    """A report, or a part of one, in the types that JSON has."""
    if hasattr(item, "_asdict"):
        return {name: plain(field) for name, field in item._asdict().items()}
    if isinstance(item, dict) and any(isinstance(key, OperatorKey) for key in item):
        return [{"name": key.name, "version": key.version, "count": count} for key, count in item.items()]
    if isinstance(item, dict):
        return {key: plain(field) for key, field in item.items()}
    return list(map(plain, item)) if isinstance(item, tuple | list) else item
