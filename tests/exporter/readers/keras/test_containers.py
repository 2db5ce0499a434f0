import io
import json
import zipfile

import h5py
import numpy as np
import pytest

from support import assert_same
from support.keras_files import (
    edited_hdf5,
    evaluate,
    hdf5_model,
    layer,
    members,
    read,
    recorded,
    recorded_runs,
    zipped,
)
from tflite_exporter import ConverterError
from tflite_exporter.readers.keras import hdf5, storage

KERNEL = "model_weights/dense/kernel:0"
DENSE = [layer("Dense", "dense", units=1, use_bias=False, batch_input_shape=[None, 2])]


def dense(dtype="float32", **options):
    return hdf5_model(DENSE, {"dense": {"kernel:0": np.array([[2], [3]], dtype)}}, **options)


def assert_is_dense(source):
    assert evaluate(read(source), np.float32([[10, 100]]))[0].tolist() == [[320]]


def assert_is_sequential(source, version=3):
    inputs, expected = recorded_runs(version, "sequential")[0]
    assert_same(evaluate(read(source), *inputs)[0], expected[0])


def refused(source, message):
    with pytest.raises(ConverterError, match=message):
        read(source)


@pytest.fixture
def contents():
    return members(recorded(3, "sequential.keras"))


def test_an_archive_as_a_file_and_as_a_folder(tmp_path, contents):
    (tmp_path / "Model.KERAS").write_bytes(recorded(3, "sequential.keras"))
    assert_is_sequential(tmp_path / "Model.KERAS")
    for name, content in contents.items():
        (tmp_path / name).write_bytes(content)
    assert_is_sequential(tmp_path)
    assert str(tmp_path / "model.weights.h5") in read(tmp_path).files


def test_an_archive_that_was_edited_and_zipped_by_hand(contents):
    contents["config.json"] = b"\xef\xbb\xbf" + contents["config.json"].replace(b", ", b",\r\n")
    assert_is_sequential(zipped({f"model/{name}": data for name, data in contents.items()}, zipfile.ZIP_DEFLATED))


@pytest.mark.parametrize("prefix", ["layers\\", "_layer_checkpoint_dependencies/"])
def test_the_weight_paths_of_other_releases(prefix):
    def rename(file):
        for name in list(file["layers"]):
            file.move(f"layers/{name}", prefix + name)
        del file["layers"]

    contents = members(recorded(2, "sequential.keras"))
    contents["model.weights.h5"] = edited_hdf5(contents["model.weights.h5"], rename)
    assert_is_sequential(zipped(contents), version=2)


def test_keras_2_13_numbers_layers_with_weights_in_steps_of_two():
    def fill(file):
        for index in range(7):
            name = f"dense_{2 * index}" if index else "dense"
            file[f"_layer_checkpoint_dependencies/{name}/vars/0"] = np.float32([[2]])
            file[f"_layer_checkpoint_dependencies/{name}/vars/1"] = np.float32([index])

    layers = [layer("InputLayer", "x", batch_input_shape=[None, 1], dtype="float32")]
    layers += [layer("Dense", f"d{index}", units=1) for index in range(7)]
    contents = {
        "config.json": json.dumps({"class_name": "Sequential", "config": {"name": "model", "layers": layers}}),
        "metadata.json": json.dumps({"keras_version": "2.13.1"}),
        "model.weights.h5": edited_hdf5(b"", fill),
    }
    assert evaluate(read(zipped(contents)), np.float32([[0]]))[0].tolist() == [[120]]


@pytest.mark.parametrize("data", [dense(), dense("float16"), dense(">f8"), dense(compression="gzip")], ids=range(4))
def test_weights_in_any_storage(data):
    assert_is_dense(data)


def test_bfloat16_weights_are_opaque_bytes():
    kernel = np.array([[0x4000], [0x4040]], np.uint16).view("V2")
    assert_is_dense(hdf5_model(DENSE, {"dense": {"kernel:0": kernel}}))


def test_names_of_variable_length_and_in_chunks():
    def rewrite(file):
        attrs = file["model_weights"].attrs
        del attrs["layer_names"]
        file["model_weights"].create_group("other")
        attrs["layer_names0"], attrs["layer_names1"] = ["other"], ["dense"]
        file.attrs["keras_version"] = np.bytes_("2.0.8")

    assert_is_dense(edited_hdf5(dense(), rewrite))


def test_plain_weights_are_not_copied():
    data = dense()
    ((_, weight),) = storage.open_file(storage.Source("keras", "", data=data)).weights["dense"]
    assert np.shares_memory(weight.array, np.frombuffer(data, np.uint8))


def test_a_file_of_weights_is_named_as_such(contents):
    refused(contents["model.weights.h5"], "only weights")
    refused(edited_hdf5(dense(), lambda file: file.attrs.pop("model_config")), "only weights")
    refused(edited_hdf5(b"", lambda file: file.create_dataset("table", data=[1])), "not a Keras model")


