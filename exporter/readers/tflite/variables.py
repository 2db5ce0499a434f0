"""Finds the resource variables of a file."""

from __future__ import annotations

from tflite_exporter.readers.tflite.description import Parser


def variable_count(parser: Parser) -> int:
    """Each subgraph that uses a variable has a handle of its own, with the variable's container and name."""
    names = set()
    for subgraph in parser.subgraphs:
        for operator in parser.items(subgraph, "Operators"):
            if parser.keys[operator.OpcodeIndex()].name == "VAR_HANDLE":
                options = parser.options(operator)
                names.add((options.container, options.sharedName))
    return len(names)
