"""TensorFlow's SavedModel fingerprints, bit for bit. docs/fingerprints.md describes them."""

from tflite_exporter.fingerprint.models import create_fingerprint, read_fingerprint, write_fingerprint
from tflite_exporter.readers.tensorflow.fingerprint.hashes import (
    canonicalize_graph,
    hash_graph,
    hash_object_graph,
    hash_signatures,
)
from tflite_exporter.readers.tensorflow.fingerprint.models import Fingerprint

__all__ = [
    "Fingerprint",
    "canonicalize_graph",
    "create_fingerprint",
    "hash_graph",
    "hash_object_graph",
    "hash_signatures",
    "read_fingerprint",
    "write_fingerprint",
]
