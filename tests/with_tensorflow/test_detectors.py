import pytest
from ai_edge_litert.interpreter import Interpreter

from support import assert_same, noise, operator_counts
from support.detectors import ANCHORS, DETECTION, OPTIONS
from tflite_exporter import convert
from tflite_exporter.schema.tensorflow.attributes import FunctionRef, encode_attr

tf = pytest.importorskip("tensorflow")


def outputs(data, x):
    return Interpreter(model_content=data).get_signature_runner()(x=x)


@pytest.mark.parametrize("regular", [False, True])
def test_a_stand_in_gives_what_tensorflows_converter_makes_of_it(tmp_path, regular):
    mark = encode_attr(FunctionRef(DETECTION, OPTIONS | {"use_regular_nms": regular})).func

    @tf.function(experimental_implements=str(mark))
    def stand_in(boxes, scores, anchors):
        return tuple(tf.constant(0.0, name=name) for name in ("boxes", "scores", "classes", "count"))

    module, x = tf.Module(), noise(1, 40, 8)
    module.detect = tf.function(lambda x: stand_in(x[..., :4], tf.sigmoid(x[..., 4:]), tf.constant(ANCHORS))[::-1])
    function = module.detect.get_concrete_function(tf.TensorSpec(x.shape, name="x"))
    tf.saved_model.save(module, tmp_path, function)
    expected = outputs(tf.lite.TFLiteConverter.from_saved_model(str(tmp_path)).convert(), x)
    for result in (convert(tmp_path, against_framework=True), convert(function)):
        assert (operator_counts(result)[DETECTION], result.report.verification.status) == (1, "passed")
        got = outputs(result.data, x)
        assert got.keys() == expected.keys()
        for name, array in got.items():
            assert_same(array, expected[name])
