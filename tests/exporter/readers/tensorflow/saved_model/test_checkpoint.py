import contextlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.saved_models import unpack
from tflite_exporter import ConverterError
from tflite_exporter.readers.tensorflow.saved_model.checkpoint import Checkpoint
from tflite_exporter.readers.tensorflow.saved_model.table import decompress_snappy, masked_checksum, read_table

TABLE = b"table/.ATTRIBUTES/VARIABLE_VALUE"
CONTENT = np.random.default_rng((100, 3)).normal(size=(100, 3)).astype(np.float32)
SEEDED = settings(derandomize=True, deadline=None, max_examples=150)


def prefix_of(path):
    return str(path / "variables" / "variables")


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    """A checkpoint whose index the tests overwrite, and that index as it was."""
    path = unpack("sharded", tmp_path_factory.mktemp("checkpoint"))
    return path, (path / "variables/variables.index").read_bytes()


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def write_table(entries, snappy=False):
    """A table of one block, with right checksums."""

    def block(records):
        body = b"".join(b"\0" + varint(len(key)) + varint(len(value)) + key + value for key, value in records)
        body += bytes(4) + (1).to_bytes(4, "little")
        if snappy:
            body = varint(len(body)) + b"\xf4" + (len(body) - 1).to_bytes(2, "little") + body
        body += bytes([snappy])
        return body + masked_checksum([body]).to_bytes(4, "little")

    data = block(entries.items())
    index = block([(b"\xff", b"\0" + varint(len(data) - 5))])
    footer = (b"\0\0" + varint(len(data)) + varint(len(index) - 5)).ljust(40, b"\0")
    return data + index + footer + bytes.fromhex("57fb808b247547db")


def read_with_index(path, index):
    (path / "variables/variables.index").write_bytes(index)
    return Checkpoint(prefix_of(path)).tensor(TABLE).array


def test_any_part_is_put_together_from_the_saved_slices(tmp_path):
    checkpoint = Checkpoint(prefix_of(unpack("sharded", tmp_path)))
    np.testing.assert_array_equal(checkpoint.tensor(TABLE).array, CONTENT)
    np.testing.assert_array_equal(checkpoint.tensor(TABLE, [(20, 60), (1, 2)]).array, CONTENT[20:80, 1:])
    with pytest.raises(ConverterError, match="outside its shape"):
        checkpoint.tensor(TABLE, [(90, 20), (0, -1)])


@pytest.mark.parametrize("damaged", ["kernel", "labels"])
def test_a_checksum_is_checked_when_its_tensor_is_used(damaged, tmp_path):
    path = unpack("shared_weights", tmp_path)
    shard = path / "variables/variables.data-00000-of-00001"
    kernel = np.random.default_rng((3, 40)).normal(size=(3, 40)).astype(np.float32).tobytes()
    shard.write_bytes(shard.read_bytes().replace(kernel[:3] if damaged == "kernel" else b"fox", b"dog"))
    checkpoint = Checkpoint(prefix_of(path))
    assert checkpoint.tensor(b"bias/.ATTRIBUTES/VARIABLE_VALUE").array.shape == (40,)
    constant = checkpoint.tensor(f"{damaged}/.ATTRIBUTES/VARIABLE_VALUE".encode())
    with pytest.raises(ConverterError, match=f"{damaged}.* fails its checksum"):
        _ = constant.array


@pytest.mark.parametrize("size", [0, 100])
def test_a_shard_that_is_cut_off_is_named(size, tmp_path):
    path = unpack("shared_weights", tmp_path)
    (path / "variables/variables.data-00000-of-00001").write_bytes(bytes(size))
    with pytest.raises(ConverterError, match="data-00000-of-00001 is cut off"):
        Checkpoint(prefix_of(path)).tensor(b"kernel/.ATTRIBUTES/VARIABLE_VALUE")


def test_snappy_copies_may_overlap():
    literal, near, far, farthest = b"\x08abc", b"\x0d\x02", b"\x0a\x0a\x00", b"\x03\x01\x00\x00\x00"
    assert decompress_snappy(b"\x0e" + literal + near + far + farthest) == b"abc" + b"bcbcbcb" + b"abc" + b"c"
    with pytest.raises(ValueError, match="points outside"):
        decompress_snappy(b"\x07" + literal + b"\x01\x09")


def test_a_compressed_index_is_read(scratch):
    path, index = scratch
    np.testing.assert_array_equal(read_with_index(path, write_table(read_table(index), snappy=True)), CONTENT)


def mutated(data, draw):
    start = draw(st.integers(0, len(data)))
    return data[:start] + draw(st.binary(max_size=3)) + data[start + draw(st.integers(0, 3)) :]


@SEEDED
@given(st.data())
def test_a_damaged_index_gives_the_right_tensor_or_an_error(scratch, data):
    path, index = scratch
    with contextlib.suppress(ConverterError):
        np.testing.assert_array_equal(read_with_index(path, mutated(index, data.draw)), CONTENT)


@SEEDED
@given(st.data())
def test_so_does_a_damaged_entry_in_a_block_with_a_right_checksum(scratch, data):
    path, index = scratch
    entries = read_table(index)
    key = data.draw(st.sampled_from(sorted(entries)))
    entries[key] = mutated(entries[key], data.draw)
    with contextlib.suppress(ConverterError):
        np.testing.assert_array_equal(read_with_index(path, write_table(entries)), CONTENT)
