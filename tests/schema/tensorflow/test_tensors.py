import contextlib

import numpy as np
import pytest
from google.protobuf import text_format
from google.protobuf.message import DecodeError
from hypothesis import given, settings
from hypothesis import strategies as st

from tflite_exporter import ConverterError
from tflite_exporter.schema.ir.constant import Constant
from tflite_exporter.schema.tensorflow.protos.graph_pb2 import TensorProto
from tflite_exporter.schema.tensorflow.tensors import decode_tensor, encode_tensor


def decode(dtype, shape, content):
    dims = " ".join(f"dim {{ size: {size} }}" for size in shape)
    return decode_tensor(text_format.Parse(f"dtype: DT_{dtype} tensor_shape {{ {dims} }} {content}", TensorProto()))


@pytest.mark.parametrize(
    ("dtype", "shape", "content", "expected"),
    [
        ("FLOAT", [4], "float_val: [1, 2]", [1, 2, 2, 2]),
        ("FLOAT", [2], "", [0, 0]),
        ("INT8", [2, 1], "int_val: -3", [[-3], [-3]]),
        ("HALF", [2], "half_val: [15360, 49152]", [1, -2]),
        ("BFLOAT16", [], "half_val: 16256", 1),
        ("COMPLEX64", [2], "scomplex_val: [1, 2]", [1 + 2j, 1 + 2j]),
        ("BOOL", [3], "bool_val: [false, true]", [False, True, True]),
        ("STRING", [2], 'string_val: ["a\\000", "b"]', [b"a\0", b"b"]),
        ("STRING", [2], 'tensor_content: "\\001\\002abc"', [b"a", b"bc"]),
        ("INT64", [0], "", []),
    ],
)
def test_listed_values(dtype, shape, content, expected):
    assert decode(dtype, shape, content).array.tolist() == expected


@pytest.mark.parametrize(
    ("dtype", "shape", "content", "message"),
    [
        ("FLOAT", [2], 'tensor_content: "abc"', "3 bytes"),
        ("FLOAT", [2], "float_val: [1, 2, 3]", "lists 3 values"),
        ("FLOAT", [-1], "", "cannot have the shape"),
        ("FLOAT", [2**20, 2**20], "float_val: 1", "limit of 4 GiB"),
        ("STRING", [2], 'tensor_content: "\\005a"', "does not fit"),
    ],
)
def test_bad_tensors(dtype, shape, content, message):
    with pytest.raises(ConverterError, match=message):
        decode(dtype, shape, content)


SAMPLES = [np.arange(6, dtype=np.float32).reshape(2, 3), np.array([b"ab", b"c"], object), np.array([1, -2], np.int64)]


@settings(derandomize=True, deadline=None, max_examples=400)
@given(st.sampled_from(SAMPLES), st.lists(st.tuples(st.integers(0, 99), st.integers(0, 255)), max_size=3))
def test_a_mutated_tensor_is_consistent_or_refused(array, edits):
    data = bytearray(encode_tensor(Constant.of(array)).SerializeToString())
    for position, byte in edits:
        data[position % len(data)] = byte
    with contextlib.suppress(DecodeError, ConverterError):
        constant = decode_tensor(TensorProto.FromString(bytes(data)))
        assert (constant.array.shape, constant.array.dtype) == (constant.shape, constant.dtype.numpy)
        assert edits or constant.array.tolist() == array.tolist()
