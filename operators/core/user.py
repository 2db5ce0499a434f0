"""Lets users teach the converter an operator of their own."""

from __future__ import annotations

import difflib
from collections.abc import Callable, Mapping
from typing import Any

from tflite_exporter.operators.core import registry
from tflite_exporter.operators.core.registry import Function, Operator, Part
from tflite_exporter.schema.errors import ConverterError, InvalidNode


def register_lowering(op: str, *, kernel: Callable[..., Any] | None = None) -> Callable[[Function], Function]:
    """Decorate `function(b, *inputs, **attributes)`, which expresses `op` in TensorFlow's operators with `b.tf`.

    `kernel(*arrays, **attributes)` computes the operator with NumPy. Without one, what depends on it is not verified.
    Unlike our own registrations, a user's replaces an earlier one.
    """
    operator = registry.find(registry.full_name(op)) or registry.entry(op)
    if kernel is not None:
        operator.kernel, operator.symbolic, operator.effect, operator.fold = (
            _UserPart(kernel, operator),
            None,
            False,
            True,
        )

    def register(function: Function) -> Function:
        operator.decomposition = _UserPart(function, operator)
        return function

    return register


class _UserPart(Part):
    def __init__(self, function: Callable[..., Any], operator: Operator) -> None:
        super().__init__(function, ())
        self._declared = operator.signature.attributes if operator.signature else ()

    def __call__(self, attrs: Mapping[str, Any], *arguments: Any) -> Any:
        """A misspelt parameter would silently take its default, so one that is near an unread attribute is refused."""
        real = dict.fromkeys((*attrs, *self._declared))
        unread = [name for name in real if name not in self.keywords.names and not self.keywords.takes_any]
        for name in self.keywords.names:
            if name not in real and (near := difflib.get_close_matches(name, unread, 1, 0.8)):
                raise InvalidNode(
                    f"its registered function takes {name!r}, which is no attribute. Did you mean {near[0]!r}?"
                )
        try:
            return super().__call__(attrs, *arguments)
        except ConverterError:
            raise
        except Exception as error:
            raise InvalidNode(f"its registered function failed ({type(error).__name__}: {error})") from error
