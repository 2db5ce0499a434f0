"""The SavedModels that testdata/make_saved_models.py recorded."""

import json
import zipfile

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from support import TESTDATA, assert_same
from tflite_exporter.schema.tensorflow.protos.saved_model_pb2 import SavedModel


def unpack(name, folder, archive_name="saved_models.zip"):
    with zipfile.ZipFile(TESTDATA / archive_name) as archive:
        archive.extractall(folder, [member for member in archive.namelist() if member.startswith(f"{name}/")])
    return folder / name


def everyday(name, folder):
    """One of the models of testdata/make_everyday_models.py."""
    return unpack(name, folder, "everyday_models.zip")


def edit_graph(path, change):
    """Call `change` on the model's meta graph, and save it."""
    saved = SavedModel.FromString((path / "saved_model.pb").read_bytes())
    change(saved.meta_graphs[0])
    (path / "saved_model.pb").write_bytes(saved.SerializeToString())


def recorded_calls(path):
    return json.loads((path / "calls.json").read_text())


def check_calls(data, calls, xnnpack=True):
    """Make the calls in order on one interpreter, and compare with their outputs."""
    resolver = OpResolverType.AUTO if xnnpack else OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    interpreter = Interpreter(model_content=data, experimental_op_resolver_type=resolver)
    for call in calls:
        runner = interpreter.get_signature_runner(call["signature"])
        types = {name: detail["dtype"] for name, detail in runner.get_input_details().items()}
        results = runner(**{name: _array(content).astype(types[name]) for name, content in call["inputs"].items()})
        assert results.keys() == call["outputs"].keys()
        for name, expected in call["outputs"].items():
            assert_same(results[name], _array(expected))


def _array(content):
    array = np.array(content)
    return np.char.encode(array, "utf-8") if array.dtype.kind == "U" else array
