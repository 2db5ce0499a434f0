import os
import subprocess
import sys

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter

from support import TESTDATA, Net, assert_same, noise, run
from tflite_exporter import convert
from tflite_exporter.base.selection import Selection
from tflite_exporter.readers.formats import open_source, read_model
from tflite_exporter.writer import buffers
from tflite_exporter.writer.flatbuffer import overwrite_model, write_model


def each(table, field):
    return [getattr(table, field)(index) for index in range(getattr(table, f"{field}Length")())]


def with_equal_constants(size):
    """Two constants are equal; the third differs from them in one element."""
    net, weights = Net(), noise(size)
    other = weights.copy()
    other[size // 2 + 1] += 1
    x = net.input(noise(size, seed=1))
    y = net.op("Maximum", net.op("Mul", net.op("Sin", net.op("AddV2", x, weights)), weights.copy()), other)
    return net.convert(y).data, np.maximum(np.sin(noise(size, seed=1) + weights) * weights, other)


@pytest.mark.parametrize("size", [99, 50_001])
def test_buffers_are_aligned_and_deduplicated(size):
    data, expected = with_equal_constants(size)
    model = schema.Model.GetRootAs(data)
    stored = [buffer for buffer in each(model, "Buffers") if buffer.DataLength()]
    assert [buffer.DataLength() for buffer in stored].count(4 * size) == 2
    assert all(buffer._tab.Vector(buffer._tab.Offset(4)) % 16 == 0 for buffer in stored)
    assert model.Buffers(0).DataLength() == 0
    assert_same(run(data, noise(size, seed=1))[0], expected)


@pytest.mark.parametrize("old_size", [0, 300_000, 2_000_000])
def test_nothing_is_left_of_a_file_that_is_overwritten(tmp_path, old_size):
    # The writer compares the two constants that are nearly equal with what it has written.
    model = read_model(open_source(with_equal_constants(50_001)[0]), Selection())
    new, old = tmp_path / "new", tmp_path / "old"
    old.write_bytes(b"\xff" * old_size)
    assert overwrite_model(model, str(old)) == write_model(model, str(new))
    assert old.read_bytes() == new.read_bytes()


def test_large_models_keep_their_constants_after_the_flatbuffer(monkeypatch):
    monkeypatch.setattr(buffers, "INLINE_LIMIT", 1000)
    data, expected = with_equal_constants(50_001)
    model = schema.Model.GetRootAs(data)
    outside = [buffer for buffer in each(model, "Buffers") if buffer.Offset() > 1]
    assert [(buffer.Offset() % 16, buffer.Size(), buffer.DataLength()) for buffer in outside] == [(0, 200_004, 0)] * 2
    assert b"buffer_location" in [entry.Name() for entry in each(model, "Metadata")]
    assert len(data) % 16 == 0
    assert_same(run(data, noise(50_001, seed=1))[0], expected)


def test_operator_codes_are_the_sorted_distinct_keys():
    net = Net()
    x, n = net.input(noise(3)), net.input([5, 6, 7])
    outputs = [net.op("Sign", x), net.op("Abs", n), net.op("Abs", x), net.op("Tanh", net.op("Tanh", x))]
    model = schema.Model.GetRootAs(net.convert(*outputs).data)
    codes = [
        (code.BuiltinCode(), code.DeprecatedBuiltinCode(), code.Version()) for code in each(model, "OperatorCodes")
    ]
    assert codes == [(28, 28, 1), (101, 101, 1), (101, 101, 5), (158, 127, 1)]
    release = next(entry for entry in each(model, "Metadata") if entry.Name() == b"min_runtime_version")
    assert model.Buffers(release.Buffer()).DataAsNumpy().tobytes() == b"2.12.0".ljust(16, b"\0")


def test_the_signature_has_the_users_names_even_for_shared_tensors():
    net = Net()
    x = net.input(noise(2), name="in/x")
    y = net.op("Neg", x, name="y")
    outputs = [y, net.op("Identity", y, name="again"), net.op("Identity", x, name="echo"), net.const(7, name="seven")]
    results = Interpreter(model_content=net.convert(*outputs).data).get_signature_runner()(**{"in/x": noise(2)})
    assert {name: array.tolist() for name, array in results.items()} == {
        "y": (-noise(2)).tolist(),
        "again": (-noise(2)).tolist(),
        "echo": noise(2).tolist(),
        "seven": 7,
    }


def test_every_run_writes_the_same_bytes(tmp_path):
    command = [sys.executable, "-m", "tflite_exporter", "convert", TESTDATA / "digits.pb", "--no-verify"]
    subprocess.run(command, cwd=tmp_path, env={**os.environ, "PYTHONHASHSEED": "7"}, check=True)
    assert (tmp_path / "digits.tflite").read_bytes() == convert((TESTDATA / "digits.pb").read_bytes()).data
