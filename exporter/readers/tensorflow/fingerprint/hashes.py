"""The hashes of a SavedModel's parts. Each function takes TensorFlow's messages as well as ours."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from google.protobuf.message import Message

from tflite_exporter.readers.tensorflow.fingerprint.farm_hash import fingerprint64
from tflite_exporter.readers.tensorflow.fingerprint.sorted_maps import serialize
from tflite_exporter.readers.tensorflow.node_index import CALLS
from tflite_exporter.schema.errors import ConverterError
from tflite_exporter.schema.tensorflow.protos.graph_pb2 import DT_STRING

_MULTIPLIER = 0xC6A4A7935BD1E995
_MASK = 2**64 - 1
_NUMBER = re.compile(r"[+-]?0*[0-9]{1,19}")


def hash_bytes(data: bytes | bytearray | memoryview) -> int:
    """FarmHash's Fingerprint64."""
    return _hash_function()(data)


@cache
def _hash_function() -> Callable[[bytes | bytearray | memoryview], int]:
    """The cityhash package is far faster than our own code, but has no wheel for the newest Python."""
    return import_module("farmhash").Fingerprint64 if find_spec("farmhash") else fingerprint64


def hash_message(message: Message) -> int:
    return hash_bytes(serialize(message))


def combine(running: int, other: int) -> int:
    def mix(number: int) -> int:
        product = number * _MULTIPLIER & _MASK
        return product ^ product >> 47

    return mix(mix(running ^ _MULTIPLIER ^ (mix(other) * _MULTIPLIER & _MASK)))


def hash_graph(graph_def: Message) -> int:
    """The hash of a GraphDef as it is."""
    return hash_message(graph_def)


def canonicalize_graph(graph_def: Any) -> None:
    """Remove, in place, what differs between two saves of one program. That includes all function bodies."""
    for node in graph_def.node:
        if node.op in CALLS:
            function = node.attr["f"].func
            function.name = _stem(function.name)
            if "config_proto" in node.attr:
                node.attr["config_proto"].s = b""
        elif node.op == "Const" and "dtype" in node.attr and node.attr["dtype"].type == DT_STRING:
            node.attr["value"].Clear()
    for name in ("library", "versions"):
        graph_def.ClearField(name)
        getattr(graph_def, name).SetInParent()


def hash_signatures(signature_defs: Mapping[str, Message]) -> int:
    """The hash of a meta graph's `signature_def`."""
    return _hash_named((key, signature_defs[key]) for key in sorted(signature_defs))


def hash_object_graph(object_graph: Any) -> int:
    """The hash of the concrete functions of a `SavedObjectGraph`, whatever numbers their names were given."""
    functions = object_graph.concrete_functions
    names = {}
    for name in sorted(functions):
        number = _number(name)
        if number is None:
            raise ConverterError(f"the name of function {name!r} does not end in a number; save the model again")
        names[number] = name
    return _hash_named((_stem(name), functions[name]) for _, name in sorted(names.items()))


def _hash_named(entries: Iterable[tuple[str, Message]]) -> int:
    result = 0
    for name, message in entries:
        result = combine(combine(result, hash_bytes(name.encode())), hash_message(message))
    return result


def _number(function_name: str) -> int | None:
    text = function_name.rpartition("_")[2]
    return int(text) if len(text) < 100 and _NUMBER.fullmatch(text) and -(2**63) <= int(text) < 2**63 else None


def _stem(function_name: str) -> str:
    number = _number(function_name)
    return function_name if number is None else function_name.removesuffix(str(number))
