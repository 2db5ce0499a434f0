import pkgutil

import pytest

from support import TESTDATA
from support.keras_files import recorded
from tflite_exporter import convert
from tflite_exporter.base.selection import Selection
from tflite_exporter.readers import formats
from tflite_exporter.readers.tflite.description import parse


def test_every_function_in_the_table_exists():
    for row in formats.FORMATS.values():
        for function in filter(None, (row.read, row.checksum, row.reference)):
            assert callable(pkgutil.resolve_name(f"tflite_exporter.readers.{function}"))


def test_tensorflow_is_a_reference_only_on_request():
    source = formats.open_source(TESTDATA / "digits.pb")
    model = formats.read_model(source, Selection())
    assert "--against-framework" in formats.oracle_of(source, model, Selection(), requested=False).reason


def weight_names(source):
    """Those of the float constants with more than one element."""

    def names(file):
        for subgraph in file.subgraphs:
            for index, table in enumerate(file.items(subgraph, "Tensors")):
                tensor = file.tensor(subgraph, index)
                if table.Buffer() and tensor.dtype == "float32" and max(tensor.shape or [1]) > 1:
                    yield tensor.name

    return parse(convert(source, verify=False).data, "", lambda file: list(names(file)))


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("sequential", {"conv1d/kernel", "conv1d/bias", "dense/kernel", "dense/bias"}),
        ("recurrent", {"gru/cell/kernel", "gru_1/cell/recurrent_kernel", "lstm/cell/bias"}),
        ("normalization", {"layer_normalization/gamma", "batch_normalization/scale", "batch_normalization/offset"}),
    ],
)
def test_keras_weights_are_named_after_their_layers(name, expected):
    assert expected <= set(weight_names(recorded(3, f"{name}.keras")))
