"""The pass that runs the rules of this folder."""

from __future__ import annotations

from tflite_exporter.graph.rewrite import Rules
from tflite_exporter.operators.core.builder import Builder
from tflite_exporter.passes.spectra import complex_pairs, frames, matrices, transforms
from tflite_exporter.schema.ir.graph import Node
from tflite_exporter.schema.ir.model import Model

_RULES = Rules(Builder, transforms.RULES, complex_pairs.RULES, frames.RULES, matrices.RULES)
_REAL_SPECTRA = ("composite.RealDft", "tf.AudioSpectrogram", "tf.Mfcc")


def make_spectra_real(model: Model) -> None:
    for graph in model.graphs():
        if any(map(_makes_spectrum, graph)):
            _RULES.apply_to_graph(graph)


def _makes_spectrum(node: Node) -> bool:
    return node.op in _REAL_SPECTRA or any(value.dtype.is_complex for value in node.outputs)
