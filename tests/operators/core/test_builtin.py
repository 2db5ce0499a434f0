"""A new builtin needs one declaration. The passes find it by its traits."""

import subprocess
import sys

import pytest

from support import ROOT
from tflite_exporter.graph.rewrite import Rules
from tflite_exporter.operators.core.builtin import Builtin, declare
from tflite_exporter.operators.core.lowerer import Lowerer
from tflite_exporter.operators.core.registry import all_operators, kernel
from tflite_exporter.schema.errors import ConverterError

# What a contributor would write into one file. GATE borrows the number of MUL, for the interpreter to run it.
FAMILY = """
from tflite_exporter.operators.core.builtin import Builtin, declare, takes
from tflite_exporter.operators.core.registry import ALL_INPUTS, declare_signature, kernel, lowering, shape_rule
from tflite_exporter.operators.support.shapes import broadcast_shape
from tflite_exporter.schema.ir.dtypes import FLOAT32, INT8
from tflite_exporter.schema.tflite.bindings import generated

generated().BuiltinOperator.GATE = generated().BuiltinOperator.MUL
declare(Builtin("GATE", "MulOptions", (FLOAT32,), ALL_INPUTS, elementwise=True, broadcasts=ALL_INPUTS,
                fuses_activation=True, quantized=(INT8,), versions=[(2, takes(INT8))]))
declare_signature("Gate", "x:T y:T | z:T | T")
kernel("Gate")(lambda x, y: x * y)
shape_rule("Gate")(broadcast_shape)
lowering("Gate")(lambda b, x, y: b.builtin("GATE", x, y))
"""
USE = """
from support import Net, noise, operator_counts

net, x, gains = Net(), noise(2, 3, 4), noise(3)
gated = net.op("Gate", net.op("Transpose", net.input(x), [0, 2, 1]), gains)
y = net.op("Relu", net.op("Transpose", gated, [0, 2, 1]))
assert net.check(y, expected=(x * gains[:, None]).clip(0)) == {"GATE": 1}
result = net.convert(y, quantize="int8", io_type="int8", integer_only=True, calibration=lambda: [[x]])
assert operator_counts(result) == {"GATE": 1}
assert result.report.quantization.outputs[0].snr > 30
"""


def test_a_new_elementwise_builtin_fuses_moves_with_transposes_and_quantizes():
    done = subprocess.run([sys.executable, "-c", FAMILY + USE], cwd=ROOT / "tests", capture_output=True, text=True)
    assert not done.returncode, done.stderr


def test_a_rule_on_a_misspelt_operator_is_refused():
    with pytest.raises(ConverterError, match="Did you mean 'CONV_2D'"):
        Rules(Lowerer).on("tfl.CONV2D")


@pytest.mark.provokes_internal_error
@pytest.mark.parametrize("register", [lambda: declare(Builtin("ADD")), lambda: kernel("Tanh")(lambda x: x)])
def test_a_second_registration_is_refused(register):
    with pytest.raises(ConverterError, match="twice"):
        register()


def test_every_operator_of_ours_has_a_signature():
    ours = [
        operator
        for operator in all_operators()
        if operator.op.startswith("tf.")
        and (part := operator.kernel or operator.decomposition or operator.lowering)
        and part.function.__module__.startswith("tflite_exporter")
    ]
    assert ours
    assert [operator.op for operator in ours if operator.signature is None] == []
