"""Finds a cheap mix that reaches a signal-to-noise ratio.

Each block is measured as the only one in int8. Blocks are raised in the order of that noise for their cost, until the
figure is reached. Then each goes back if the figure holds without it, the most expensive first.
"""

from __future__ import annotations

import bisect
from collections.abc import Callable, Sequence

from tflite_exporter.base.progress import report_progress
from tflite_exporter.base.quantization import Settings
from tflite_exporter.quantize.apply.weights_only import is_worth_halving
from tflite_exporter.quantize.evaluation.folds import FOLDS, Calibration, Fold, samples_of
from tflite_exporter.quantize.evaluation.measure import decibels
from tflite_exporter.quantize.evaluation.outcome import worst_noise
from tflite_exporter.quantize.evaluation.trials import Trials
from tflite_exporter.quantize.mixed.blocks import Division, macs_of
from tflite_exporter.quantize.modes import Recipe
from tflite_exporter.quantize.plan.mix import Mix, Precision
from tflite_exporter.quantize.plan.plan import missing_kernel
from tflite_exporter.quantize.report import MixedLayer, MixReport
from tflite_exporter.schema.errors import ConverterError
from tflite_exporter.schema.ir.dtypes import INT16
from tflite_exporter.schema.ir.graph import Node

_SENSITIVITY_FOLDS = 2
# A block that goes back adds at least about this share of its noise: its tensors may be rounded for others anyway.
_LEAST_SHARE = 0.25
_MAX_LOWERINGS = 32
# Layers in float get float16 weights if the model is then left with no more than this share of the noise allowed.
_HALVES_SHARE = 0.9
_MAX_AIMS = 4
# In decibels.
_LEAST_RISE = 0.5


class Search:
    def __init__(self, calibration: Calibration, trials: Trials, recipe: Recipe, settings: Settings) -> None:
        """`recipe` has the refinements, which every mix keeps."""
        if not calibration.folds:
            raise ConverterError(f"--mixed needs at least {FOLDS} calibration samples for each signature; give more")
        assert settings.min_snr is not None
        self._snr = settings.min_snr
        self._quantizer, self._folds = calibration.quantizer, calibration.folds
        self._trials, self._recipe = trials, recipe
        # XNNPACK has no int16, so there float is both faster and more exact.
        wants_int16 = settings.integer_only or settings.prefers_integers
        wide = [Precision.INT16] if wants_int16 and settings.mixes_int16 else []
        self._ladder = [Precision.INT8, *wide, *([] if settings.integer_only else [Precision.FLOAT])]
        self._halved = settings.mixes_float16 and not wants_int16
        self._nodes = self._quantizer.integer_nodes()
        in_int16 = {node for node in self._nodes if wide and not missing_kernel(node, INT16, settings)}
        self._division = Division(self._nodes, in_int16, self._quantizer.spreads)
        self._blocks = range(len(self._division.blocks))
        self._sensitivities: list[float] = []

    def reaching(self, final_snr: Callable[[Recipe], float]) -> Recipe:
        """`final_snr` also counts the file itself and the user's other data. Where it falls short, the aim rises."""
        aim = self._snr
        for _ in range(_MAX_AIMS):
            recipe = self._cheapest(aim)
            shortfall = self._snr - final_snr(recipe)
            if shortfall <= 0:
                return recipe
            aim = max(aim, decibels(self._noise(recipe))) + max(shortfall, _LEAST_RISE)
        self._halved = False
        return self._with(self._top())

    def _cheapest(self, snr: float) -> Recipe:
        """If no mix reaches `snr`, the most precise one."""
        limit = 10 ** (-snr / 10)
        if self._noise(self._recipe) <= limit:
            return self._recipe
        self._sensitivities = self._sensitivities or self._measure_blocks()
        self._halved = self._halved and self._noise(self._with(self._top())) <= limit * _HALVES_SHARE
        order = sorted(self._blocks, key=lambda at: -self._sensitivities[at] / self._division.blocks[at].cost)
        steps = order * (len(self._ladder) - 1)

        def after(count: int) -> list[int]:
            return [steps[:count].count(at) for at in self._blocks]

        report_progress("Mixing precisions")
        count = bisect.bisect_left(range(len(steps)), True, key=lambda x: self._noise(self._with(after(x))) <= limit)
        recipe = self._with(after(count))
        return recipe if self._noise(recipe) > limit else self._with(self._lowered(after(count), limit))

    def _top(self) -> list[int]:
        return [len(self._ladder) - 1 for _ in self._blocks]

    def _noise(self, recipe: Recipe, folds: Sequence[Fold] = ()) -> float:
        """Relative to the signal, at the noisiest output."""
        folds = folds or self._folds
        return worst_noise(samples_of(folds), self._trials.measure(folds, recipe))

    def report(self, mix: Mix) -> MixReport:
        given, spreads = dict(mix.raised), self._quantizer.spreads

        def name_of(node: Node) -> str:
            if given[node] is Precision.INT16:
                return "int16"
            return "float16" if mix.halved and any(map(is_worth_halving, node.inputs)) else "float32"

        blocks = zip(self._division.blocks, self._sensitivities, strict=False)
        alone = {node: decibels(noise) for block, noise in blocks for node in block.nodes}
        layers = [MixedLayer(x.name, x.kind, name_of(x), alone.get(x)) for x in self._nodes if x in given]
        total = sum(macs_of(node, spreads) for node in self._quantizer.model.nodes() if node.outputs)
        in_int8 = sum(macs_of(node, spreads) for node in self._nodes if node not in given)
        return MixReport(in_int8 / total if total else None, tuple(layers))

    def _with(self, rungs: Sequence[int]) -> Recipe:
        """`rungs` has each block's place on the ladder."""
        mix = self._division.mix([self._ladder[rung] for rung in rungs])
        return self._recipe._replace(mix=mix._replace(halved=self._halved))

    def _measure_blocks(self) -> list[float]:
        def noise_with(lowered: int | None) -> float:
            mix = self._division.mix([Precision.INT8 if at == lowered else Precision.FLOAT for at in self._blocks])
            return self._noise(self._recipe._replace(mix=mix), self._folds[:_SENSITIVITY_FOLDS])

        # Integer inputs and outputs add noise to every mix.
        floor, sensitivities = noise_with(None), []
        for at in self._blocks:
            report_progress("Measuring sensitivities", at, len(self._blocks))
            sensitivities.append(max(noise_with(at) - floor, 0.0))
        return sensitivities

    def _lowered(self, rungs: list[int], limit: float) -> list[int]:
        blocks, tries = self._division.blocks, 0
        for at in sorted(self._blocks, key=lambda at: -blocks[at].cost):
            while rungs[at] and tries < _MAX_LOWERINGS:
                fewer = [rung - (other == at) for other, rung in enumerate(rungs)]
                before, after = self._with(rungs), self._with(fewer)
                hopeless = not fewer[at] and self._noise(before) + _LEAST_SHARE * self._sensitivities[at] > limit
                if hopeless or not self._saves_work(at, before.mix, after.mix):
                    break
                report_progress("Lowering precisions", tries := tries + 1)
                if self._noise(after) > limit:
                    break
                rungs = fewer
        return rungs

    def _saves_work(self, at: int, before: Mix, after: Mix) -> bool:
        """A block that multiplies nothing costs less in any precision than a conversion to int8 and back."""
        multiplies = any(macs_of(node, self._quantizer.spreads) for node in self._division.blocks[at].nodes)
        return multiplies or self._division.conversions(after) <= self._division.conversions(before)
