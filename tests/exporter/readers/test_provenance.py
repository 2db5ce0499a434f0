import shutil
import zipfile

import pytest

import tflite_exporter
from support import TESTDATA, Net, noise
from tflite_exporter.fingerprint import create_fingerprint, read_fingerprint
from tflite_exporter.readers.formats import open_source
from tflite_exporter.readers.provenance import (
    ENTRY,
    provenance_metadata,
    provenance_of,
    read_provenance,
    source_mismatch,
)
from tflite_exporter.schema.tensorflow.protos.saved_model_pb2 import SavedModel


def scaled(factor):
    net = Net()
    net.op("Sum", net.op("Mul", net.input(noise(2)), factor), 0)
    return net.graph_def


def test_a_graph_has_one_checksum_in_every_form(tmp_path):
    graph = scaled(2.0)
    (tmp_path / "a.pb").write_bytes(graph.SerializeToString(deterministic=True))
    (tmp_path / "a.pbtxt").write_text(str(graph))
    checksums = {provenance_of(open_source(form)).checksum for form in (graph, tmp_path / "a.pb", tmp_path / "a.pbtxt")}
    assert checksums == {str(create_fingerprint(graph).saved_model_checksum)}


def test_a_file_records_its_source():
    recorded = tflite_exporter.inspect(tflite_exporter.convert(scaled(2.0)).data).provenance
    assert recorded == (tflite_exporter.__version__, "graph_def", str(create_fingerprint(scaled(2.0))[0]), "")


def test_another_source_is_noticed():
    metadata = provenance_metadata(open_source(scaled(2.0)))
    assert source_mismatch(metadata, open_source(scaled(2.0))) is None
    assert "another source" in source_mismatch(metadata, open_source(scaled(3.0)))
    assert source_mismatch({}, open_source(scaled(3.0))) is None


def test_an_equal_singleprint_is_not_taken_for_proof(tmp_path):
    folder = shutil.copytree(TESTDATA / "surgery" / "scorer", tmp_path / "scorer")
    metadata = provenance_metadata(open_source(folder))
    assert read_provenance(metadata).singleprint == read_fingerprint(folder).singleprint
    model = SavedModel.FromString((folder / "saved_model.pb").read_bytes())
    functions = model.meta_graphs[0].graph_def.library.function
    next(node for function in functions for node in function.node_def if node.op == "Mul").op = "Sub"
    (folder / "saved_model.pb").write_bytes(model.SerializeToString())
    assert "same singleprint" in source_mismatch(metadata, open_source(folder))


def test_a_keras_checksum_ignores_the_date_of_saving(tmp_path):
    def checksum(date, weights):
        with zipfile.ZipFile(tmp_path / "m.keras", "w") as archive:
            for name, content in {"metadata.json": date, "config.json": "{}", "model.weights.h5": weights}.items():
                archive.writestr(name, content)
        return provenance_of(open_source(tmp_path / "m.keras")).checksum

    assert checksum("May", "1") == checksum("June", "1") != checksum("June", "2")
    shutil.unpack_archive(tmp_path / "m.keras", tmp_path / "folder", "zip")
    assert provenance_of(open_source(tmp_path / "folder")).checksum == checksum("June", "2")


@pytest.mark.parametrize("content", [b"", b"\xff", b"[]", b"3", b'{"version": "1"}'])
def test_a_damaged_record_counts_as_none(content):
    assert read_provenance({ENTRY: content}) is None
