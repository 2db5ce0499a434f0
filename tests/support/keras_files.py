"""Keras files for tests: those that testdata/make_keras.py recorded, and small ones written by hand."""

import io
import json
import zipfile
from functools import cache

import h5py
import numpy as np

from support import TESTDATA
from tflite_exporter.base.selection import Selection
from tflite_exporter.graph.evaluate import Evaluator
from tflite_exporter.readers.formats import open_source, read_model


@cache
def _archive(version):
    return zipfile.ZipFile(io.BytesIO((TESTDATA / "keras" / f"keras{version}.zip").read_bytes()))


def recorded_files():
    return [(version, name) for version in (2, 3) for name in _archive(version).namelist() if not name.endswith("npz")]


@cache
def recorded(version, name):
    return _archive(version).read(name)


def recorded_runs(version, name):
    """The inputs and the outputs of each run."""
    arrays = np.load(io.BytesIO(recorded(version, name.partition(".")[0] + ".npz")))

    def numbered(prefix):
        return [arrays[f"{prefix}{index}"] for index in range(sum(key.startswith(prefix) for key in arrays))]

    return [(numbered(f"in_{run}_"), numbered(f"out_{run}_")) for run in (0, 1)]


def read(source, **selection):
    return read_model(open_source(source), Selection(**selection))


def evaluate(model, *inputs):
    return Evaluator(model.initializer).run(model.signatures[0].graph, inputs)


def members(data):
    archive = zipfile.ZipFile(io.BytesIO(data))
    return {name: archive.read(name) for name in archive.namelist()}


def zipped(contents, compression=zipfile.ZIP_STORED):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", compression) as archive:
        for name, content in contents.items():
            archive.writestr(name, content)
    return packed.getvalue()


def edited_hdf5(data, edit):
    """`edit(file)` changes a copy of an HDF5 file, or fills a new one."""
    buffer = io.BytesIO(data)
    with h5py.File(buffer, "r+" if data else "w") as file:
        edit(file)
    return buffer.getvalue()


_STORED_DEFAULTS = {
    "Dense": {"activation": "linear", "use_bias": True, "kernel_initializer": None},
    "ReLU": {"max_value": None},
    **{name: {"go_backwards": False, "stateful": False, "use_bias": True} for name in ("GRU", "LSTM")},
}


def layer(class_name, name, **options):
    config = {"name": name, "trainable": True, **_STORED_DEFAULTS.get(class_name, {}), **options}
    return {"class_name": class_name, "config": config}


def hdf5_model(config, weights=None, version="2.4.0", **storage):
    """A list stands for a Sequential. `weights` has each layer's arrays by their names."""
    config = {"class_name": "Sequential", "config": config} if isinstance(config, list) else config

    def fill(file):
        file.attrs.update(model_config=json.dumps(config), keras_version=version)
        groups = file.create_group("model_weights")
        groups.attrs["layer_names"] = np.array(list(weights or ()), "S")
        for owner, arrays in (weights or {}).items():
            groups.create_group(owner).attrs["weight_names"] = np.array(list(arrays), "S")
            for name, array in arrays.items():
                groups[owner].create_dataset(name, data=array, **storage)

    return edited_hdf5(b"", fill)
