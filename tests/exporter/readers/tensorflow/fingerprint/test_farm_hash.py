import random

import pytest

from support import TESTDATA
from tflite_exporter import inspect
from tflite_exporter.readers.tensorflow.fingerprint import hashes
from tflite_exporter.readers.tensorflow.fingerprint.farm_hash import fingerprint64


def test_it_equals_the_library_at_every_length():
    farmhash = pytest.importorskip("farmhash")
    data = random.Random(0).randbytes(70_000)
    for size in (*range(300), len(data)):
        for content in (data[:size], b"\xff" * size):
            assert fingerprint64(content) == farmhash.Fingerprint64(content), size


def test_a_recorded_checksum_keeps_its_value(monkeypatch):
    monkeypatch.setattr(hashes, "_hash_function", lambda: fingerprint64)
    assert inspect(TESTDATA / "digits.pb").provenance.checksum == "8101164686729095813"