def test_weight_names_with_two_slashes():
    assert_is_dense(hdf5_model(DENSE, {"dense": {"dense//kernel:0": np.float32([[2], [3]])}}))


def test_weights_beside_their_architecture_in_keras_3(tmp_path, contents):
    (tmp_path / "net.weights.h5").write_bytes(contents["model.weights.h5"])
    refused(tmp_path / "net.weights.h5", r"put model.to_json\(\) beside it as net.json")
    (tmp_path / "net.json").write_bytes(contents["config.json"])
    assert_is_sequential(tmp_path / "net.weights.h5")
    assert str(tmp_path / "net.json") in read(tmp_path / "net.weights.h5").files


def test_weights_beside_their_architecture_in_keras_2(tmp_path):
    with h5py.File(io.BytesIO(recorded(2, "sequential.h5"))) as whole, h5py.File(tmp_path / "net.h5", "w") as file:
        (tmp_path / "net.json").write_text(whole.attrs["model_config"])
        file.attrs.update(whole["model_weights"].attrs)
        for name, group in whole["model_weights"].items():
            whole.copy(group, file, name)
    assert_is_sequential(tmp_path / "net.h5", version=2)


def test_weights_in_shards(contents):
    """A shard may end within a layer."""
    whole, moved = contents.pop("model.weights.h5"), "layers/dense/vars/0"
    with h5py.File(io.BytesIO(whole)) as file:
        kernel = file[moved][()]
    contents["model_00000.weights.h5"] = edited_hdf5(whole, lambda file: file.pop(moved))
    refused(zipped(contents), "needs 2 weights")
    contents["model_00001.weights.h5"] = edited_hdf5(b"", lambda file: file.create_dataset(moved, data=kernel))
    assert_is_sequential(zipped(contents))


@pytest.mark.parametrize("kind", ["link", "soft link", "storage", "virtual"])
def test_nothing_outside_the_file_is_read(tmp_path, kind):
    other = tmp_path / "other.h5"
    other.write_bytes(dense())

    def point_outside(file):
        del file[KERNEL]
        if kind == "storage":
            file.create_dataset(KERNEL, (2, 1), "f4", external=[(str(other), 0, 8)])
        elif kind == "virtual":
            layout = h5py.VirtualLayout((2, 1), "f4")
            layout[:] = h5py.VirtualSource(str(other), KERNEL, (2, 1))
            file.create_virtual_dataset(KERNEL, layout)
        else:
            file[KERNEL] = h5py.ExternalLink(str(other), KERNEL) if kind == "link" else h5py.SoftLink("/")

    path = tmp_path / "model.h5"
    path.write_bytes(dense())
    with h5py.File(path, "r+") as file:
        point_outside(file)
    refused(path, "never followed")


def test_a_weight_that_was_never_written():
    refused(edited_hdf5(dense(), lambda file: file.create_dataset("big", (2**20, 2**20), "f4")), "no content")


def test_groups_that_contain_themselves():
    def loop(file):
        file["model_weights/loop"] = file["model_weights"]

    refused(edited_hdf5(dense(), loop), f"{hdf5.MAX_GROUP_DEPTH} levels")


def test_a_member_that_unpacks_past_the_limit(contents, monkeypatch):
    monkeypatch.setitem(storage._SIZE_LIMITS, "config.json", 100)
    refused(zipped(contents, zipfile.ZIP_DEFLATED), "config.json unpacks to .* past the limit of 100")


@pytest.mark.parametrize("name", ["sequential.h5", "sequential.keras"])
@pytest.mark.parametrize("share", [0.01, 0.5, 0.95])
def test_a_file_that_is_cut_short(name, share):
    data = recorded(3, name)
    refused(data[: int(len(data) * share)], "copy or save the model again")


def test_a_damaged_weight_in_an_archive(contents):
    data = bytearray(zipped(contents))
    data[data.index(b"\x89HDF") + len(contents["model.weights.h5"]) - 1] ^= 1
    refused(data, "CRC")


@pytest.mark.parametrize("name", ["config.json", "metadata.json", "model.weights.h5"])
def test_a_missing_member(contents, name):
    del contents[name]
    refused(zipped(contents), f"no {name}")


@pytest.mark.parametrize(
    ("config", "message"),
    [("{", "not valid JSON"), ("[" * 10**5, "not valid JSON"), ("[]", "not a JSON object")],
    ids=range(3),
)
def test_a_configuration_that_is_not_one(contents, config, message):
    refused(zipped({**contents, "config.json": config}), message)


def test_keras_1_is_refused(contents):
    refused(zipped({**contents, "metadata.json": json.dumps({"keras_version": "1.2.2"})}), "only Keras 2 and 3")
