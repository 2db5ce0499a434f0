"""Which rules run together, and in what order."""

from tflite_exporter.operators.builder import Builder
from tflite_exporter.operators.lowerer import Lowerer
from tflite_exporter.passes.rewrite import Rules
from tflite_exporter.passes.rules import activations, arithmetic, clamps, dilation, layout, weights

RECOGNISE = Rules(Builder, activations.RULES, dilation.RULES)
SIMPLIFY = Rules(Lowerer, layout.RULES, weights.RULES, arithmetic.RULES, clamps.MERGE)
# Last, because nothing folds into an operator that has an activation.
FUSE_ACTIVATIONS = Rules(Lowerer, layout.RULES, clamps.FUSE)
