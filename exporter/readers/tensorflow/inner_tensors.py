"""Tells the names of tensors inside functions from those of the outer graph."""

from __future__ import annotations

from collections.abc import Collection, Container

from tflite_exporter.base.selection import Selection
from tflite_exporter.readers.tensorflow.importer import Library
from tflite_exporter.readers.tensorflow.node_index import NodeIndex, parse_endpoint


def inner_names(selection: Selection, index: NodeIndex, library: Library, keys: Container[str] = ()) -> list[str]:
    """The selected names that refer to a node inside a function. `keys` are the names in the signatures."""
    names = [*(selection.inputs or ()), *(selection.outputs or ()), *selection.values]
    unknown = [name for name in names if name not in keys and parse_endpoint(name).node not in index.nodes]
    if not unknown:
        return []
    nodes = {node.name for function in library.functions.values() for node in function.node_def}

    def is_inner(name: str) -> bool:
        parts = parse_endpoint(name).node.split("/")
        return any("/".join(parts[start:]) in nodes for start in range(len(parts)))

    return list(filter(is_inner, unknown))


def whole(selection: Selection, inner: Collection[str]) -> Selection:
    """The selection to read first, so that the result can then be cut at the tensors named in `inner`."""
    if not inner:
        return selection
    outputs = None if any(name in inner for name in selection.outputs or ()) else selection.outputs
    values = {name: value for name, value in selection.values.items() if name not in inner}
    return selection._replace(inputs=None, outputs=outputs, values=values)
