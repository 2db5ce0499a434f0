"""TensorFlow's SavedModel fingerprints, bit for bit. docs/fingerprints.md describes them."""

from tflite_exporter.readers.tensorflow.fingerprint.hashes import (
    canonicalize_graph,
    hash_graph,
    hash_object_graph,
    hash_signatures,
)
from tflite_exporter.readers.tensorflow.fingerprint.models import (
    Fingerprint,
    create_fingerprint,
    read_fingerprint,
    write_fingerprint,
)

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
