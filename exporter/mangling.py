"""Attribute names, data types, shapes and tensors as prefixed strings. docs/mangling.md describes them."""

from tflite_exporter.schema.tensorflow.mangling import (
    InvalidTextError,
    MangledKind,
    MissingPrefixError,
    UnknownDataTypeError,
    demangle_attribute_name,
    demangle_data_type,
    demangle_shape,
    demangle_tensor,
    is_mangled_attribute_name,
    mangle_attribute_name,
    mangle_data_type,
    mangle_shape,
    mangle_tensor,
    mangled_kind,
)

__all__ = [
    "InvalidTextError",
    "MangledKind",
    "MissingPrefixError",
    "UnknownDataTypeError",
    "demangle_attribute_name",
    "demangle_data_type",
    "demangle_shape",
    "demangle_tensor",
    "is_mangled_attribute_name",
    "mangle_attribute_name",
    "mangle_data_type",
    "mangle_shape",
    "mangle_tensor",
    "mangled_kind",
]
