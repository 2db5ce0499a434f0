"""Variables and tables in a bare GraphDef."""

import numpy as np
import pytest

from support import Net
from tflite_exporter import ConverterError
from tflite_exporter.schema.ir.dtypes import FLOAT32, INT64, STRING
from tflite_exporter.schema.tensorflow.tensors import ShapeAttr

WORDS = np.array([b"b", b"?", b"a"])


def filled_table(net, numbers, version="V2"):
    table = net.op(f"HashTable{version}", key_dtype=STRING, value_dtype=INT64)
    net.op(f"InitializeTable{version}", table, np.array([b"a", b"b"]), np.array(numbers, np.int64))
    return table


@pytest.mark.parametrize("version", ["", "V2"])
def test_each_table_is_filled_by_its_own_initializer(version):
    net = Net()
    words = net.input(WORDS)
    tables = [filled_table(net, numbers, version) for numbers in ([1, 2], [30, 40])]
    found = [net.op(f"LookupTableFind{version}", table, words, np.int64(-1)) for table in tables]
    counts = net.check(*found, expected=[[2, -1, 1], [40, -1, 30]])
    assert counts == {"HASHTABLE": 2, "HASHTABLE_IMPORT": 2, "HASHTABLE_FIND": 2}


def test_constant_keys_are_looked_up_at_once():
    net = Net()
    found = net.op("LookupTableFindV2", filled_table(net, [1, 2]), WORDS, np.int64(0))
    assert net.check(net.op("Mul", net.input(np.full(3, 5, np.int64)), found), expected=[10, 0, 5]) == {"MUL": 1}


def test_a_table_that_nothing_fills_is_refused():
    net = Net()
    table = net.op("HashTableV2", name="words", key_dtype=STRING, value_dtype=INT64)
    with pytest.raises(ConverterError, match="table 'words' has no start value"):
        net.convert(net.op("LookupTableFindV2", table, net.input(WORDS), np.int64(0)))


def test_a_table_that_changes_is_refused():
    net = Net()
    words, table = net.input(WORDS), net.op("MutableHashTableV2", name="seen", key_dtype=STRING, value_dtype=INT64)
    insert = net.op("LookupTableInsertV2", table, words, np.arange(3, dtype=np.int64))
    with pytest.raises(ConverterError, match="table 'seen'"):
        net.convert(net.op("LookupTableFindV2", table, words, np.int64(0), f"^{insert}"), allow_flex_ops=True)


def test_a_graph_may_not_name_a_file_to_read(tmp_path):
    (tmp_path / "words.txt").write_text("a\n")
    net = Net()
    table = net.op("HashTableV2", key_dtype=STRING, value_dtype=INT64)
    net.op(
        "InitializeTableFromTextFileV2", table, np.array(bytes(tmp_path / "words.txt")), key_index=-2, value_index=-1
    )
    with pytest.raises(ConverterError, match="not part of the model"):
        net.convert(net.op("LookupTableFindV2", table, net.input(WORDS), np.int64(0)))


@pytest.mark.parametrize("op", ["VariableV2", "VarHandleOp"])
def test_variables_must_be_frozen(op):
    net = Net()
    weight = net.op(op, name="weight", dtype=FLOAT32, shape=ShapeAttr((2,)))
    weight = net.op("ReadVariableOp", weight, dtype=FLOAT32) if op == "VarHandleOp" else weight
    with pytest.raises(ConverterError, match=r"not frozen.* 'weight'"):
        net.convert(net.op("Mul", net.input([1.0, 2.0]), weight))
