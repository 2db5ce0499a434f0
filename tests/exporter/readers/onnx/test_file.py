import io
import pickle
import zipfile

import numpy as np
import pytest

from support import assert_same, noise, run
from support.onnx_files import model, node, weight
from tflite_exporter import ConverterError, inspect
from tflite_exporter.cli import main
from tflite_exporter.readers.formats import open_source
from tflite_exporter.readers.onnx.file import OnnxFile
from tflite_exporter.schema.onnx.protos.model_pb2 import SparseTensorProto, TensorProto

WEIGHTS = noise(80, 64)


def product(matrix):
    return model([node("MatMul", "x w", "y")], {"x": [1, 80]}, weights=[matrix])


def external(location, name="w", **entries):
    pairs = [{"key": key, "value": str(value)} for key, value in {"location": location, **entries}.items()]
    return TensorProto(name=name, dims=WEIGHTS.shape, data_type=1, data_location=1, external_data=pairs)


@pytest.fixture
def path(tmp_path):
    (tmp_path / "model").mkdir()
    for folder in (tmp_path, tmp_path / "model"):
        (folder / "weights").write_bytes(b"abc" + WEIGHTS.tobytes())
    (tmp_path / "model/link").symlink_to(tmp_path / "weights")
    (tmp_path / "model/up").symlink_to(tmp_path)
    return tmp_path / "model/model.onnx"


@pytest.mark.parametrize("listed", [False, True])
def test_large_tensors_stay_out_of_the_message(listed):
    floats = TensorProto(name="w", dims=WEIGHTS.shape, data_type=1, float_data=WEIGHTS.ravel())
    file = OnnxFile(open_source(product(floats if listed else weight("w", WEIGHTS))))
    assert file.proto.ByteSize() < 200
    np.testing.assert_array_equal(file.constant(file.proto.graph.initializer[0]).array, WEIGHTS)


@pytest.mark.parametrize(
    ("tensor", "expected"),
    [
        (TensorProto(data_type=10, dims=[2], int32_data=[0x3C00, 0xC000]), [1, -2]),
        (TensorProto(data_type=3, dims=[2], int32_data=[-128, 5]), [-128, 5]),
        (TensorProto(data_type=22, dims=[3], raw_data=b"\x8f\x07"), [-1, -8, 7]),
        (TensorProto(data_type=21, dims=[3], int32_data=[0x8F, 7]), [15, 8, 7]),
        (TensorProto(data_type=13, dims=[1], uint64_data=[2**64 - 1]), [2**64 - 1]),
        (TensorProto(data_type=1, dims=[0]), []),
        (
            SparseTensorProto(values=weight("", np.int32([7])), indices=weight("", np.int64([[1, 0]])), dims=[2, 1]),
            [[0], [7]],
        ),
    ],
)
def test_encodings(tensor, expected):
    assert OnnxFile(open_source(product(weight("w", WEIGHTS)))).constant(tensor).array.tolist() == expected


def test_external_data_is_read_listed_and_in_the_checksum(path):
    path.write_bytes(product(external("weights", offset=3)).SerializeToString())
    output, depfile = path.with_suffix(".tflite"), path.with_suffix(".d")
    assert main(["convert", str(path), "-o", str(output), "--depfile", str(depfile), "-q"]) == 0
    assert_same(run(output.read_bytes(), noise(1, 80))[0], noise(1, 80) @ WEIGHTS)
    assert "model/weights" in depfile.read_text()
    assert inspect(path).provenance == inspect(output).provenance
    path.with_name("weights").write_bytes(b"abc" + (-WEIGHTS).tobytes())
    assert inspect(path).provenance != inspect(output).provenance
    with pytest.raises(ConverterError, match="give the model's path"):
        inspect(path.read_bytes())


@pytest.mark.parametrize("name", ["w", "unread"])
@pytest.mark.parametrize("location", ["../weights", "link", "up/weights", "{}/weights"])
def test_external_data_never_comes_from_outside(path, location, name):
    path.write_bytes(product(external(location.format(path.parent.parent), name)).SerializeToString())
    with pytest.raises(ConverterError, match="outside the model's folder"):
        inspect(path)


@pytest.mark.parametrize(
    ("tensor", "message"),
    [
        (external("absent"), "'absent' is missing"),
        (external("weights", offset=4), "past the end"),
        (external("weights", offset=-1), "past the end"),
        (external("weights", length=8), "wrong length"),
        (TensorProto(name="w", dims=[80, 2], data_type=1, raw_data=b"1234"), "has 4 bytes, but needs 640"),
        (TensorProto(name="w", dims=[2**30, 2**30], data_type=1), "past the limit"),
    ],
)
def test_tensors_without_their_content(path, tensor, message):
    path.write_bytes(product(tensor).SerializeToString())
    with pytest.raises(ConverterError, match=message):
        inspect(path)


def test_a_file_that_is_cut_off():
    with pytest.raises(ConverterError, match="ONNX file is damaged or cut off"):
        inspect(product(weight("w", WEIGHTS)).SerializeToString()[:5000])


def archive(member):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as file:
        file.writestr(member, b"")
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("model.bin", archive("model/data.pkl"), "PyTorch file.*torch.onnx.export"),
        ("model.pth", pickle.dumps([], 2), "PyTorch file.*torch.onnx.export"),
        ("model.pkl", pickle.dumps([]), "pickle.*never loaded"),
        ("model.zip", archive("model/data/weights/weight_0"), "torch.export.load"),
        ("model.pt2", archive("model/version"), "torch.export.load"),
        ("model", (0x208).to_bytes(8, "little") + b'{"w":', "safetensors.*optimum-cli"),
        ("model", b"GGUF\3\0\0\0", "GGUF.*optimum-cli"),
    ],
    ids=lambda item: item if isinstance(item, str) else "",
)
def test_files_that_hold_no_readable_model(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(ConverterError, match=f"(?s){message}"):
        inspect(tmp_path / name)


def test_a_program_from_jax():
    graph = b"""
    node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }
    node { name: "y" op: "XlaCallModule" input: "x"
      attr { key: "Tin" value { list { type: DT_FLOAT } } } attr { key: "Tout" value { list { type: DT_FLOAT } } } }"""
    (obstacle,) = inspect(graph).obstacles
    assert "jax2onnx.to_onnx" in obstacle.reason
