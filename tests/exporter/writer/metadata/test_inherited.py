import io
import zipfile
from functools import cache

import pytest

from support import noise
from support.tflite_files import packed, table, theirs, unpacked
from tflite_exporter import ConverterError, convert
from tflite_exporter.readers.tflite.description import describe
from tflite_exporter.readers.tflite.end_metadata import ENTRY, EndMetadata, read_metadata

_POOLED = "sequential/global_average_pooling2d/Mean"
_IMAGE, _SCORES = EndMetadata("image", (100,), (50,)), EndMetadata("scores", axis_labels="labels.txt")
_FILES = {"labels.txt": b"a\nb\nc\nd\n", "notes.txt": b"kept"}


@cache
def source():
    result = convert(theirs("float"), labels=list("abcd"), mean=100, std=50, description="old", verify=False)
    file = io.BytesIO(result.data)
    with zipfile.ZipFile(file, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("notes.txt", "kept")
    return file.getvalue()


def entries(data):
    return describe(data, "").metadata


def files(data):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


@pytest.mark.parametrize("options", [{}, {"quantize": "dynamic"}])
def test_entries_and_packed_files_stay(options):
    data = convert(source(), **options).data
    for name in (ENTRY, "CONVERSION_METADATA"):
        assert entries(data)[name] == entries(source())[name]
    assert files(data) == _FILES


@pytest.mark.parametrize(
    ("options", "description", "image", "labels"),
    [
        ({"description": "new"}, "new", _IMAGE, _FILES["labels.txt"]),
        ({"labels": list("wxyz")}, "old", _IMAGE, b"w\nx\ny\nz\n"),
        ({"mean": 1, "std": 2}, "old", EndMetadata("image", (1,), (2,)), _FILES["labels.txt"]),
    ],
)
def test_a_flag_replaces_only_its_own_part(options, description, image, labels):
    data = convert(source(), verify=False, **options).data
    assert read_metadata(entries(data)) == ("", description, (image,), (_SCORES,))
    assert files(data) == _FILES | {"labels.txt": labels}


def test_what_is_said_of_an_output_follows_it():
    data = convert(source(), outputs=[_POOLED, "scores"], labels=list("abcdefghijklmnop"), verify=False).data
    assert read_metadata(entries(data)).outputs == (EndMetadata(_POOLED, axis_labels="new_labels.txt"), _SCORES)
    assert files(data).items() > _FILES.items()


def test_a_uint8_input_stands_for_the_source_s_normalization():
    (image,) = convert(source(), quantize="int8", io_type="uint8", calibration=noise(4, 8, 8, 3)).report.inputs
    assert (image.scale, image.zero_point) == (pytest.approx(1 / 50), 100)


def with_entry(name, key, content):
    model = unpacked(theirs(name))
    model.buffers.append(table("Buffer", data=list(content)))
    model.metadata.append(table("Metadata", name=key, buffer=len(model.buffers) - 1))
    return packed(model)


@pytest.mark.parametrize(("key", "signature"), [(ENTRY, "scale"), ("OfflineMemoryAllocation", "add")])
def test_an_entry_that_would_mislead_is_left_out(key, signature):
    result = convert(with_entry("variables", key, entries(source())[ENTRY]), signatures=signature, verify=False)
    assert key not in entries(result.data) and "left out" in result.report.warnings[0]


def test_damaged_metadata_is_refused_only_when_it_must_change():
    data = with_entry("static", ENTRY, entries(source())[ENTRY][:40])
    assert entries(convert(data, verify=False).data)[ENTRY] == entries(data)[ENTRY]
    with pytest.raises(ConverterError, match="metadata is damaged"):
        convert(data, description="new")


def test_damaged_packed_files_are_refused():
    with pytest.raises(ConverterError, match="packed after the model are damaged"):
        convert(source().replace(b"a\nb\nc\n", b"a\nb\nx\n"))
