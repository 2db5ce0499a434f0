import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tflite_exporter import ConverterError, mangling
from tflite_exporter.mangling import InvalidTextError, MissingPrefixError, UnknownDataTypeError
from tflite_exporter.schema.tensorflow.protos.graph_pb2 import TensorProto, TensorShapeProto
from tflite_exporter.schema.tensorflow.tensors import encode_shape


def test_names_gain_and_lose_one_prefix():
    assert mangling.mangle_attribute_name("tf.N") == "tf.tf.N"
    assert mangling.demangle_attribute_name("tf.tf.N") == "tf.N"
    assert [mangling.is_mangled_attribute_name(name) for name in ("tf.", "tfl.N", "")] == [True, False, False]


def test_only_the_prefix_decides_the_kind():
    texts = ["tfdtype$?", "tfshape$", "tftensor$x", "TFSHAPE$", "tftensor", ""]
    assert [mangling.mangled_kind(text) for text in texts] == [1, 2, 3, 0, 0, 0]


def test_data_types():
    assert [mangling.mangle_data_type(n) for n in (9, 103, 77)] == [
        "tfdtype$DT_INT64",
        "tfdtype$DT_INT32_REF",
        "tfdtype$",
    ]
    assert mangling.demangle_data_type("tfdtype$DT_BOOL") == 10


def test_shapes():
    assert mangling.mangle_shape(encode_shape([0, -1, 5])) == "tfshape$dim { } dim { size: -1 } dim { size: 5 }"
    assert mangling.demangle_shape("tfshape$ # note\n dim: [<size: 5>, {size: -7}]") == encode_shape([5, -7])


def test_numbers_and_bytes_are_written_as_in_tensorflow():
    tensor = TensorProto(
        dtype=1, float_val=[2, 2 / 3, 3e6, -0.0, 1e-40], double_val=[2 / 3, 0.5], string_val=[b"\xff'\t"]
    )
    assert mangling.mangle_tensor(tensor) == (
        "tftensor$dtype: DT_FLOAT float_val: 2 float_val: 0.666666687 float_val: 3e+06 float_val: -0 "
        'float_val: 9.9999461e-41 double_val: 0.66666666666666663 double_val: 0.5 string_val: "\\377\\\'\\t"'
    )


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.floats(width=32, allow_nan=False)), st.lists(st.floats(allow_nan=False)), st.binary())
def test_tensors_come_back_bit_for_bit(floats, doubles, content):
    tensor = TensorProto(float_val=floats, double_val=doubles, tensor_content=content)
    assert mangling.demangle_tensor(mangling.mangle_tensor(tensor)).SerializeToString() == tensor.SerializeToString()


@pytest.mark.parametrize(
    ("demangle", "text", "error"),
    [
        (mangling.demangle_attribute_name, "N", MissingPrefixError),
        (mangling.demangle_data_type, "DT_BOOL", MissingPrefixError),
        (mangling.demangle_tensor, "tfshape$", MissingPrefixError),
        (mangling.demangle_data_type, "tfdtype$10", UnknownDataTypeError),
        (mangling.demangle_data_type, "tfdtype$DT_BOOL ", UnknownDataTypeError),
        (mangling.demangle_shape, "tfshape$dim { size", InvalidTextError),
        (mangling.demangle_shape, "tfshape$dim { size: 1 size: 2 }", InvalidTextError),
        (mangling.demangle_tensor, "tftensor$dtype: DT_REAL", InvalidTextError),
    ],
)
def test_errors_have_their_class_and_quote_the_input(demangle, text, error):
    with pytest.raises(error) as caught:
        demangle(text)
    assert repr(text) in str(caught.value)


@pytest.mark.parametrize("wrong", [TensorShapeProto(), np.zeros(2)])
def test_only_a_tensor_message_is_a_tensor(wrong):
    with pytest.raises(ConverterError, match="TensorProto is needed"):
        mangling.mangle_tensor(wrong)
