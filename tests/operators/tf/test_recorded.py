"""Holds kernels, shape rules and lowerings against outputs that were recorded from TensorFlow."""

from collections import Counter
from functools import cache

import numpy as np
import pytest

from support import assert_same, run, written
from support.operator_cases import FOLDER, load_table, storable, table_names
from tflite_exporter import ConverterError
from tflite_exporter.base.selection import Selection
from tflite_exporter.graph.evaluate import Evaluator
from tflite_exporter.graph.specialise import rebuild
from tflite_exporter.operators.core.builder import Builder
from tflite_exporter.passes.foreign import admit_foreign_ops
from tflite_exporter.passes.stages import lower_model
from tflite_exporter.readers.formats import open_source, read_model
from tflite_exporter.schema.ir.dims import may_equal

CASES = {f"{table}/{key}": case for table in table_names() for key, case in load_table(table).items()}
VARIANTS = [
    pytest.param(key, unknown, id=f"{key}-{unknown or 'static'}")
    for key, case in CASES.items()
    for unknown in dict.fromkeys([None, case.unknown if case.converts else None])
]


@cache
def recording(table):
    return dict(np.load(FOLDER / f"{table}.npz"))


def recorded(key, count):
    table, name = key.split("/")
    return [recording(table)[f"{name}.{index}"] for index in range(count)]


def read(net, outputs):
    return read_model(open_source(net.graph_def), Selection(list(net.feeds), outputs))


def assert_as_recorded(results, key):
    for result, expected in zip(map(storable, results), recorded(key, len(results)), strict=True):
        assert result.dtype == expected.dtype or result.dtype.kind == expected.dtype.kind == "S"
        assert_same(result, expected, CASES[key].tolerance)


@pytest.mark.parametrize("key", CASES)
def test_kernel(key):
    net, outputs = CASES[key].build()
    feeds = [array.astype(object) if array.dtype.kind == "S" else array for array in net.feeds.values()]
    assert_as_recorded(Evaluator().run(read(net, outputs).signatures[0].graph, feeds), key)


@pytest.mark.parametrize(("key", "unknown"), VARIANTS)
def test_conversion(key, unknown):
    """It skips the report and the trial run of `convert`, which would take half of the time."""
    case = CASES[key]
    net, outputs = case.build(unknown)
    source = read(net, outputs)
    inferred = rebuild(source.signatures[0].graph, Builder).outputs
    for value, expected in zip(inferred, recorded(key, len(outputs)), strict=True):
        if value.shape is not None:
            assert value.rank == expected.ndim
            assert all(map(may_equal, value.shape, expected.shape))
    if not case.converts:
        with pytest.raises(ConverterError, match=case.op):
            net.convert(*outputs, verify=False)
        return
    model = lower_model(source)
    admit_foreign_ops(model, allow_custom_ops=False, allow_flex_ops=False)
    data = written(model)
    for xnnpack in (False, True):
        assert_as_recorded(run(data, *net.feeds.values(), xnnpack=xnnpack), key)
    if case.emits is not None and unknown is None:
        assert Counter(node.kind for node in model.nodes()) == case.emits
