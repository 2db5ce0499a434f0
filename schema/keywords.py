"""Binds named options from a model or a user to the keyword-only parameters of a function."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping
from inspect import CO_VARKEYWORDS
from typing import Any

from tflite_exporter.schema.errors import InvalidNode, suggestion


class Keywords:
    def __init__(self, function: Callable[..., Any]) -> None:
        code = function.__code__
        self.positional = code.co_varnames[: code.co_argcount]
        self.names = code.co_varnames[code.co_argcount : code.co_argcount + code.co_kwonlyargcount]
        self.required = [name for name in self.names if name not in (function.__kwdefaults__ or ())]
        self.takes_any = bool(code.co_flags & CO_VARKEYWORDS)

    def bind(self, given: Mapping[str, Any], what: str) -> Mapping[str, Any]:
        """The items of `given` that the function takes. `what` names their kind in errors, such as "attribute"."""
        for name in self.required:
            if name not in given:
                raise InvalidNode(f"{what} {name} is missing")
        return given if self.takes_any else {name: given[name] for name in self.names if name in given}


def check_names(given: Iterable[str], known: Collection[str], what: str) -> None:
    """`what` completes "... is not", as in "an attribute of Sum"."""
    for name in given:
        if name not in known:
            others = f" The known ones are {', '.join(known)}." if 0 < len(known) <= 20 else ""
            raise InvalidNode(f"{name!r} is not {what}.{suggestion(name, known) or others}")
