"""The function of a Lambda layer, in the forms in which Keras stores it."""

from __future__ import annotations

import base64
import binascii
from collections.abc import Mapping
from typing import Any, NamedTuple

from tflite_exporter.readers.keras.lambdas.decompile import MAX_BYTES, Formula, decompile, read_header
from tflite_exporter.readers.keras.lambdas.names import unknown_names
from tflite_exporter.readers.keras.lambdas.unmarshal import Unreadable, damaged
from tflite_exporter.readers.keras.stock import function_name, is_bytecode, stock_function
from tflite_exporter.readers.keras.storage import Release
from tflite_exporter.readers.keras.values import decode


class Closure(NamedTuple):
    """A formula with the values of its defaults and of its free variables, by name."""

    formula: Formula
    values: dict[str, Any]


def read_function(options: Mapping[str, Any], key: str, release: Release) -> Closure | str:
    """The formula of the option `function` or `mask`, or the table's name for it. It raises `Unreadable`."""
    stored: Any = options.get(key)
    module = options.get("module" if key == "function" else f"{key}_module")

    def known(name: Any) -> str | None:
        return stock_function({"class_name": "function", "module": module, "config": name}, release)

    if is_bytecode(stored):
        config = decode(stored.get("config"))
        if not isinstance(config, dict):
            raise damaged()
        stored = config.get("value") or [config.get(part) for part in ("code", "defaults", "closure")]
    elif isinstance(stored, dict) or options.get(f"{key}_type") == "function":
        if name := stock_function(stored, release) if isinstance(stored, dict) else known(stored):
            return name
        raise Unreadable(f"only the name {function_name(stored)!r:.80}, without its code")
    text, defaults, closure = stored if type(stored) is list and len(stored) == 3 else (stored, None, None)
    if not isinstance(text, str) or not all(part is None or type(part) is list for part in (defaults, closure)):
        raise damaged()
    data = _bytes_of(text)
    # Keras 2 stores the code of any function, even of its own.
    if module not in (None, "builtins") and len(data) <= MAX_BYTES and (code := read_header(data)):
        is_decorated = code.name == "error_handler" and len(closure or ()) == 1
        if name := known(closure[0] if is_decorated and closure else code.name):
            return name
    return _closure(decompile(data), defaults or [], closure or [])


def _bytes_of(text: str) -> bytes:
    """Before Keras 2.1.3 the bytes are stored as text, in which the first is never ASCII."""
    try:
        return base64.decodebytes(text.encode()) if text.isascii() else text.encode("raw_unicode_escape")
    except binascii.Error as error:
        raise damaged() from error


def _closure(formula: Formula, defaults: list[Any], closure: list[Any]) -> Closure:
    code = formula.code
    if unknown := list(dict.fromkeys(unknown_names(formula))):
        raise Unreadable(" and ".join(unknown[:3]))
    if len(closure) != len(code.free) or len(defaults) > code.positional_count or not code.positional_count:
        raise damaged()
    with_defaults = code.variables[code.positional_count - len(defaults) : code.positional_count]
    return Closure(formula, dict(zip([*with_defaults, *code.free], [*defaults, *closure], strict=True)))
