"""Lookup tables that never change. passes/control_flow/resources.py finds their content."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from tflite_exporter.operators.core.builder import Builder
from tflite_exporter.operators.core.builtin import Builtin, declare
from tflite_exporter.operators.core.lowerer import Lowerer
from tflite_exporter.operators.core.registry import decomposition, kernel, lowering, shape_rule
from tflite_exporter.operators.support.attributes import read_attributes
from tflite_exporter.operators.tf.state.resources import Handle, Resource, State, handle_of
from tflite_exporter.operators.tf.state.vocabulary import TextColumns, parse_vocabulary
from tflite_exporter.schema.errors import InvalidNode, Unsupported
from tflite_exporter.schema.ir.dims import Shape
from tflite_exporter.schema.ir.dtypes import INT64, RESOURCE, STRING, Array, DType
from tflite_exporter.schema.ir.graph import TensorType, Value

_IMPORTS = ("LookupTableImportV2", "InitializeTableV2")

declare(
    Builtin("HASHTABLE", "HashtableOptions"),
    Builtin("HASHTABLE_IMPORT", effect=True),
    Builtin("HASHTABLE_FIND", stateful=True),
)


def _register_tables(*names: str, write_once: bool) -> None:
    @kernel(*names)
    def describe(*, shared_name: str, key_dtype: DType, value_dtype: DType) -> list[Resource]:
        return [Resource(shared_name, value_dtype, key_dtype=key_dtype)]

    @decomposition(*names)
    def constant_handle(b: Builder, *, shared_name: str, key_dtype: DType, value_dtype: DType) -> Value:
        return b.constant(Handle(Resource(shared_name, value_dtype, key_dtype=key_dtype, write_once=write_once)))


_register_tables("HashTableV2", "AnonymousHashTable", write_once=True)
_register_tables("MutableHashTableV2", "AnonymousMutableHashTable", write_once=False)


def _as_dict(keys: Array, values: Array) -> dict[Any, Any]:
    if keys.shape != values.shape:
        raise InvalidNode(f"the table has {keys.size} keys, but {values.size} values")
    entries: dict[Any, Any] = {}
    for key, value in zip(keys.ravel().tolist(), values.ravel().tolist(), strict=True):
        if entries.setdefault(key, value) is not value and entries[key] != value:
            raise InvalidNode(f"the table's key {key!r} has two different values; remove one of them")
    return entries


@kernel(*_IMPORTS, effect=True)
def _import(table: Resource, keys: Array, values: Array, *, state: State) -> None:
    state["table", table.name] = _as_dict(keys, values)


@decomposition(*_IMPORTS)
def _import_once(b: Builder, handle: Value, keys: Value, values: Value) -> list[Value] | None:
    found = handle_of(handle)
    if (keys.dtype, values.dtype) != (found.resource.key_dtype, found.resource.dtype):
        raise InvalidNode(f"{found.resource} does not map {keys.dtype} to {values.dtype}")
    return [] if found.content else None


@lowering(*_IMPORTS)
def _refuse_import(b: Lowerer, handle: Value, keys: Value, values: Value) -> list[Value]:
    raise Unsupported("the table is filled at run time, but TFLite's tables are constant")


def _read_vocabulary(table: Resource, filename: Array, attrs: dict[str, Any]) -> tuple[Array, Array]:
    read_asset: Callable[[bytes], bytes] | None = attrs.get("_read_asset")
    if read_asset is None:
        raise InvalidNode(
            f"it reads {filename.item()!r}, which is not part of the model; convert the SavedModel's folder"
        )
    layout = read_attributes(TextColumns, attrs)
    try:
        return parse_vocabulary(read_asset(filename.item()), layout, table.key_dtype or STRING, table.dtype)
    except (ValueError, OverflowError) as error:
        raise InvalidNode(
            f"vocabulary {filename.item().decode(errors='replace')}: {error}; correct the file"
        ) from error


@kernel("InitializeTableFromTextFileV2", effect=True)
def _import_file(table: Resource, filename: Array, *, state: State, **attrs: Any) -> None:
    _import(table, *_read_vocabulary(table, filename, attrs), state=state)


@decomposition("InitializeTableFromTextFileV2")
def _import_constants(b: Builder, handle: Value, filename: Value, **attrs: Any) -> list[Value]:
    found = handle_of(handle)
    if found.content:
        return []
    keys, values = _read_vocabulary(found.resource, filename.array, attrs)
    return b.op("LookupTableImportV2", handle, b.constant(keys), b.constant(values))


def _entries(table: Resource, state: State) -> dict[Any, Any]:
    if ("table", table.name) not in state:
        raise InvalidNode(f"{table} is used before it is filled")
    entries: dict[Any, Any] = state["table", table.name]
    return entries


def _constant_entries(handle: Value) -> dict[Any, Any]:
    found = handle_of(handle)
    if not found.content:
        raise Unsupported("the table's content is not constant, but TFLite's tables are")
    return _as_dict(*(part.array for part in found.content))


@kernel("LookupTableSizeV2")
def _size(table: Resource, *, state: State) -> int:
    return len(_entries(table, state))


@decomposition("LookupTableSizeV2")
def _constant_size(b: Builder, handle: Value) -> Value:
    return b.constant(len(_constant_entries(handle)), INT64)


def _look_up(entries: dict[Any, Any], keys: Array, default: Array) -> Array:
    pairs = zip(keys.ravel().tolist(), np.broadcast_to(default, keys.shape or default.shape).flat, strict=True)
    return np.array([entries.get(key, fallback) for key, fallback in pairs], default.dtype).reshape(keys.shape)


@kernel("LookupTableFindV2")
def _find(table: Resource, keys: Array, default: Array, *, state: State) -> Array:
    return _look_up(_entries(table, state), keys, default)


@shape_rule("LookupTableFindV2")
def _find_shape(handle: Value, keys: Value, default: Value) -> Shape | None:
    return keys.shape


@decomposition("LookupTableFindV2")
def _find_constants(b: Builder, handle: Value, keys: Value, default: Value) -> Value | None:
    found = handle_of(handle)
    if (keys.dtype, default.dtype) != (found.resource.key_dtype, found.resource.dtype):
        raise InvalidNode(f"{found.resource} does not map {keys.dtype} to {default.dtype}")
    if not found.content or keys.constant is None or default.constant is None:
        return None
    return b.constant(_look_up(_constant_entries(handle), keys.array, default.array), default.dtype)


@lowering("LookupTableFindV2")
def _lower_find(b: Lowerer, handle: Value, queries: Value, default: Value) -> Value:
    """The runtime maps only strings to int64 and back, so other tables take two steps."""
    if any(size != 1 for size in default.dims):
        raise Unsupported("the table has a default for each key, but TFLite's tables have only one")
    name = handle_of(handle).resource.name
    entries = _constant_entries(handle)
    keys, values, count = list(entries), list(entries.values()), len(entries)
    if not entries:
        return b.tf.Fill(b.tf.Shape(queries), b.tf.Reshape(default, []))
    if queries.dtype is not STRING:
        queries = b.cast(queries, INT64)
        if default.dtype is STRING:
            return _hash_lookup(b, name, keys, values, queries, default)
        labels = [b"%x" % position for position in range(count)]
        queries = _hash_lookup(b, f"{name}/labels", keys, labels, queries, b.constant(b"", STRING))
        keys = labels
    if default.dtype.is_integer:
        return b.cast(_hash_lookup(b, name, keys, values, queries, b.cast(default, INT64)), default.dtype)
    positions = _hash_lookup(b, f"{name}/positions", keys, list(range(count)), queries, b.constant(count, INT64))
    if default.dtype is STRING:
        return _hash_lookup(b, name, list(range(count)), values, positions, default)
    choices = b.tf.ConcatV2(b.constant(values, default.dtype), b.tf.Reshape(default, [1]), 0)
    return b.tf.GatherV2(choices, positions, 0)


def _hash_lookup(b: Lowerer, name: str, keys: list[Any], values: list[Any], queries: Value, default: Value) -> Value:
    # The name stands for the table's number until the whole model is lowered.
    types = {"key_dtype": queries.dtype, "value_dtype": default.dtype}
    table = b.builtin("HASHTABLE", like=TensorType(RESOURCE, (1,)), table_id=name, **types)
    if not table.uses:
        # The runtime ignores every import but the first, so this costs nothing on later calls.
        content = [b.constant(keys, queries.dtype), b.constant(values, default.dtype)]
        b.builtin_outputs("HASHTABLE_IMPORT", table, *content, like=[])
    return b.builtin("HASHTABLE_FIND", table, queries, default, like=TensorType(default.dtype, queries.shape))
