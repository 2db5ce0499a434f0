"""The lines that describe a model to a person."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from tflite_exporter.base.text import counted
from tflite_exporter.readers.tflite.description import SignatureInfo, TensorInfo
from tflite_exporter.schema.ir.dims import shape_text
from tflite_exporter.verifier.verdict import Verification

Rows = list[tuple[str, str]]


def tensor_text(info: TensorInfo) -> str:
    quantization = f", scale {info.scale:.6g}, zero point {info.zero_point}" if info.scale is not None else ""
    return f"{info.name}: {info.dtype}{shape_text(info.shape)}{quantization}"


def signature_rows(signatures: Sequence[SignatureInfo]) -> Rows:
    rows = []
    for signature in signatures:
        rows += [("signature", signature.key)] if len(signatures) > 1 else []
        rows += [("inputs", tensor_text(info)) for info in signature.inputs]
        rows += [("outputs", tensor_text(info)) for info in signature.outputs]
    return rows


def counts_text(counts: Mapping[str, int]) -> str:
    ordered = sorted(counts.items(), key=lambda item: (-item[1], item[0]))
    listed = ", ".join(f"{count} {name}" for name, count in ordered)
    return f"{sum(counts.values())}: {listed}" if counts else "0"


def verification_rows(verification: Verification) -> Rows:
    text = verification.status
    rows = []
    if verification.runs and text != "not checked":
        text += f", in {counted(verification.runs, 'run')}"
        text += f"; largest relative error {verification.max_error:.1e}"
        text += "" if verification.snr is None else f"; quantized, signal-to-noise ratio {verification.snr:.1f} dB"
        rows = [f"compared {verification.compared}"]
        if verification.reader_unchecked:
            rows.append(f"the translation of the source was not checked: {verification.reader_unchecked}")
    rows += [f"{name} is not checked: {reason}" for name, reason in verification.not_checked.items()]
    return [("verification", row) for row in (text, *rows)]
