"""Makes a quantized model in any mode, with any choice of the refinements that the mode has."""

from __future__ import annotations

import copy
import enum
from collections.abc import Collection, Mapping
from typing import NamedTuple

from tflite_exporter.base.quantization import Settings
from tflite_exporter.passes.tied_weights import tied_layers
from tflite_exporter.quantize import kernels
from tflite_exporter.quantize.apply.equalize import channel_gains
from tflite_exporter.quantize.apply.int4 import Int4Rewriter, Int4Weights
from tflite_exporter.quantize.apply.integer import IntegerRewriter
from tflite_exporter.quantize.apply.layers import Layers
from tflite_exporter.quantize.apply.mixed import MixedRewriter
from tflite_exporter.quantize.apply.rewriter import Rewriter
from tflite_exporter.quantize.apply.weights_only import DynamicRewriter, HalfRewriter, dynamic_layers
from tflite_exporter.quantize.calibration.statistics import Spread, Statistics
from tflite_exporter.quantize.kernels import ACTIVATION_TYPES
from tflite_exporter.quantize.plan.int4 import int4_block_sizes
from tflite_exporter.quantize.plan.mix import Mix, Precision
from tflite_exporter.quantize.plan.plan import Plan
from tflite_exporter.quantize.plan.ranges import choose_ranges, saturating
from tflite_exporter.quantize.report import FloatOperator
from tflite_exporter.schema.ir.dtypes import INT8, INT16, Array
from tflite_exporter.schema.ir.graph import Node, Quantization, Value
from tflite_exporter.schema.ir.model import Model

_NO_INT4 = (
    "no weights became int4, which is for large dense layers and embeddings whose width is a multiple of 32; "
    "with --block-size 0, any even width will do"
)


class Refinement(enum.Enum):
    RANGES = "ranges chosen by error"
    EQUALIZATION = "equalized channels"
    COMPENSATION = "compensated rounding and bias correction"


class Recipe(NamedTuple):
    """The choices that are made by measuring."""

    refinements: tuple[Refinement, ...] = ()
    mix: Mix = Mix()

    def without(self, refinement: Refinement) -> Recipe:
        return self._replace(refinements=tuple(other for other in self.refinements if other is not refinement))


class Candidate(NamedTuple):
    model: Model
    rewriter: Rewriter
    gains: Mapping[Value, Array]
    saturating: Collection[Value]


class Quantizer:
    def __init__(self, model: Model, settings: Settings, statistics: Statistics) -> None:
        self.model = model
        self._settings = settings
        self._statistics = statistics
        self.spreads = statistics.spreads
        dtype = ACTIVATION_TYPES.get(settings.mode or "")
        self._plan = Plan(model, settings, dtype, self.spreads) if dtype else None
        dynamic = dynamic_layers(model, settings) if settings.mode in ("dynamic", "int4") else []
        block_sizes = int4_block_sizes(model, dynamic, settings) if settings.mode == "int4" else {}
        self.warnings = [_NO_INT4] if settings.mode == "int4" and not block_sizes else []
        self._int4 = Int4Weights(block_sizes, statistics.moments)
        dynamic = [node for node in dynamic if node not in block_sizes]
        nodes = self._plan.nodes if self._plan else dynamic
        merges_scales = settings.scales_cost_memory and not has_learnt_ranges(model)
        self._layers = Layers(nodes, statistics.patches, settings.per_channel_dense, merges_scales)
        self._gains: Mapping[Value, Array] = {}
        if self._plan and dtype is INT8 and not has_learnt_ranges(model):
            self._gains = self._channel_gains(self._plan)
        can_compensate = bool(statistics.moments) or any(node in statistics.patches for node in nodes)
        possible = (bool(self.spreads), bool(self._gains), can_compensate)
        self.refinements = [refinement for refinement, can in zip(Refinement, possible, strict=True) if can]

    def with_ranges(self, spreads: Mapping[Value, Spread]) -> Quantizer:
        """One that takes its ranges from other statistics, and shares the weights that this one has rounded."""
        other = copy.copy(self)
        other.spreads = spreads
        other._plan = self._plan and Plan(self.model, self._settings, self._plan.dtype, spreads)
        return other

    def build(self, recipe: Recipe) -> Candidate:
        refinements = recipe.refinements
        gains = self._gains if Refinement.EQUALIZATION in refinements else {}
        compensate = Refinement.COMPENSATION in refinements
        rewriter: Rewriter
        if self._plan is not None and recipe.mix.raised:
            return self._build_mixed(self._plan, recipe, gains)
        if self._plan is not None:
            ranges = self._ranges(self._plan, recipe, gains)
            rewriter = IntegerRewriter(
                self._plan, self._settings, ranges, self._layers, self._statistics, gains, compensate
            )
        elif self._settings.mode == "int4":
            rewriter = Int4Rewriter(self.model, self._settings, self._layers, self._int4, compensate)
        elif self._settings.mode == "dynamic":
            rewriter = DynamicRewriter(self.model, self._settings, self._layers, compensate)
        else:
            rewriter = HalfRewriter(self.model, self._settings)
        return Candidate(rewriter.rewrite(), rewriter, gains, saturating(self._plan) if self._plan else ())

    def integer_nodes(self) -> Collection[Node]:
        return self._plan.nodes if self._plan else ()

    def float_operators(self) -> list[FloatOperator]:
        if self._plan is not None:
            return self._plan.float_operators()
        kept = (node for node in self.model.nodes() if kernels.is_kept_float(node, self._settings.keep_float))
        return [FloatOperator(node.name, node.kind, kernels.KEPT) for node in kept]

    def _channel_gains(self, plan: Plan) -> dict[Value, Array]:
        nodes = self.integer_nodes()
        return channel_gains(plan, self.spreads, self._layers.unshared().difference(tied_layers(nodes, nodes).values()))

    def _ranges(self, plan: Plan, recipe: Recipe, gains: Mapping[Value, Array]) -> dict[Value, Quantization]:
        weight_scales = self._layers.largest_scales(Refinement.COMPENSATION in recipe.refinements, gains)
        return choose_ranges(plan, self.spreads, gains, Refinement.RANGES in recipe.refinements, weight_scales)

    def _build_mixed(self, whole: Plan, recipe: Recipe, gains: Mapping[Value, Array]) -> Candidate:
        def nodes_in(precision: Precision) -> list[Node]:
            return [node for node in whole.nodes if raised.get(node, Precision.INT8) is precision]

        raised = dict(recipe.mix.raised)
        plan = Plan(self.model, self._settings, INT8, self.spreads, nodes_in(Precision.INT8))
        # The model's inputs and outputs belong to the int8 plan.
        inner = self._settings._replace(input_type="float32", output_type="float32")
        wide = Plan(self.model, inner, INT16, self.spreads, nodes_in(Precision.INT16))
        # A gain is undone in the next layers' int8 weights, so it stays only where all of those do.
        gains = {value: gains[value] for value in self._channel_gains(plan) if value in gains}
        rewriter = MixedRewriter(
            plan,
            self._settings,
            self._ranges(plan, recipe, gains),
            self._layers,
            self._statistics,
            gains,
            Refinement.COMPENSATION in recipe.refinements,
            wide=wide,
            wide_ranges=self._ranges(wide, recipe, gains),
            halved=dict.fromkeys(nodes_in(Precision.FLOAT) if recipe.mix.halved else ()),
        )
        return Candidate(rewriter.rewrite(), rewriter, gains, saturating(plan))


def has_learnt_ranges(model: Model) -> bool:
    return any(node.op == "tfl.QUANTIZE" for node in model.nodes())
