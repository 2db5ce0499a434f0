import pytest

from support import Net, noise
from support.builtins import model_of
from tflite_exporter import ConverterError
from tflite_exporter.graph.rewrite import Rules
from tflite_exporter.operators.core.lowerer import Lowerer
from tflite_exporter.passes import stages
from tflite_exporter.schema.ir.dtypes import FLOAT32, INT32
from tflite_exporter.schema.ir.graph import TensorType

pytestmark = pytest.mark.provokes_internal_error


def reads_a_later_value(b, node):
    return b.tf.Neg(b.graph.outputs[0])


def drops_an_axis(b, node):
    return b.tf.Sum(node.inputs[0], [0])


def claims_a_wrong_shape(b, node):
    return b.builtin("NEG", b.builtin("SIN", node.inputs[0], like=TensorType(FLOAT32, (3, 2))))


def mixes_types(b, node):
    return b.builtin("ADD", node.inputs[0], b.constant(1, INT32))


@pytest.mark.parametrize(
    ("rule", "fault"),
    [
        (reads_a_later_value, "nothing before it"),
        (drops_an_axis, r"replaces _: float32\[2, 3\] with _: float32\[3\]"),
        (claims_a_wrong_shape, "its inputs do not give"),
        (mixes_types, "several types"),
    ],
)
def test_a_broken_rule_is_caught_and_named(rule, fault):
    rules = Rules(Lowerer)
    rules.on("tfl.ABS")(rule)
    with pytest.raises(ConverterError, match=f"the rule {rule.__name__}.*{fault}"):
        rules.apply(model_of(lambda b, x: b.tf.Exp(b.tf.Abs(x)), noise(2, 3)))


@pytest.mark.parametrize("position", range(len(stages.LOWERING)))
def test_the_checker_runs_after_every_pass(monkeypatch, position):
    def spoiled(model):
        model = stage.run(model) or model
        next(model.nodes()).unlink()
        return model

    lowering = list(stages.LOWERING)
    stage = lowering[position]
    lowering[position] = stage._replace(run=spoiled)
    monkeypatch.setattr(stages, "LOWERING", lowering)
    net = Net()
    with pytest.raises(ConverterError, match=f"after the pass {stage.name}, "):
        net.convert(net.op("Exp", net.op("Abs", net.input(noise(2)))))
