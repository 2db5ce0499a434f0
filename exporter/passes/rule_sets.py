"""Which rules run together, and in what order."""

from tflite_exporter.graph.rewrite import Rules
from tflite_exporter.operators.core.builder import Builder
from tflite_exporter.operators.core.lowerer import Lowerer
from tflite_exporter.passes.recognise import activations, dilation
from tflite_exporter.passes.simplify import arithmetic, clamps, layout, weights

RECOGNISE = Rules(Builder, activations.RULES, dilation.RULES)
SIMPLIFY = Rules(Lowerer, layout.RULES, weights.RULES, arithmetic.RULES, clamps.MERGE)
# Last, because nothing folds into an operator that has an activation.
FUSE_ACTIVATIONS = Rules(Lowerer, layout.RULES, clamps.FUSE)
