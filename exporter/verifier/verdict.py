"""Collects what the runs have shown of each output, and sums it up."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from tflite_exporter.schema.ir.model import Model, Signature

if TYPE_CHECKING:
    from tflite_exporter.verifier.references import GraphReference


class Verification(NamedTuple):
    """`status` is `passed`, `partly checked`, `not checked` or `skipped`. A mismatch is an error instead."""

    status: str
    runs: int = 0
    # The largest difference in any output, relative to that output's largest magnitude.
    max_error: float = 0.0
    compared: str = ""
    # The reason for each output that was not compared.
    not_checked: Mapping[str, str] = {}
    # For a quantized file, the lowest signal-to-noise ratio of any output, in decibels.
    snr: float | None = None
    warnings: tuple[str, ...] = ()
    # The references that agreed with the file.
    references: tuple[str, ...] = ()
    # Why no independent reference vouches for the reader, if none does.
    reader_unchecked: str = ""


def framework_warnings(verification: Verification, requested: bool) -> list[str]:
    """Whoever gives --against-framework must hear if it had no effect, even with --quiet."""
    if requested and verification.reader_unchecked:
        return [f"the result was not compared with the source's framework: {verification.reader_unchecked}"]
    return []


def output_labels(model: Model, signature: Signature) -> list[str]:
    """What reports call its outputs."""
    return [f"{signature.key}/{name}" if len(model.signatures) > 1 else name for name in signature.output_names]


def status_of(labels: Iterable[str], not_checked: Mapping[str, str]) -> str:
    if all(label in not_checked for label in labels):
        return "not checked"
    return "partly checked" if not_checked else "passed"


class Record:
    """What is known of one output."""

    def __init__(self, label: str) -> None:
        self.label = label
        # The references that it has agreed with, and why each other one could not tell.
        self.agreed: dict[str, None] = {}
        self.reasons: dict[str, str] = {}
        # Why agreeing shows nothing so far, if that is so.
        self.doubt = ""
        self.max_error = 0.0
        # For a quantized file, the signal-to-noise ratios of the runs that agreed, and of those that did not.
        self.snrs: list[float] = []
        self.low_snrs: list[float] = []

    @property
    def is_checked(self) -> bool:
        return bool(self.agreed) and not self.doubt

    @property
    def reason(self) -> str:
        return self.doubt if self.agreed else next(iter(self.reasons.values()), "no run could be made")


def summarise(
    records: Sequence[Record], runs: int, reference: GraphReference, others: Sequence[str], inputs: str, missing: str
) -> Verification:
    """`others` name the further references. `missing` says why no framework is among them."""
    names = [reference.name, *others]
    checked = [record for record in records if record.is_checked]
    not_checked = {record.label: record.reason for record in records if not record.is_checked}
    used = [name for name in names if any(name in record.agreed for record in checked)]
    phrases = [reference.phrase if name == names[0] else name for name in used or names[:1]]
    unvouched = [record for record in checked or records if not any(name in record.agreed for name in others)]
    reasons = [record.reasons[name] for record in unvouched for name in others if name in record.reasons]
    snrs = [snr for record in records for snr in (record.snrs if record.is_checked else record.snrs + record.low_snrs)]
    return Verification(
        status_of((record.label for record in records), not_checked),
        runs,
        max((record.max_error for record in checked), default=0.0),
        f"the interpreter against {' and '.join(phrases)}, on {inputs}",
        not_checked,
        min(snrs, default=None),
        references=tuple(used),
        reader_unchecked=next(iter(reasons), missing or "no output was compared")
        if unvouched and not reference.is_independent
        else "",
    )
