"""Files from other converters in TFLite Micro, after `--target micro`."""

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

from support import assert_same, noise, run
from support.devices import snr
from support.tflite_files import one_operator, packed, table, theirs
from tflite_exporter import convert

micro = pytest.importorskip("tflite_micro.python.tflite_micro.runtime")


def run_micro(source, *inputs):
    result = convert(source, target="micro")
    interpreter = micro.Interpreter.from_bytes(result.data, arena_size=result.report.target.arena_bytes)
    for position, array in enumerate(inputs):
        interpreter.set_input(np.asarray(array), position)
    interpreter.invoke()
    return interpreter.get_output(0)


@pytest.mark.parametrize(
    ("name", "inputs"),
    [
        *((name, [noise(1, 8, 8, 3)]) for name in ("float", "float16", "dynamic", "int8", "int16x8")),
        *((name, [noise(1, 4, 4, 32)]) for name in ("sparse", "sparse_dynamic")),
        ("gru", [noise(1, 5, 4)]),
        ("control_flow", [True, noise(1, 3)]),
        ("embedding", [np.arange(6, dtype=np.int32)[None]]),
    ],
)
def test_files_of_each_kind(name, inputs):
    assert snr(run_micro(theirs(name), *inputs), run(theirs(name), *inputs, xnnpack=False)[0]) > 30


def test_svdf():
    state = {"shape": [2, 64 * 5], "isVariable": True}
    inputs = [(2, 3), noise(64, 3), noise(64, 5), noise(32), state]
    source = packed(one_operator("SVDF", inputs, (2, 32), table("SVDFOptions", rank=2)))
    assert_same(run_micro(source, noise(2, 3)), run(source, noise(2, 3))[0])


def test_embedding_lookup():
    source = packed(
        one_operator("EMBEDDING_LOOKUP", [{"shape": [2], "type": schema.TensorType.INT32}, noise(9, 4)], (2, 4))
    )
    assert_same(run_micro(source, np.int32([7, 2])), noise(9, 4)[[7, 2]])
