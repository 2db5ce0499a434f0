"""What quantization cost."""

from __future__ import annotations

from collections import Counter
from typing import NamedTuple

# Figures are capped here, so that an exact result is still a number in JSON.
MAX_SNR = 150.0
POOR_SNR = 15.0


class OutputError(NamedTuple):
    name: str
    # The signal-to-noise ratio against the float model, in decibels. Only real numbers have one.
    snr: float | None
    # For a classifier, the share of rows in which both models choose the same class. For integers, of equal elements.
    top1_agreement: float | None = None
    # The largest difference, relative to the output's largest magnitude.
    max_error: float = 0.0
    # The 90% confidence interval of `snr`, if there were samples enough.
    snr_interval: tuple[float, float] | None = None

    @property
    def figures(self) -> str:
        snr = [] if self.snr is None else ["no noise" if self.snr >= MAX_SNR else f"{self.snr:.1f} dB"]
        if snr and self.snr_interval is not None:
            snr = [f"{snr[0]} (90% interval {self.snr_interval[0]:.1f} to {self.snr_interval[1]:.1f})"]
        return ", ".join(snr + ([] if self.top1_agreement is None else [f"top-1 agreement {self.top1_agreement:.1%}"]))


class Accuracy(NamedTuple):
    """The share of labels that an output gets right, in float and quantized."""

    output: str
    before: float
    after: float
    labels: int

    @property
    def figures(self) -> str:
        return f"{self.before:.2%} in float, {self.after:.2%} quantized, of {self.labels} labels"


class LayerError(NamedTuple):
    name: str
    operator: str
    # At the layer's output, so it includes the noise of earlier layers.
    snr: float
    # The same for only the noise that this layer adds.
    own_snr: float
    float_bytes: int
    bytes: int


class FloatOperator(NamedTuple):
    name: str
    operator: str
    reason: str


class MixedLayer(NamedTuple):
    name: str
    operator: str
    # int16, float16 (for its weights) or float32.
    precision: str
    # At the model's outputs, if no other layer were in int8. One that only moves elements is not measured.
    snr_alone: float | None


class MixReport(NamedTuple):
    # Of the model's multiply-accumulates, if it has any.
    int8_share: float | None
    # Those that left int8.
    layers: tuple[MixedLayer, ...]

    @property
    def figures(self) -> str:
        counts = Counter(layer.precision for layer in self.layers)
        raised = " and ".join(f"{count} layer{'s' * (count > 1)} in {name}" for name, count in counts.items())
        share = "" if self.int8_share is None else f"; {self.int8_share:.1%} of the multiply-accumulates are in int8"
        return (raised or "no layer needs more than int8") + share


class QuantizationReport(NamedTuple):
    mode: str
    float_size: int
    # The refinements that were kept, in words.
    methods: tuple[str, ...]
    # The inputs that the figures come from, in words.
    measured_on: str
    outputs: tuple[OutputError, ...]
    layers: tuple[LayerError, ...]
    float_operators: tuple[FloatOperator, ...]
    # On evaluation data with labels, one for each signature.
    accuracy: tuple[Accuracy, ...] = ()
    # What `--mixed` chose.
    mix: MixReport | None = None

    def worst_layers(self, count: int = 3) -> list[LayerError]:
        """The layers that add the most noise."""
        return sorted((layer for layer in self.layers if layer.own_snr < MAX_SNR), key=lambda x: x.own_snr)[:count]
