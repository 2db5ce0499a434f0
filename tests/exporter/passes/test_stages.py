import numpy as np
import pytest

from support import ROOT, noise, run, written
from support.builtins import kinds, model_of
from tflite_exporter.operators.core.source_builder import SourceBuilder
from tflite_exporter.passes.stages import LAST, LOWERING, SIMPLIFY, lower_model
from tflite_exporter.schema.ir.dtypes import INT8
from tflite_exporter.schema.ir.graph import Quantization, TensorType, Value
from tflite_exporter.schema.ir.print import Printer

SCALE = Quantization((0.5,), (3,))


def listing(model):
    return [line for graph in model.graphs() for line in Printer().lines(graph)]


def test_lowering_leaves_the_source_alone():
    source = model_of(
        lambda b, x: b.tf.Relu(b.tf.Mul(b.tf.MatMul(x, noise(3, 4)), 2.0)), noise(2, 3), builder=SourceBuilder
    )
    before = listing(source)
    assert kinds(lower_model(source)) == {"FULLY_CONNECTED": 1}
    assert listing(source) == before


@pytest.mark.parametrize("xnnpack", [True, False])
def test_a_workaround_runs_only_for_its_runtime(xnnpack):
    seen = []
    lower_model(
        model_of(lambda b, x: b.tf.Abs(x), noise(2), builder=SourceBuilder),
        (),
        xnnpack,
        lambda name, _: seen.append(name),
    )
    assert ("separate-reads" in seen) == xnnpack
    assert "protect-subgraph-results" in seen


def test_simplifying_keeps_scales_and_does_not_read_stored_integers_as_numbers():
    def build(b, x):
        flipped = b.tf.Transpose(x, [1, 0])
        zero = Value.of(b.constant(0, INT8).constant, "", SCALE)
        added = b.builtin("ADD", flipped, zero, like=TensorType(INT8, flipped.shape, Quantization((1.0,), (0,))))
        return b.tf.Transpose(added, [1, 0])

    model, x = model_of(build, Value(INT8, (2, 3), "", SCALE)), np.arange(0, 12, 2, np.int8).reshape(2, 3)
    SIMPLIFY.apply(model)
    assert kinds(model) == {"ADD": 1}
    np.testing.assert_array_equal(run(written(model), x)[0], x // 2 - 3)


def test_the_architecture_page_lists_every_stage():
    page = (ROOT / "docs/architecture.md").read_text(encoding="utf-8")
    assert [stage.name for stage in (*LOWERING, *LAST) if f"`{stage.name}`" not in page] == []
