import pytest

from support import operator_counts
from support.devices import softmax


@pytest.mark.parametrize(("classes", "rescalings"), [(511, 0), (512, 1)])
def test_many_classes_go_through_int16(classes, rescalings):
    result, _ = softmax(classes, 4, io_type="int8", integer_only=True)
    assert operator_counts(result).get("QUANTIZE", 0) == rescalings


def test_a_sum_that_could_overflow_stays_float():
    (kept,) = softmax(4096, 4)[0].report.quantization.float_operators
    assert "overflows" in kept.reason
